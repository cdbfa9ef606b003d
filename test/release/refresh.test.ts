import { expect, test } from '@jest/globals';
import { onPool } from '../../deploy/sandbox/aws/node-pool.js';
import { policy } from '../../deploy/sandbox/objects.js';
import {
  ALWAYS,
  anySpace,
  aPool,
  idsOf,
  isKeptWaiting,
  nodeOf,
  refresh,
  started,
  world,
} from '../sandbox/refresh/world.js';
import { eventually } from '../support/process.js';

test.concurrent('a long refresh continues as new, and still follows its own id', async () => {
  const group = world.sandbox.aws.addGroup('long', { held: true });
  const rollout = await refresh('asg/long');
  await started(group);
  const runId = async () => (await world.temporal.workflow.getHandle(rollout.id).describe()).runId;
  const first = await runId();
  // Signals stand in for days of polling: each adds to the history.
  const wake = () => world.temporal.workflow.getHandle(rollout.id).signal('lookAgain');
  while ((await runId()) === first) await Promise.all(Array.from({ length: 50 }, wake));
  group.set('Successful');
  await rollout.reaches('Refreshed');
  expect(group.refreshes).toHaveLength(1);
});

test.concurrent('behind a hook, a bad image costs one node, and a second refresh mends the group', async () => {
  const pool = await aPool('spoilt', { size: 3, hook: 'drain' });
  const [, ...spared] = idsOf(pool);
  pool.joins = false;
  await (await refresh('asg/spoilt', { joinTimeout: 3000 })).reaches('NotReady');
  const stillborn = idsOf(pool).at(-1);
  expect([pool.refreshes[0].status, idsOf(pool)]).toEqual(['Cancelled', [...spared, stillborn]]);
  for (const id of spared) expect((await nodeOf(id)).spec.unschedulable).toBeUndefined();

  pool.joins = true;
  pool.refreshes[0].endedAt = new Date(0);
  await (await refresh('asg/spoilt')).reaches('Refreshed');
  expect(idsOf(pool)).not.toContain(stillborn);
});

test.concurrent('in a group of three masters, the second stays behind the hook until the first is back', async () => {
  const tags = { ...ALWAYS, 'k8s.io/role/control-plane': '1', KubernetesCluster: 'trio' };
  const pool = await aPool('trio', { size: 3, hook: 'drain', tags, held: true });
  const [first, second, third] = pool.instances;
  pool.joins = false;
  const rollout = await refresh('asg/trio', { joinTimeout: 10_000 });
  await started(pool);
  const missing = pool.replaceNext();
  await eventually(() => expect(pool.instances).not.toContain(first));
  pool.replaceNext();
  expect((await rollout.reaches('DeadNode')).message).toContain(`Keeping ${second.id} behind the hook`);
  await isKeptWaiting(second, 4);
  expect((await nodeOf(second.id)).spec.unschedulable).toBeUndefined();

  await pool.join(missing);
  await rollout.reaches('NotReady');
  expect([pool.instances.includes(second), third.state]).toEqual([false, 'InService']);
});

test('a freeze and a window hold a node group, and a skip passes the window', async () => {
  const { updates } = world.sandbox.aws.eks.manage('shop', 'gated', await aPool('gated'));
  const space = await anySpace();
  await space.apply(policy('closed', { windows: [{ cron: '0 0 29 2 *', duration: '1m' }] }));
  await space.client.freeze({ until: Date.now() + 600_000, reason: 'a test' });
  const rollout = await refresh('nodegroup/shop/gated');
  await rollout.reaches('Frozen');
  await space.client.unfreeze();
  await rollout.reaches('OutsideWindow');
  expect(updates).toEqual([]);
  await space.client.skip('window', 'nodegroup/shop/gated');
  await eventually(() => expect(updates).toHaveLength(1));
  updates[0].status = 'Successful';
  expect((await rollout.reaches('Refreshed')).warnings).toEqual(['EKS has replaced no node of gated.']);
  await space.delete('autoapply.io/v1alpha1', 'AutoApplyConfig', 'closed');
});

test('with no Temporal and the default poll interval, a scale-in outlasts the shortest hook and is drained', async () => {
  const pool = await aPool('patient', { hook: 'drain', hookTimeout: 30, tags: ALWAYS });
  const unwatched = await aPool('unwatched', { hook: 'drain', hookTimeout: 30 });
  const [instance] = pool.instances;
  const web = await (await world.space()).deploy('web', { pod: onPool('patient'), replicas: 1 });
  await web.block();
  await world.killWorker();
  await world.startWorker(['--aws-poll-interval=30s']);
  await world.sandbox.killTemporal();

  for (const group of [pool, unwatched]) group.scaleIn(group.instances[0]);
  await eventually(() => expect(idsOf(unwatched)).toEqual([]));
  expect([idsOf(pool), web.removed]).toEqual([[instance.id], []]);
  await web.unblock();
  await eventually(() => expect([idsOf(pool), web.removed.length]).toEqual([[], 1]));
  await eventually(() => expect(world.logs).toContain(`Let AWS terminate ${instance.id}`));
});
