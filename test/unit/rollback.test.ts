import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { baseline } from '../../model/source/history.js';
import { recordChange } from '../../model/source/pinning.js';
import { HOUR } from '../../model/duration.js';
import { mergePolicy } from '../../model/policy/policy.js';
import { decide } from '../../model/restart/decide.js';
import { blankRecord } from '../../model/restart/record/record.js';
import { rolloutState } from '../../model/restart/state.js';
import { recordAfter } from '../../model/restart/record/status.js';
import { diffValues } from '../../model/rollback/diff.js';
import { failureOf } from '../../model/rollback/blame.js';
import { judgeChange } from '../../model/rollback/judgement.js';
import { rollbackMode } from '../../model/policy/rollback-mode.js';
import {
  currentOf,
  firstRevision,
  keysToUndo,
  lastGoodOf,
  MOST_REVISIONS,
  uncopiedGoodOf,
  withEdit,
  withVerdict,
} from '../../model/source/revisions.js';
import { formatTime } from '../../model/text.js';
import { aPod, aWorkload, contentOf, digester, SEEDED } from '../support/model.js';

const EDITED_AT = 1_000_000;
const edit = (digest, at = EDITED_AT) => ({ digest, at, keys: [], snapshotUid: digest });
const goodLog = () => firstRevision(edit('good', 0), 'Good');
const copied = (log) => ({ ...log, revisions: log.revisions.map((one) => ({ ...one, snapshotUid: one.digest })) });

describe('the evidence', () => {
  const template = aPod('web');
  const pod = (uid, createdAt, fields, container) => ({
    ...template,
    uid,
    name: uid,
    createdAt,
    ...fields,
    containers: [{ ...template.containers[0], restarts: 0, startedAt: createdAt, ...container }],
  });
  const old = (uid, fields = {}) => pod(uid, 1000, { readySince: 1000, ...fields }, { ready: true });
  const fresh = (fields = {}, container = {}) => pod('new', EDITED_AT + 2000, fields, container);
  const lastRun = { startedAt: EDITED_AT + 9000, finishedAt: EDITED_AT + 9000 };
  const crashing = (fields = {}) => fresh(fields, { restarts: 3, waiting: 'CrashLoopBackOff', lastRun });

  /** Takes the first batch of an edit, lets these pods run past the health timeout, and judges the edit. */
  function judge(pods, { downBefore = [], rollback = 'Auto', paused = false, since = {} } = {}) {
    const [before, after] = [contentOf({ v: '1' }), contentOf({ v: '2' })];
    const first = ['a', 'b', 'c'].map((uid) => old(uid));
    const history = {
      ...recordChange(
        baseline('shop', 'configmap/web', digester.keyId, before),
        { content: after, writtenAt: EDITED_AT },
        first.map((one) => ({ pod: one, reads: template.reads })),
      ),
      revisionLog: copied(withEdit(goodLog(), edit('bad'), [{ workload: 'replicaset/web', pods: downBefore }])),
    };
    const workload = aWorkload({ replicas: 3 });
    const cluster = {
      workload,
      sources: [{ id: 'configmap/web', source: { ...history, annotations: {}, immutable: false }, history }],
      policy: { ...mergePolicy([], 'own'), canary: false, rollback },
      ...{ deadNodes: new Set(['dead']), namespaceAnnotations: {}, order: {}, budgets: [] },
    };
    const timing = { debounce: 0, healthTimeout: 20_000, minReady: 0, flapWindow: 60_000 };
    let record = { ...blankRecord(workload), admitted: true };
    const stateAt = (seconds, running) =>
      rolloutState({ ...cluster, pods: running, record }, { now: EDITED_AT + seconds * 1000, timing });
    for (const [seconds, running] of [[1, first], ...[10, 60].map((time) => [time, pods])]) {
      const state = stateAt(seconds, running);
      record = recordAfter(state, decide(state));
    }
    record = { ...record, paused, history: since.history, status: { ...record.status, ...since.status } };
    const archive = {
      logOf: (one) => one.revisionLog,
      contentOf: (_, { digest }) => (digest === 'good' ? before : after),
    };
    const failure = failureOf(stateAt(61, pods), archive);
    return judgeChange(history, failure ? [failure] : [], archive);
  }
  const beside = (replacement, fields = {}) => [replacement, old('b', fields), old('c', fields)];

  test.each([
    ['keeps crashing', crashing()],
    ['runs and never gets ready', fresh()],
    ['hangs in an init container', fresh({ phase: 'Pending', trouble: 'PodInitializing' }, { longRunning: false })],
  ])('blames an edit whose pod %s', (_, replacement) => {
    expect(judge(beside(replacement))).toMatchObject({ isBlamed: true, isDue: true });
  });

  test.each([
    ['cannot be scheduled', beside(fresh({ node: undefined, phase: 'Pending', trouble: 'Unschedulable' })), /Unsched/],
    [
      'cannot pull its image',
      beside(fresh({ phase: 'Pending', trouble: 'ImagePullBackOff' }, { waiting: 'ImagePullBackOff' })),
      /as far as running \(ImagePull\)/,
    ],
    ['waits for a volume', beside(fresh({ phase: 'Pending' }, { waiting: 'ContainerCreating' })), /as far as running/],
    [
      'waits only for a readiness gate',
      beside(fresh({ closedGate: 'example.com/balancer' }, { ready: true })),
      /readiness gate example.com/,
    ],
    ['has another image', beside(crashing({ images: 'other' })), /images have changed too/],
    ['is down beside old ones that are too', beside(crashing(), { readySince: undefined }), /old pods are down/],
  ])('does not blame an edit whose pod %s', (_, pods, obstacle) => {
    expect(judge(pods)).toMatchObject({ isBlamed: false, isDue: false, obstacle: expect.stringMatching(obstacle) });
  });

  test('does not blame an edit for a workload that was as sick before', () => {
    expect(judge(beside(crashing()), { downBefore: ['a'] }).obstacle).toBe('it had 1 pod down before the change');
  });

  test('does not blame an edit that the workload has run well on, though it is not good everywhere', () => {
    const after = (reason) => ({
      status: { sources: [] },
      history: [{ reason, endedAt: formatTime(EDITED_AT + 1000) }],
    });
    expect(judge(beside(crashing()), { since: after('Restarted') })).toBeUndefined();
    expect(judge(beside(crashing()), { since: after('CancelRequested') })).toMatchObject({ isBlamed: true });
  });

  test('undoes nothing under Manual, nor while a person has paused the rollout', () => {
    expect(judge(beside(crashing()), { rollback: 'Manual' })).toMatchObject({ isBlamed: true, isDue: false });
    expect(judge(beside(crashing()), { paused: true })).toBeUndefined();
  });
});

test('the log is bounded, never loses its last good revision, and knows the bad content that it holds', () => {
  const steps = fc.array(
    fc.tuple(fc.constantFrom('good', ...'abcdefg'), fc.constantFrom('Pending', 'Good', 'Failed', 'Undone')),
    { maxLength: 30 },
  );
  const property = fc.property(steps, (edits) => {
    let [log, good] = [goodLog(), 'good'];
    for (const [digest, verdict] of edits) {
      if (digest === currentOf(log).digest) continue;
      const twin = log.revisions.findLast((one) => one.digest === digest && one.verdict !== 'Pending');
      log = copied(withEdit(log, edit(digest), []));
      const hasFailed = twin !== undefined && twin.verdict !== 'Good';
      expect(currentOf(log).verdict).toBe(digest === good ? 'Good' : hasFailed ? 'KnownBad' : 'Pending');
      if (currentOf(log).verdict === 'Pending') log = withVerdict(log, currentOf(log).number, verdict);
      if (currentOf(log).verdict === 'Good') good = digest;
      expect(lastGoodOf(log).digest).toBe(good);
      expect(log.revisions.length).toBeLessThanOrEqual(MOST_REVISIONS);
    }
  });
  fc.assert(property, SEEDED);
});

test('an undo takes back each edit whole or not at all, and keeps those that share no key with the blamed ones', () => {
  const edits = fc.array(fc.subarray([...'abcdef'], { minLength: 1, maxLength: 2 }), { minLength: 1, maxLength: 4 });
  const property = fc.property(edits, fc.nat(), fc.nat(2 * MOST_REVISIONS), (touched, choice, later) => {
    const log = [...touched, ...Array(later).fill(['unrelated', 'too'])].reduce(
      (before, keys, index) => withEdit(before, { ...edit(`${index}`), keys }, []),
      goodLog(),
    );
    const [blamed] = touched[choice % touched.length];
    const undone = keysToUndo(log, [blamed]);
    expect([undone.has(blamed), undone.has('unrelated')]).toEqual([true, false]);
    for (const keys of touched) expect(new Set(keys.map((key) => undone.has(key))).size).toBe(1);
  });
  fc.assert(property, SEEDED);
});

test('a good revision that was never copied stands in the way of an undo of its keys alone', () => {
  const uncopied = withVerdict(withEdit(goodLog(), { ...edit('uncopied'), keys: ['a'] }, []), 2, 'Good');
  const log = withEdit(uncopied, { ...edit('bad'), keys: ['c'] }, []);
  expect([uncopiedGoodOf(log, ['a'])?.number, uncopiedGoodOf(log, ['c'])]).toEqual([2, undefined]);
});

test('a mistyped annotation keeps the snapshots that there are', () => {
  expect(rollbackMode({ rollback: 'Off', enforced: [] }, {}, { 'autoapply.io/rollback': 'Manul' }, true)).toBe(
    'Manual',
  );
});

test('keys are linked only until a revision is good, or nothing can be undone any more', () => {
  const log = withEdit(goodLog(), { ...edit('both'), keys: ['a', 'b'] }, []);
  const later = [
    withVerdict(log, 2, 'Good'),
    withEdit(log, edit('good'), []),
    withEdit(log, edit('late', EDITED_AT + 25 * HOUR), []),
  ];
  expect([log, ...later].map(({ linkedKeys }) => linkedKeys)).toEqual([[['a', 'b']], [], [], []]);
});

test.each([
  ['Off', 'Auto', undefined, 'Auto'],
  ['Auto', 'Auto', 'off', 'Off'],
  ['Auto', undefined, 'Atuo', 'Manual'],
  ['Off', 'Atuo', undefined, 'Off'],
])('the policy %s, the namespace %s and the source %s come to %s', (policy, namespace, source, expected) => {
  const annotations = (mode) => (mode ? { 'autoapply.io/rollback': mode } : {});
  expect(rollbackMode({ rollback: policy, enforced: [] }, annotations(namespace), annotations(source))).toBe(expected);
});

describe('a diff', () => {
  const diff = (data, next, form = 'plain') =>
    diffValues({ data, binaryData: {} }, { data: next, binaryData: {} }, form);
  const numbered = (length, prefix = '') => Array.from({ length }, (_, n) => `${prefix}${n}`).join('\n');

  test('shows the lines that differ with their neighbours', () => {
    const [{ lines }] = diff({ file: numbered(20) }, { file: numbered(20).replace('0', 'a').replace('19', 'z') });
    expect(lines.join()).toBe('-0,+a, 1, 2, 3,@@, 16, 17, 18,-19,+z');
  });

  test('shows a line end, an empty value, and a key that every object seems to have', () => {
    expect(diff({ a: 'x', b: '' }, { a: 'x\n', constructor: 'y' })).toEqual([
      { key: 'a', change: 'changed', lines: [' x', '+'] },
      { key: 'b', change: 'removed', lines: ['-'] },
      { key: 'constructor', change: 'added', lines: ['+y'] },
    ]);
  });

  test('shows a large value that was rewritten as replaced whole', () => {
    expect(diff({ file: numbered(70_000, 'a') }, { file: numbered(70_000, 'b') })[0].lines).toHaveLength(140_000);
  });

  test('masks a Secret, and prints no binary value', () => {
    const [before, after] = [{ key: btoa('old') }, { key: btoa('\0\x01') }];
    expect(diff(before, after, 'masked')[0].lines).toEqual(['-***', '+***']);
    expect(diff(before, after, 'secret')[0].lines).toEqual(['-old', '+(binary, 2 bytes)']);
  });
});
