import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { newsOf } from '../../model/change/staged-status.js';
import { surveyStages } from '../../model/change/stages.js';
import { configSchema, mergePolicy } from '../../model/policy/policy.js';
import { stageOf } from '../../model/policy/stages.js';
import { blankRecord } from '../../model/restart/record/record.js';
import { baseline } from '../../model/source/history.js';
import { recordChange } from '../../model/source/pinning.js';
import { stagedChangeOf, withStagedRequest } from '../../model/source/staged-change.js';
import { phaseOf } from '../../model/status/status.js';
import { aWorkload, contentOf, digester, SEEDED } from '../support/model.js';

const EDITED = 1_000_000;
const NAMES = ['a', 'b', 'c'];
const policyOf = (...specs) =>
  mergePolicy(
    specs.map((spec, n) => configSchema.parse({ metadata: { name: `${n}` }, spec })),
    'own',
  );
const stagesOf = (names) => names.map((name) => ({ name, namespaceSelector: { matchLabels: { stage: name } } }));
const POLICY = policyOf({ stages: stagesOf(NAMES) });

function historyOf(before, ...edits) {
  const first = baseline('shop', 'configmap/web', digester.keyId, contentOf(before));
  return edits.reduce(
    (history, data) => recordChange(history, { content: contentOf(data), writtenAt: EDITED }, []),
    first,
  );
}
const [OLD, NEW] = [historyOf({ v: '1' }), historyOf({ v: '1' }, { v: '2' })];
const CHANGE = stagedChangeOf(NEW, 'v');

/** With no reason, it has not got the edit. */
function tenantOf([stage, reason, checkpoint], index, policy = POLICY) {
  const status = reason && {
    phase: phaseOf(reason),
    reason,
    message: '',
    updatedAt: EDITED + 1,
    stagedChanges: [CHANGE.name],
    checkpoint,
  };
  const records = [{ ...blankRecord(aWorkload()), status }];
  return { name: `t${index}`, stage: stageOf(policy.stages, { stage }), history: reason ? NEW : OLD, records };
}

function survey(change, tenants, { policy = POLICY, now = EDITED + 2, changes = [] } = {}) {
  return surveyStages(change, {
    tenants: tenants.map((one, index) => tenantOf(one, index, policy)),
    changes,
    policy,
    now,
  });
}

test('an edit is the same whatever the other keys hold, and another with another value or key', () => {
  const nameOf = (before, after) => stagedChangeOf(historyOf(before, after), 'v').name;
  expect(nameOf({ v: '0', own: 'x' }, { v: '2', own: 'x' })).toBe(CHANGE.name);
  expect([
    nameOf({ v: '1' }, { v: '3' }),
    nameOf({ v: '1' }, { v: '2', w: '1' }),
    nameOf({ v: '1' }, {}),
  ]).not.toContain(CHANGE.name);
});

const REASONS = [
  undefined,
  'AwaitingStage',
  'Replacing',
  'Baking',
  'DisruptionBudget',
  'CrashLoop',
  'CancelRequested',
  'Rushed',
  'Restarted',
  'Restarted',
  'Restarted',
];
const FLEET = fc.record({
  tenants: fc.array(fc.tuple(fc.constantFrom(...NAMES), fc.constantFrom(...REASONS)), { minLength: 1, maxLength: 5 }),
  released: fc.constantFrom(undefined, ...NAMES),
  skipped: fc.subarray(['t0', 't1']),
  request: fc.constantFrom(undefined, undefined, undefined, 'pause', 'cancel'),
  waited: fc.constantFrom(0, 59_999, 61_000),
});

test('a stage is released only on the evidence of those before it, and a second look changes nothing', () => {
  const seen = new Set();
  fc.assert(
    fc.property(FLEET, ({ tenants, released, skipped, request, waited }) => {
      const asked = request ? withStagedRequest(CHANGE, { control: request }, EDITED) : CHANGE;
      const first = survey({ ...asked, released, skipped }, tenants);
      const now = EDITED + 2 + waited;
      const { change, next } = survey(first.change, tenants, { now });
      const counted = tenants.filter((_, index) => !skipped.includes(`t${index}`));
      const hasFailed = counted.some(([, reason]) => reason === 'CrashLoop');
      seen.add(next ? 'next' : change.status.reason);

      expect(change.failure !== undefined).toBe(hasFailed);
      if (next) {
        const before = counted.filter(([stage]) => stage < next.name);
        expect([hasFailed, request, before.filter(([, reason]) => reason && reason !== 'Restarted')]).toEqual([
          false,
          undefined,
          [],
        ]);
        const isPassedOver = (name) =>
          name >= (released ?? 'a') &&
          before.some(([stage]) => stage === name) &&
          tenants.every(([stage, reason]) => stage !== name || !reason);
        if (NAMES.some(isPassedOver)) expect(waited).toBe(61_000);
      }
      if (change.status.phase === 'Completed') {
        expect(counted.filter(([, reason]) => reason && reason !== 'Restarted')).toEqual([]);
        expect(tenants.map(([, reason]) => reason)).toContain('Restarted');
      }
      expect(survey(change, tenants, { now }).change).toEqual(change);
    }),
    { ...SEEDED, numRuns: 3000 },
  );
  expect([...seen]).toEqual(
    expect.arrayContaining(['next', 'AwaitingStage', 'StageFailed', 'NamespaceStuck', 'Restarted']),
  );
});

test('a workload that was down before the edit is named, and is no failure of it', () => {
  const { change } = survey(CHANGE, [
    ['a', 'CrashLoop', { wasDown: true }],
    ['b', 'AwaitingStage'],
  ]);
  expect([change.failure, change.status.reason, change.status.message]).toEqual([
    undefined,
    'NamespaceStuck',
    expect.stringMatching(
      /waits for t0, where replicaset\/web is Halted[^]*rollkeeper skip namespace configmap\/web -n t0$/,
    ),
  ]);
});

test('the next failure after a skip is news again', () => {
  const tenants = [
    ['a', 'CrashLoop'],
    ['a', 'CrashLoop'],
  ];
  const { change } = survey(CHANGE, tenants);
  const later = survey(withStagedRequest(change, { control: 'skip', namespace: 't0' }, EDITED), tenants).change;
  expect([change, later].map((one) => newsOf(one, false).key)).toEqual([
    'halted t0/replicaset/web',
    'halted t1/replicaset/web',
  ]);
});

test('a namespace whose stale pods went by themselves holds nothing up', () => {
  const { change } = survey(CHANGE, [
    ['a', 'Replacing'],
    ['a', 'AwaitingStage'],
    ['b', 'AwaitingStage'],
  ]);
  expect(
    survey(change, [
      ['a', 'Restarted'],
      ['a', 'UpToDate'],
      ['b', 'AwaitingStage'],
    ]).next.name,
  ).toBe('b');
});

test('what is left of a failed edit does not go on by itself', () => {
  const failed = { ...stagedChangeOf(historyOf({ v: '1' }, { v: '2', w: '1' }), 'v'), failure: {} };
  const tenants = [['a'], ['b', 'AwaitingStage']];
  const { change } = survey(CHANGE, tenants);
  const nextBeside = (changes) => survey(change, tenants, { changes, now: EDITED * 2 }).next?.name;
  expect([nextBeside([failed]), nextBeside([{ ...failed, failure: undefined }])]).toEqual([undefined, 'b']);
});

test('a mistake in the policy, or a stage that is taken out of it, releases nothing and lifts no pause', () => {
  const tenants = [
    ['b', 'Baking'],
    ['c', 'AwaitingStage'],
  ];
  const baking = { ...CHANGE, released: 'b', paused: true };
  const broken = survey(baking, [], { policy: policyOf({ stages: stagesOf(NAMES), bake: 'soon' }) });
  expect(broken.change).toMatchObject({ released: 'b', paused: true, status: { reason: 'InvalidPolicy' } });
  const shorter = survey({ ...baking, paused: undefined }, tenants, {
    policy: policyOf({ stages: stagesOf(['b', 'c']) }),
  });
  expect([shorter.next, shorter.change.status.reason]).toEqual([undefined, 'Baking']);
});

test('a namespace is in the first stage that selects it, and stages of one name are one', () => {
  const rest = { name: 'rest', namespaceSelector: {} };
  const { stages } = policyOf(
    { stages: [...stagesOf(['a']), rest] },
    { stages: [{ name: 'a', namespaceSelector: { matchLabels: { x: 'y' } }, bake: '1s' }] },
  );
  expect([{ stage: 'a' }, { x: 'y' }, {}].map((labels) => stageOf(stages, labels))).toMatchObject([
    { index: 0, bake: 1000 },
    { index: 0 },
    { name: 'rest', index: 1 },
  ]);
  expect(policyOf({ stages: [rest, rest] }).problems).toEqual([expect.stringContaining('two stages have one name')]);
});
