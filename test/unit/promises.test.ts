import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { checksSchema } from '../../model/checks/check.js';
import { decide } from '../../model/restart/decide.js';
import { withBackup } from '../../model/restart/record/record.js';
import { rolloutState } from '../../model/restart/state.js';
import { batchSize } from '../../model/kube/amount.js';
import { SEEDED } from '../support/model.js';
import { Simulation } from '../support/simulation.js';

const replicas = fc.integer({ min: 1, max: 9 });
const event = fc.oneof(
  {
    weight: 4,
    arbitrary: fc.tuple(fc.constant('edit'), fc.constantFrom('a', 'b'), fc.constantFrom('1', '2', '3', 'bad', 'crash')),
  },
  { weight: 16, arbitrary: fc.tuple(fc.constantFrom('turn', 'turn', 'replace', 'start')) },
  { weight: 2, arbitrary: fc.tuple(fc.constant('signal'), fc.constantFrom('pause', 'resume', 'cancel', 'yolo')) },
  fc.tuple(fc.constant('scale'), fc.oneof(replicas, fc.constant(0))),
  fc.tuple(fc.constant('setShutdown'), fc.constantFrom('slow', 'stuck', 'dead', undefined)),
  fc.tuple(fc.constant('finishShutdowns')),
  { weight: 2, arbitrary: fc.tuple(fc.constant('wait')) },
  fc.tuple(fc.constant('fail'), fc.nat(8)),
  fc.tuple(fc.constant('terminate')),
  fc.tuple(fc.constant('setBudget'), fc.option(fc.nat(9), { nil: undefined })),
  fc.tuple(fc.constant('setRoom'), replicas),
);
const calm = (rounds) =>
  Array(rounds)
    .fill([['replace'], ['start'], ['turn']])
    .flat();

test('through edits, signals, budgets, canaries, scaling, and pods that fail, crash, linger or find no node, the promises hold', () => {
  const seen = {};
  const options = fc.record({
    replicas,
    kind: fc.constantFrom('Deployment', 'Deployment', 'ReplicaSet', 'DaemonSet'),
    readsAll: fc.boolean(),
    canary: fc.boolean(),
  });
  const events = fc.array(event, { minLength: 10, maxLength: 70, size: 'max' });
  const property = fc.property(options, events, (options, events) => {
    const cluster = new Simulation(options);
    cluster.play([...events, ...calm(20)]);
    // Waiting is free: in a cluster where nothing changes, the workflow is not woken.
    const { wakeups } = cluster;
    cluster.play(calm(5));
    expect(cluster.wakeups).toBe(wakeups);

    cluster.play([
      ['setShutdown'],
      ['finishShutdowns'],
      ['scale', cluster.replicas || 1],
      ['setBudget'],
      ['setRoom', 20],
      ['edit', 'b', '2'],
      ['edit', 'a', 'new'],
      ['signal', 'resume'],
    ]);
    cluster.play(calm(30));
    // Pods that crashed may have taken that edit up by themselves, which leaves the last ending on record.
    if (cluster.record.status?.phase === 'Cancelled') cluster.play([['edit', 'a', 'newer'], ...calm(30)]);
    // Promise 2: no change is missed.
    expect(cluster.pods.map((pod) => pod.startedOn)).toEqual(Array(cluster.replicas).fill(cluster.read(cluster.data)));
    expect([cluster.record.status.phase, cluster.wait()]).toEqual(['Completed', 'current']);
    expect(cluster.pods.filter(({ release }) => release)).toEqual([]);
    for (const reason of cluster.reasons) seen[reason] = (seen[reason] ?? 0) + 1;
  });
  fc.assert(property, { ...SEEDED, endOnFailure: true });
  const wanted = [
    'DisruptionBudget',
    'PauseRequested',
    'CancelRequested',
    'Rushed',
    'AwaitingCanary',
    'HealthTimeout',
    'CrashLoop',
    'Unproven',
    'a release',
    'a put-back',
  ];
  expect(wanted.filter((reason) => !(seen[reason] >= 10))).toEqual([]);
});

test('a batch is half, rounded down, and at least one', () => {
  fc.assert(
    fc.property(fc.integer({ min: 2, max: 10_000 }), (desired) => {
      expect(desired - batchSize(desired) * 2).toBe(desired % 2);
    }),
    SEEDED,
  );
  expect([
    batchSize(1),
    batchSize(3, { amount: 10, percent: true }),
    batchSize(8, { amount: 3, percent: false }),
  ]).toEqual([1, 1, 3]);
});

test('a controller that does not say its size keeps its half when the workflow is lost mid-batch', () => {
  const cluster = Object.assign(new Simulation({ replicas: 4 }), { overrides: { desired: undefined } });
  cluster.play([['edit', 'a', '2'], ['turn'], ['terminate'], ['turn'], ['turn']]);
  expect([cluster.record.status.reason, cluster.serving]).toEqual(['AwaitingReplacements', 2]);
});

test('pods that are Ready but short of minReadySeconds are not taken for broken', () => {
  const cluster = new Simulation({ replicas: 4 });
  cluster.overrides = { minReady: 60_000 };
  cluster.play([['edit', 'a', '2'], ['turn']]);
  expect([cluster.record.status.reason, cluster.serving]).toEqual(['AwaitingReplacements', 4]);
});

test('switching the canary on in mid-rollout does not start the health timeout again', () => {
  const cluster = new Simulation({ replicas: 4 });
  cluster.play([['edit', 'a', 'bad'], ['turn'], ...calm(2)]);
  const { at } = cluster.record.status.checkpoint.health;
  cluster.policy = { ...cluster.policy, canary: true, version: 'next' };
  cluster.play([['plan']]);
  expect(cluster.record.status.reason).toBe('AwaitingCanary');
  cluster.now = at + 20_000;
  cluster.play([['turn']]);
  expect(cluster.record.status.reason).toBe('HealthTimeout');
});

test("a halt's message follows what keeps its pods down", () => {
  const cluster = new Simulation({ replicas: 2 });
  cluster.play([['edit', 'a', 'bad'], ['turn'], ['setRoom', 1], ...calm(6)]);
  expect(cluster.record.status).toMatchObject({
    reason: 'HealthTimeout',
    message: expect.stringContaining('(Pending)'),
  });
  cluster.play([['setRoom', 2], ...calm(2)]);
  expect(cluster.record.status).toMatchObject({
    reason: 'HealthTimeout',
    message: expect.stringContaining('(not ready)'),
  });
});

test('an edit and its undo are news to a rollout that waits, so that its status names them', () => {
  const cluster = new Simulation({ replicas: 2 });
  cluster.play([['setBudget', 2], ['edit', 'a', '2'], ['turn'], ['edit', 'a', '3'], ['edit', 'a', '2'], ['turn']]);
  expect(cluster.record.status).toMatchObject({ reason: 'DisruptionBudget', changes: { 'configmap/web': 3 } });
});

test.each([
  ['no check', []],
  ['a check', checksSchema.parse([{ name: 'errors', query: 'up', max: 1 }])],
])('pods that are Ready between their crashes do not wake a halted rollout with %s', (_, checks) => {
  const cluster = new Simulation({ replicas: 4, checks });
  const play = (count) => {
    for (const event of calm(count)) {
      cluster.play([event]);
      cluster.turn();
    }
  };
  cluster.edit('a', 'crash');
  play(10);
  const { wakeups } = cluster;
  play(10);
  expect([cluster.record.status.reason, cluster.wakeups]).toEqual(['CrashLoop', wakeups]);
});

test('a halt that frees the broken pod of an ordered StatefulSet is followed by its replacement', () => {
  const cluster = Object.assign(new Simulation({ replicas: 3 }), { overrides: { ordered: true } });
  cluster.play([['edit', 'a', 'bad'], ['turn'], ...calm(1)]);
  // It creates no further pod while one is unready.
  cluster.replicas = 4;
  cluster.play([['edit', 'a', '2'], ...Array(15).fill(['turn'])]);
  expect(cluster.pods.map(({ startedOn }) => startedOn)).toEqual(['1 1', '1 1']);
});

test('a paused rollout that has lost both its record and its history does not end', () => {
  const cluster = new Simulation({ replicas: 2 });
  const state = cluster.state('run');
  const sources = state.sources.map((source) => ({ ...source, history: undefined, watched: true }));
  const record = withBackup(cluster.record, { uid: cluster.record.workload.uid, active: false, paused: true });
  expect(decide(rolloutState({ ...state, sources, record }, state)).reason).toBe('PauseRequested');
});
