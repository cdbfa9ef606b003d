import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { columns } from '../../client/commands/print.js';
import { freezeAt, freezeSchema } from '../../model/policy/freezes.js';
import { configSchema, mergePolicy } from '../../model/policy/policy.js';
import { decide } from '../../model/restart/decide.js';
import { MOST_PAST_ROLLOUTS } from '../../model/restart/record/past-rollouts.js';
import { withRequest } from '../../model/restart/record/requests.js';
import { causeOf, describeCause } from '../../model/status/cause.js';
import { GATES, readSignal } from '../../model/status/control.js';
import { SEEDED } from '../support/model.js';
import { Simulation } from '../support/simulation.js';

const calm = (rounds) =>
  Array(rounds)
    .fill([['turn'], ['replace'], ['start']])
    .flat();

function ask(cluster, request) {
  cluster.record = withRequest(cluster.state(), { ...request, revision: cluster.record.status.revision });
}

function frozen(cluster) {
  cluster.policy = { ...cluster.policy, freezes: [{ from: 0, until: cluster.now + 1e9 }] };
  return cluster;
}

test('whatever is skipped, a bad config never takes more than half', () => {
  const property = fc.property(fc.integer({ min: 2, max: 9 }), fc.subarray([...GATES]), (replicas, gates) => {
    const cluster = new Simulation({ replicas });
    cluster.play([['setBudget', replicas], ['edit', 'a', 'bad'], ['turn']]);
    for (const gate of gates) ask(cluster, { control: 'skip', gate });
    cluster.play(calm(10));
    expect(cluster.serving).toBe(gates.includes('budget') ? Math.ceil(replicas / 2) : replicas);
  });
  fc.assert(property, { ...SEEDED, numRuns: 60 });
});

test('skip canary goes on to a full batch, and skip queue passes the cap', () => {
  const cluster = new Simulation({ replicas: 6, canary: true });
  cluster.play([['edit', 'a', '2'], ['plan']]);
  expect(decide(cluster.state()).reason).toBe('AwaitingCanary');
  ask(cluster, { control: 'skip', gate: 'canary' });
  expect(decide(cluster.state()).reason).toBe('Queued');
  ask(cluster, { control: 'skip', gate: 'queue' });
  const { action } = decide(cluster.state());
  expect([action.do, action.pods.length]).toEqual(['evict', 3]);
});

test('nothing passes a freeze but its override, and that for one revision', () => {
  const cluster = frozen(new Simulation({ replicas: 2 }));
  cluster.play([['edit', 'a', '2'], ['turn']]);
  for (const gate of GATES) ask(cluster, { control: 'skip', gate });
  expect(decide({ ...cluster.state(), policy: { ...cluster.policy, yolo: true } }).reason).toBe('Frozen');
  ask(cluster, { control: 'resume', overrideFreeze: true });
  cluster.play([...calm(6), ['edit', 'a', '3'], ...calm(3)]);
  expect([cluster.record.status.reason, cluster.pods.map((pod) => pod.startedOn)]).toEqual(['Frozen', ['2 1', '2 1']]);
});

test('a halted rollout is mended during a freeze, after its cancel too', () => {
  const cluster = new Simulation({ replicas: 4 });
  cluster.play([['edit', 'a', 'bad'], ...calm(8), ['signal', 'cancel']]);
  expect(cluster.record.history).toMatchObject([{ phase: 'Cancelled', halt: 'HealthTimeout' }]);
  frozen(cluster).play([['edit', 'a', '1'], ...calm(6)]);
  expect([cluster.record.status.phase, cluster.serving]).toEqual(['Completed', 4]);
});

test('a mistake in a config does not lift its sound freezes', () => {
  const [from, until] = ['2027-01-01T00:00:00Z', '2027-01-02T00:00:00Z'];
  const spec = {
    freezes: [
      { from, until },
      { from: until, until: from },
    ],
  };
  const { freezes, problems } = mergePolicy([configSchema.parse({ metadata: { name: 'holidays' }, spec })], 'own');
  expect([freezes, problems.length]).toEqual([[{ from: Date.parse(from), until: Date.parse(until) }], 1]);
});

test('a freeze lasts until the first moment that none covers', () => {
  const freeze = fc.tuple(fc.nat(30), fc.nat(8)).map(([from, length]) => ({ from, until: from + length + 1 }));
  const property = fc.property(fc.array(freeze, { maxLength: 6 }), fc.nat(40), (freezes, now) => {
    let thaw = now;
    while (freezes.some(({ from, until }) => from <= thaw && thaw < until)) thaw++;
    expect(freezeAt(freezes, now)?.until ?? now).toBe(thaw);
  });
  fc.assert(property, SEEDED);
});

test.each([
  [{ until: '2027-01-04 08:00' }, 'is not a time'],
  [{ until: '2027-01-04T08:00:00' }, 'is not a time'],
  [{ from: '2027-01-05T08:00:00Z', until: '2027-01-04T08:00:00Z' }, 'ends before it begins'],
])('the freeze %j is refused', (freeze, cause) => {
  expect(freezeSchema.safeParse(freeze).error.issues[0].message).toContain(cause);
});

test('a record keeps its latest rollouts and no more', () => {
  const cluster = new Simulation({ replicas: 1 });
  for (let edit = 0; edit < MOST_PAST_ROLLOUTS + 3; edit++) {
    cluster.now += 120_000;
    cluster.play([['edit', 'a', `v${edit}`], ...calm(4)]);
  }
  expect(cluster.record.history).toHaveLength(MOST_PAST_ROLLOUTS);
  expect(cluster.record.history.at(-1)).toMatchObject({
    revision: cluster.record.status.revision,
    phase: 'Completed',
    causes: [{ source: 'configmap/web', keys: ['a'] }],
  });
});

test('a signal with any payload is a request or is dropped, and a cause stays short', () => {
  const property = fc.property(fc.anything(), (payload) => {
    expect(readSignal('pause', payload).control).toBe('pause');
    expect(readSignal('skip', payload)).toBeUndefined();
  });
  fc.assert(property, SEEDED);
  expect(readSignal('skip', { gate: 'queue', reason: 'x'.repeat(999) }).reason.length).toBeLessThanOrEqual(200);
  const keys = Array.from({ length: 500 }, (_, index) => `key${index}`);
  expect(describeCause(causeOf('configmap/web', keys, { writer: 'helm' }))).toMatch(
    /key9 and 490 more\), written by helm$/,
  );
});

test('a table fits its room, and loses no character', () => {
  const cell = fc
    .array(fc.stringMatching(/^[a-z/-]{1,40}$/), { minLength: 1, maxLength: 8 })
    .map((words) => words.join(' '));
  const letters = (text) => [...text.replace(/\s/g, '')].sort().join('');
  const rows = fc.array(fc.tuple(cell, cell, cell), { minLength: 1, maxLength: 4 });
  const property = fc.property(rows, fc.integer({ min: 40, max: 120 }), (rows, room) => {
    const table = columns(rows, room);
    expect(Math.max(...table.split('\n').map(({ length }) => length))).toBeLessThanOrEqual(room);
    expect(letters(table)).toBe(letters(rows.flat().join('')));
  });
  fc.assert(property, { ...SEEDED, numRuns: 100 });
});
