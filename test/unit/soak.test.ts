import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { baseline } from '../../model/source/history.js';
import { recordChange } from '../../model/source/pinning.js';
import { mergePolicy } from '../../model/policy/policy.js';
import { blankRecord } from '../../model/restart/record/record.js';
import { decide } from '../../model/restart/decide.js';
import { hasCrashed, keepsCrashing } from '../../model/restart/health/soak.js';
import { recordAfter } from '../../model/restart/record/status.js';
import { rolloutState } from '../../model/restart/state.js';
import { DEFAULT_TIMING } from '../../model/restart/step.js';
import { aPod, aWorkload, contentOf, digester, SEEDED } from '../support/model.js';

const EDITED_AT = 1_000_000;

/** A container as the kubelet reports it at `now`, if its runs last these times and then it stays up. */
function containerAt(createdAt, runs, now) {
  let [startedAt, lastRun, restarts] = [createdAt, undefined, 0];
  for (const length of runs) {
    const finishedAt = startedAt + length;
    if (now < finishedAt) break;
    lastRun = { startedAt, finishedAt };
    const next = finishedAt + (restarts === 0 ? 0 : Math.min(5000 * 2 ** restarts, 300_000));
    if (now < next) return { ready: false, waiting: 'CrashLoopBackOff', restarts, startedAt, lastRun };
    [startedAt, restarts] = [next, restarts + 1];
  }
  return { ready: true, restarts, startedAt, lastRun };
}

/** Rolls an edit out, looking once a second, and returns when each batch was taken and when it ended. */
function roll({
  replicas = 4,
  runs = [],
  probe = true,
  seconds = 120,
  forgetEvery = Infinity,
  collected = [],
  ...options
}) {
  const workload = aWorkload({ replicas, ...options });
  const template = aPod('web', { probe });
  const podAt = ({ uid, createdAt }, now) => {
    const container = containerAt(createdAt, createdAt > EDITED_AT ? runs : [], now);
    // The kubelet's garbage collection can remove the run before the one that is starting.
    if (container.ready && collected.includes(container.restarts)) container.lastRun = undefined;
    const readySince = container.ready ? container.startedAt : undefined;
    return {
      ...template,
      uid,
      name: uid,
      createdAt,
      readySince,
      containers: [{ ...template.containers[0], ...container }],
    };
  };
  let members = Array.from({ length: replicas }, (_, n) => ({ uid: `old-${n}`, createdAt: 1000 }));
  const history = recordChange(
    baseline('shop', 'configmap/web', digester.keyId, contentOf({ v: '1' })),
    { content: contentOf({ v: '2' }), writtenAt: EDITED_AT },
    members.map((one) => ({ pod: podAt(one, EDITED_AT), reads: template.reads })),
  );
  const sources = [{ id: 'configmap/web', source: history, history }];
  const snapshot = {
    workload,
    sources,
    deadNodes: new Set(),
    policy: { ...mergePolicy([], 'own'), canary: false },
    namespaceAnnotations: {},
    order: {},
    budgets: [],
  };
  const outcome = { batches: [], endedAt: undefined, reasons: [] };
  let record = blankRecord(workload);
  for (let time = 1; time <= seconds && !outcome.endedAt; time++) {
    const now = EDITED_AT + time * 1000;
    if (time % forgetEvery === 0)
      record = { ...record, status: record.status && { ...record.status, checkpoint: undefined } };
    const pods = members.map((one) => podAt(one, now));
    const state = rolloutState(
      { ...snapshot, pods, record: { ...record, admitted: true } },
      { now, timing: { ...DEFAULT_TIMING, debounce: 0 } },
    );
    const step = decide(state);
    record = recordAfter(state, step);
    if (outcome.reasons.at(-1) !== step.reason) outcome.reasons.push(step.reason);
    if (step.action.do === 'finish') outcome.endedAt = time;
    if (step.action.do !== 'evict') continue;
    const taken = step.action.pods.map(({ uid }) => uid);
    members = members.map((one) => (taken.includes(one.uid) ? { uid: `${one.uid}+`, createdAt: now } : one));
    outcome.batches.push(time);
  }
  return outcome;
}

const minReady = (value) => ({ annotations: { 'autoapply.io/min-ready': value } });

test('an app that never lasts for min-ready costs one batch and stays halted, also when its checkpoint or a last state is lost', () => {
  const runs = fc.array(
    fc.integer({ min: 0, max: 10 }).map((n) => n * 1000),
    { minLength: 10, maxLength: 10 },
  );
  const forgetEvery = fc.constantFrom(7, 31, Infinity);
  const collected = fc.subarray([1, 2, 3, 4]);
  const scene = fc.record({
    replicas: fc.integer({ min: 2, max: 7 }),
    runs,
    probe: fc.boolean(),
    forgetEvery,
    collected,
  });
  const property = fc.property(scene, (options) => {
    expect(roll(options)).toEqual({
      batches: [1],
      endedAt: undefined,
      reasons: ['Replacing', 'AwaitingReplacements', 'CrashLoop'],
    });
  });
  fc.assert(property, { ...SEEDED, numRuns: 50 });
});

test.each([
  ['with a probe, only the first batch waits', {}, [1, 12, 13], 14],
  ['with none, every batch does', { probe: false }, [1, 12, 23], 34],
  ['0s adds no wait', { probe: false, ...minReady('0s') }, [1, 2, 3], 4],
  ['a larger minReadySeconds wins', { spec: { minReadySeconds: 20 } }, [1, 21, 41], 61],
  ['a pod that crashed must run twice as long, and 5 s more', { runs: [8000] }, [1, 31, 32], 33],
])('%s', (_, options, batches, endedAt) => {
  expect(roll({ replicas: 3, ...options })).toMatchObject({ batches, endedAt });
});

test('a pod must outlast its longest run, and not only its last', () => {
  expect(roll({ runs: [9000, 1000, 15_000, 1000, 30_000, 1000] }).batches).toEqual([1]);
});

test.each([
  ['in the second of the fix', 0, false],
  ['while the kubelet may still have held the old value', 4000, false],
  ['well after the fix', 10_000, true],
])('a pod whose last crashed run began %s', (_, after, isLooping) => {
  const lastRun = { startedAt: EDITED_AT + after, finishedAt: EDITED_AT + after };
  const containers = [
    { name: 'app', longRunning: true, ready: true, restarts: 4, startedAt: EDITED_AT + 40_000, lastRun },
  ];
  const pod = aPod('web-0', {}, { createdAt: EDITED_AT - 30_000, containers });
  const state = { changedAt: EDITED_AT, stale: [] };
  expect([hasCrashed(state, pod), keepsCrashing(state, pod)]).toEqual([true, isLooping]);
});
