import { describe, expect, test } from '@jest/globals';
import { budget } from '../../../deploy/sandbox/objects.js';
import { eventually } from '../../support/process.js';
import { world } from './world.js';

const it = test.concurrent;

it.each([
  ['Deployment', 4, [2, 2]],
  ['Deployment', 5, [2, 2, 1]],
  ['StatefulSet', 3, [1, 1, 1]],
  ['DaemonSet', 4, [2, 2]],
  ['ReplicaSet', 2, [1, 1]],
])('a %s of %i goes %j', async (kind, replicas, batches) => {
  const space = await world.space();
  const app = await space.deploy('web', { kind, replicas, readyAfter: '1500ms' });
  const before = await space.get('apps/v1', kind, 'web');
  await app.edit('2');
  await app.runs('2');

  expect(app.batches).toEqual(batches);
  expect(app.lowest).toBe(replicas - batches[0]);
  expect(await app.status()).toMatchObject({ reason: 'Restarted', progress: { done: replicas, total: replicas } });
  expect((await space.get('apps/v1', kind, 'web')).metadata.generation).toBe(before.metadata.generation);
  await space.event('web', 'RolloutCompleted');
  expect((await space.events('web')).map(({ reason }) => reason).sort()).toEqual([
    'RolloutCompleted',
    'RolloutStarted',
  ]);
});

it('a StatefulSet whose pods start in parallel goes in halves if it asks to, from its highest ordinal', async () => {
  const app = await (
    await world.space()
  ).deploy('db', {
    kind: 'StatefulSet',
    readyAfter: '1s',
    preStop: 1,
    spec: { podManagementPolicy: 'Parallel' },
    annotations: { 'autoapply.io/max-unavailable': '50%' },
  });
  await app.edit('2');
  await app.runs('2');
  expect(app.waves.map((wave) => wave.sort())).toEqual([
    ['db-2', 'db-3'],
    ['db-0', 'db-1'],
  ]);
});

it('a pod that is already down goes first and counts against the half', async () => {
  const app = await (await world.space()).deploy('web', { readyAfter: '1500ms' });
  const sick = app.pods[3];
  await world.sandbox.kubelet.setHealth(sick, 'unready');
  await app.edit('2');
  await app.runs('2');
  expect(app.waves[0]).toContain(sick.name);
  expect([app.batches, app.lowest]).toEqual([[2, 2], 2]);
});

it('replacements must have been ready for minReadySeconds', async () => {
  const app = await (await world.space()).deploy('web', { replicas: 2, spec: { minReadySeconds: 5 } });
  await app.edit('2');
  await app.runs('2');
  const born = ({ raw }) => Date.parse(raw.metadata.creationTimestamp);
  const [first, second] = app.pods.toSorted((a, b) => born(a) - born(b));
  const ready = first.raw.status.conditions.find(({ type }) => type === 'Ready');
  expect(born(second) - Date.parse(ready.lastTransitionTime)).toBeGreaterThanOrEqual(5000);
});

it('a blocked eviction names the budget and goes on when it allows', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { readyAfter: '1s' });
  await space.apply(budget('guard', { minAvailable: 4 }, 'web'));
  await app.edit('2');
  expect((await app.reaches('DisruptionBudget')).message).toMatch(/guard.*rollkeeper skip budget deployment\/web/);
  expect(await space.event('web', 'RolloutBlocked')).toMatchObject({ type: 'Warning' });
  expect(app.removed).toEqual([]);

  await space.apply(budget('guard', { minAvailable: 3 }, 'web'));
  await app.runs('2');
  expect([app.batches, app.lowest]).toEqual([[1, 1, 1, 1], 3]);
});

it('two budgets on one pod are reported, and nothing is deleted', async () => {
  const space = await world.space();
  const app = await space.deploy('web');
  await space.apply(budget('a', { minAvailable: 1 }, 'web'), budget('b', { minAvailable: 1 }, 'web'));
  await app.edit('2');
  await app.reaches('OverlappingBudgets');
  expect(app.removed).toEqual([]);
  await space.delete('policy/v1', 'PodDisruptionBudget', 'b');
  await app.runs('2');
});

it('a budget that keeps an unready pod from its own repair gets its own advice', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { replicas: 2 });
  await space.apply(budget('web', { minAvailable: 2 }));
  await world.sandbox.kubelet.setHealth(app.pods[0], 'unready');
  await eventually(async () =>
    expect((await space.get('policy/v1', 'PodDisruptionBudget', 'web')).status).toMatchObject({ currentHealthy: 1 }),
  );
  await app.edit('2');
  expect((await app.reaches('DisruptionBudget')).message).toContain('unhealthyPodEvictionPolicy');
});

const impatient = { 'autoapply.io/health-timeout': '4s' };

it('halts on a bad config, and an undo replaces only the broken pods', async () => {
  const app = await (await world.space()).deploy('web');
  const original = app.uids;
  await app.edit('broken');
  // The message describes the pods as they were at the halt, so they must be running by then.
  await eventually(() => {
    expect(app.values()).toEqual(['1', '1', 'broken', 'broken']);
    expect(app.pods.map(({ raw }) => raw.status.phase)).toEqual(Array(4).fill('Running'));
  });
  await app.apply({ annotations: impatient });
  await eventually(async () => {
    const { message } = await app.reaches('HealthTimeout');
    const broken = app.pods.filter((pod) => !pod.serving);
    expect(broken).toHaveLength(2);
    for (const { name } of broken) expect(message).toContain(`${name} (not ready)`);
  });

  await app.edit('1');
  await app.runs('1');
  expect(app.uids.filter((uid) => original.includes(uid))).toHaveLength(2);
  expect([app.removed.length, app.lowest]).toEqual([4, 2]);
});

it.each(['Deployment', 'StatefulSet'])('a %s halts early on a crash loop, and goes on with the fix', async (kind) => {
  const app = await (await world.space()).deploy('web', { kind });
  await app.edit('crash');
  expect((await app.reaches('CrashLoop')).message).toContain('CrashLoopBackOff');
  await app.edit('3');
  await app.runs('3');
  expect(app.lowest).toBe(kind === 'StatefulSet' ? 3 : 2);
});

it('goes on by itself when the pods recover, and checks the last batch too', async () => {
  const app = await (await world.space()).deploy('web', { replicas: 2 });
  await app.edit('crash');
  for (const values of [
    ['1', 'crash'],
    ['crash', 'crash'],
  ]) {
    await eventually(() => expect(app.values()).toEqual(values));
    const sick = app.pods.find((pod) => !pod.serving);
    await eventually(async () =>
      expect(await app.status()).toMatchObject({ reason: 'CrashLoop', message: expect.stringContaining(sick.name) }),
    );
    await world.sandbox.kubelet.setHealth(sick, 'ready');
  }
  await app.runs('crash');
});

async function midway(options = {}) {
  const app = await (await world.space()).deploy('web', { readyAfter: '3s', ...options });
  await app.edit('2');
  await eventually(() => expect(app.values()).toContain('2'));
  return app;
}

it('a further edit mid-rollout joins the rollout', async () => {
  const app = await midway();
  await app.edit('3');
  await app.runs('3');
  expect(app.lowest).toBe(2);
  expect(app.removed.length).toBeLessThanOrEqual(6);
});

it('pods added by scaling up are not restarted', async () => {
  const app = await midway();
  await app.apply({ replicas: 6 });
  await app.runs('2');
  expect([app.removed.length, app.lowest]).toEqual([4, 2]);
});

it('scaling down mid-rollout ends with the rest replaced', async () => {
  const app = await midway({ replicas: 6 });
  await app.apply({ replicas: 2 });
  await app.runs('2');
  expect(app.lowest).toBeGreaterThanOrEqual(1);
});

it('deleting the workload ends the rollout, and its history goes', async () => {
  const app = await (await world.space()).deploy('web');
  await app.edit('broken');
  await eventually(() => expect(app.values()).toContain('broken'));
  await app.space.delete('apps/v1', 'Deployment', 'web');
  expect(await app.reaches('WorkloadDeleted')).toMatchObject({ phase: 'Cancelled' });
  await eventually(async () => expect(await app.space.history('web')).toBeUndefined());
});

// These add nodes, which would change the DaemonSet above, so they run afterwards.
describe('a dead node', () => {
  async function withPodOnDeadNode(kind, ordinal, spec = {}) {
    const space = await world.space({ annotations: { 'autoapply.io/canary': 'true' } });
    const { kubelet } = world.sandbox;
    const nodes = [0, 1, 2, 3].map((index) => `${space.name}-${index}`);
    const taints = [{ key: 'own', effect: 'NoSchedule' }];
    for (const node of nodes) await kubelet.addNode(node, { labels: { own: space.name }, spec: { taints } });
    const spread = {
      maxSkew: 1,
      topologyKey: 'kubernetes.io/hostname',
      whenUnsatisfiable: 'ScheduleAnyway',
      labelSelector: { matchLabels: { app: 'web' } },
    };
    const pod = {
      nodeSelector: { own: space.name },
      tolerations: [{ key: 'own' }],
      topologySpreadConstraints: [spread],
    };
    const app = await space.deploy('web', { kind, pod, spec });
    const stuck = app.pods[ordinal];
    await kubelet.killNode(stuck.node);
    await app.edit('2');
    return [app, stuck];
  }

  test('its pod counts as down and does not stall the rest', async () => {
    const [app, stuck] = await withPodOnDeadNode('DaemonSet', 0);
    await app.runs('2', 3);
    expect((await app.status()).message).toContain(stuck.name);
    expect(app.lowest).toBe(2);
  });

  test('an ordered StatefulSet keeps the pods that it would not re-create', async () => {
    const [app] = await withPodOnDeadNode('StatefulSet', 2);
    await app.reaches('DeadNode');
    expect(app.removed).not.toContain('web-3');
    // Its own update would take no second member down either.
    expect(app.serving.map(({ name }) => name)).toEqual(['web-0', 'web-1', 'web-3']);
    expect(app.values()).not.toContain('2');
  });
});
