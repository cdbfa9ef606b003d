import { expect, test } from '@jest/globals';
import { Fault } from '../../../deploy/sandbox/aws/actions.js';
import { onPool } from '../../../deploy/sandbox/aws/node-pool.js';
import { budget, podTemplate } from '../../../deploy/sandbox/objects.js';
import { SYSTEM } from '../../support/chart.js';
import { eventually } from '../../support/process.js';
import { ALWAYS, anySpace, aPool, idsOf, isKeptWaiting, nodeOf, refresh, sabotage, started, world } from './world.js';

const DRAIN = 'autoapply.io/drain';

test.concurrent('no master follows one that has not joined, whoever asks, and success waits for the last', async () => {
  const tags = { 'k8s.io/role/control-plane': '1', KubernetesCluster: 'quorum' };
  const [first, second] = [await aPool('quorum-a', { tags }), await aPool('quorum-b', { tags })];
  first.joins = second.joins = false;
  const rollout = await refresh('tag/KubernetesCluster=quorum');
  await eventually(async () =>
    expect((await rollout.status()).message).toContain(`${idsOf(first)} has not become a Node`),
  );
  const other = await refresh('asg/quorum-b');
  expect((await other.reaches('DeadNode')).message).toContain('rollkeeper refresh-nodes asg/quorum-a');
  await other.workflow.terminate();
  expect([first.refreshes[0].status, second.refreshes]).toEqual(['Successful', []]);

  await first.join(idsOf(first)[0]);
  await eventually(async () => expect((await rollout.status()).message).toMatch(/^The replacements in quorum-b/));
  await second.join(idsOf(second)[0]);
  await rollout.reaches('Refreshed');
});

test.concurrent('a refresh whose replacement does not join is cancelled, and no later group begins', async () => {
  const tags = { image: 'bad' };
  const pool = await aPool('bad-a', { tags, size: 3, held: true });
  const later = world.sandbox.aws.addGroup('bad-b', { tags });
  const old = idsOf(pool);
  pool.joins = false;
  const rollout = await refresh('tag/image=bad', { joinTimeout: 1000, drain: false });
  await started(pool);
  const replacement = pool.replaceNext();
  expect((await rollout.reaches('NotReady')).message).toContain(`within 1s: ${replacement} has not become a Node`);
  expect([pool.refreshes[0].status, idsOf(pool), later.refreshes]).toEqual([
    'Cancelled',
    [...old.slice(1), replacement],
    [],
  ]);
});

test.concurrent(
  'a drain waits for the replacement, keeps to budgets, and leaves DaemonSet pods and those that come back',
  async () => {
    const space = await world.space();
    // The worker drains this group at any time too, and must not get in the refresh's way.
    const pool = await aPool('drained', { size: 2, hook: 'drain', tags: ALWAYS });
    const [first] = pool.instances;
    const old = idsOf(pool);
    const pod = onPool('drained');
    const clinging = { nodeSelector: { 'kubernetes.io/hostname': first.id }, tolerations: [{ operator: 'Exists' }] };
    const [web, agent, limpet] = await Promise.all([
      space.deploy('web', { pod }),
      space.deploy('agent', { kind: 'DaemonSet', replicas: 2, pod }),
      space.deploy('limpet', { replicas: 1, pod: clinging }),
    ]);
    await space.apply(budget('web', { minAvailable: 3 }), budget('agent', { minAvailable: 9 }));
    pool.joins = false;
    const rollout = await refresh('asg/drained');
    expect((await rollout.reaches('AwaitingReplacements')).message).toContain('The next drain waits');
    await isKeptWaiting(first, 4);
    expect([(await nodeOf(first.id)).spec.unschedulable, web.removed]).toEqual([undefined, []]);

    pool.joins = true;
    await pool.join(idsOf(pool).at(-1));
    expect(await rollout.reaches('Refreshed')).not.toHaveProperty('warnings');
    await web.settled();
    expect([web.lowest, web.pods.filter(({ node }) => old.includes(node))]).toEqual([3, []]);
    await eventually(() => expect(agent.seen.size).toBe(4));
    expect(limpet.removed).not.toEqual([]);
    expect([...limpet.seen.values()].filter(({ node }) => node === first.id).length).toBeLessThanOrEqual(2);
  },
);

test.concurrent('skip budget lets a drain past a budget that spares nothing', async () => {
  await aPool('guarded', { hook: 'drain' });
  const web = await (await world.space()).deploy('web', { pod: onPool('guarded'), replicas: 1 });
  await web.block();
  const rollout = await refresh('asg/guarded', { drainTimeout: 3_600_000 });
  await rollout.reaches('Draining');
  await web.space.client.skip('budget', 'asg/guarded');
  expect(await rollout.reaches('Refreshed')).not.toHaveProperty('warnings');
  expect(web.removed).toHaveLength(1);
});

test.concurrent('a waiting instance is still drained after a cancel, with heartbeats, until the deadline', async () => {
  const space = await world.space();
  const pool = await aPool('stuck', { hook: 'drain' });
  const [instance] = pool.instances;
  const web = await space.deploy('web', { pod: onPool('stuck'), replicas: 2 });
  await web.block();
  const rollout = await refresh('asg/stuck', { drainTimeout: 3_600_000 });
  expect((await rollout.reaches('Draining')).message).toContain('disruption budget web');
  await rollout.signal('cancel');
  await eventually(() => expect(pool.active.status).toBe('Cancelling'));
  await isKeptWaiting(instance, 1);

  const { spec, metadata } = await nodeOf(instance.id);
  const record = JSON.parse(metadata.annotations[DRAIN]);
  const anHourOld = JSON.stringify({ ...record, since: record.since - 3_600_000 });
  await space.patch('v1', 'Node', instance.id, { metadata: { annotations: { [DRAIN]: anHourOld } } });
  const { warnings } = await rollout.reaches('CancelRequested');
  expect(warnings).toEqual([expect.stringContaining('was not empty after 1h: 2 pods left')]);
  expect([spec.unschedulable, pool.instances.includes(instance), web.removed]).toEqual([true, false, []]);
});

test.concurrent(
  'a refresh releases an instance that never became a Node, though it is all that the group has',
  async () => {
    const pool = await aPool('mended', { hook: 'drain', size: 0 });
    pool.instances.push({ id: 'i-stillborn', state: 'InService', heartbeats: 0 });
    pool.desired++;
    await (await refresh('asg/mended')).reaches('Refreshed');
    expect(idsOf(pool)).not.toContain('i-stillborn');
  },
);

test.concurrent("a scale-in is drained and completed with no refresh, but not in another cluster's group", async () => {
  const space = await world.space();
  const foreign = world.sandbox.aws.addGroup('foreign', { hook: 'drain', tags: ALWAYS });
  foreign.scaleIn(foreign.instances[0]);
  const owned = { ...ALWAYS, 'kubernetes.io/cluster/sandbox': 'owned' };
  const stillborn = world.sandbox.aws.addGroup('stillborn', { hook: 'drain', tags: owned });
  stillborn.scaleIn(stillborn.instances[0]);
  const untagged = await aPool('untagged', { hook: 'drain' });
  untagged.scaleIn(untagged.instances[0]);
  const pool = await aPool('shrinking', { hook: 'drain', tags: owned });
  const [instance] = pool.instances;
  const web = await space.deploy('web', { pod: onPool('shrinking'), replicas: 1 });
  await web.block();
  pool.instances.push({ id: 'i-stillborn', state: 'InService', heartbeats: 0 });
  pool.desired++;
  for (const one of pool.instances) pool.scaleIn(one);
  await isKeptWaiting(instance);
  await eventually(() => expect([idsOf(pool), idsOf(stillborn), web.removed]).toEqual([[instance.id], [], []]));

  await web.unblock();
  await eventually(() => expect([idsOf(pool), web.removed.length]).toEqual([[], 1]));
  expect([foreign, untagged].map(({ instances }) => instances.length)).toEqual([1, 1]);
});

test.concurrent('no drain, protected instances, suspended processes and no warm-up are warned of', async () => {
  const { client } = await anySpace();
  const pool = await aPool('risky', { suspended: ['Launch'], gracePeriod: 0 });
  pool.instances[0].isProtected = true;
  const warnings = async () => (await client.previewRefresh('asg/risky', { drain: false })).warnings.join('\n');
  await eventually(async () =>
    expect(await warnings()).toMatch(
      /will not be drained.*\n.*1 protected or standby.*\n.*suspended processes \(Launch\).*\n.*warm-up of risky is 0/,
    ),
  );
  pool.options.defaultWarmup = 120;
  expect(await warnings()).not.toContain('warm-up');
});

test('the worker and Temporal are evicted last, and their kill -9 costs no drain and starts no second refresh', async () => {
  const { sandbox } = world;
  const space = await world.space();
  const pool = await aPool('home', { hook: 'drain' });
  const [instance] = pool.instances;
  const { spec } = podTemplate('own', { pod: onPool('home'), container: { envFrom: [] } });
  for (const name of ['worker', 'temporal']) {
    const labels = { 'app.kubernetes.io/name': 'rollkeeper', 'app.kubernetes.io/component': name };
    await sandbox.apply(SYSTEM, { apiVersion: 'v1', kind: 'Pod', metadata: { name, labels }, spec });
  }
  const own = () => sandbox.kubelet.pods.list(SYSTEM).filter(({ serving }) => serving);
  const web = await space.deploy('web', { pod: onPool('home'), replicas: 1 });
  await eventually(() => expect(own()).toHaveLength(2));
  await web.block();
  const draining = await refresh('asg/home');
  await draining.reaches('Draining');
  await isKeptWaiting(instance, 1);
  expect(own()).toHaveLength(2);

  // These two are not the real processes, so the hook is kept from completing until those have been killed.
  const keepWaiting = ({ form }) =>
    form.Action === 'CompleteLifecycleAction' ? new Fault('Throttling', 'Rate exceeded') : undefined;
  sandbox.aws.saboteurs.add(keepWaiting);
  await web.unblock();
  await eventually(() => expect(own()).toEqual([]));
  const group = sandbox.aws.addGroup('killed');
  sabotage('StartInstanceRefresh', group, 'hang');
  const starting = await refresh('asg/killed');
  await eventually(() => expect(group.refreshes).toHaveLength(1));
  await Promise.all([world.killWorker(), sandbox.killTemporal()]);
  sandbox.aws.saboteurs.delete(keepWaiting);
  await sandbox.startTemporal();
  await world.startWorker(['--refresh-cooldown', '0']);
  expect(await draining.reaches('Refreshed')).not.toHaveProperty('warnings');
  await starting.reaches('Refreshed');
  expect([group.refreshes.length, pool.refreshes.length, idsOf(pool).includes(instance.id)]).toEqual([1, 1, false]);
});
