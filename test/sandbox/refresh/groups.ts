import { expect, test } from '@jest/globals';
import { Fault } from '../../../deploy/sandbox/aws/actions.js';
import { addNodePool, onPool } from '../../../deploy/sandbox/aws/node-pool.js';
import { budget } from '../../../deploy/sandbox/objects.js';
import { eventually, sleep } from '../../support/process.js';
import { world } from './world.js';

const addGroup = (name, options) => world.sandbox.aws.addGroup(name, options);
const started = (group) => eventually(() => expect(group.active).toBeDefined());
const callsOf = (action, group) =>
  world.sandbox.aws.calls.filter(({ form }) => form.Action === action && form.AutoScalingGroupName === group.name);

/** The next calls of this action for this group meet these mishaps. */
function sabotage(action, group, ...mishaps) {
  world.sandbox.aws.saboteurs.add(({ form }) =>
    form.Action === action && form.AutoScalingGroupName === group.name ? mishaps.shift() : undefined,
  );
}

async function refresh(target, options) {
  const space = await world.space();
  const { id } = await space.client.refreshNodes(target, options);
  return space.rollout(id);
}

test.concurrent('the CLI previews and refreshes a tag filter, over several pages, with its settings', async () => {
  const tags = { 'eks:cluster-name': 'shop', team: 'a&b' };
  const groups = ['c', 'b', 'a'].map((name) => addGroup(`shop-${name}`, { tags }));
  const other = addGroup('shop-other', { tags: { 'eks:cluster-name': 'shop' } });
  const filter = ['refresh-nodes', '--tag', 'team=a&b', '--tag', 'eks:cluster-name=shop'];
  const preview = await world.cli([...filter, '--dry-run']);
  expect(preview.stdout).toMatch(/1 +shop-a +pool.*\n2 +shop-b.*\n3 +shop-c/);
  expect(groups.flatMap(({ refreshes }) => refreshes)).toEqual([]);

  const settings = ['--min-healthy', '100', '--max-healthy', '150', '--skip-matching', '--warmup', '2m'];
  const run = await world.cli([...filter, ...settings, '--wait']);
  expect(run).toMatchObject({ code: 0, stdout: expect.stringContaining('Completed (Refreshed), 3/3') });
  expect(groups[0].refreshes[0].parameters).toMatchObject({
    'Preferences.MinHealthyPercentage': '100',
    'Preferences.MaxHealthyPercentage': '150',
    'Preferences.SkipMatching': 'true',
    'Preferences.InstanceWarmup': '120',
  });
  expect(other.refreshes).toEqual([]);
  expect((await world.cli([...filter, '--dry-run'])).stdout).toContain('cooldown until');
});

test.concurrent('bad requests get one clear message', async () => {
  for (const [args, code, words] of [
    [['asg/nowhere'], 1, 'no Auto Scaling group is named nowhere'],
    [['awscluster/none'], 1, 'there is no awscluster/none'],
    [['asg/x', '--min-healthy', '101'], 2, 'from 0 to 100'],
    [['asg/x', '--min-healthy', '20', '--max-healthy', '150'], 2, 'at most 100 above'],
    [['deployment/web'], 2, 'has no nodes'],
  ]) {
    expect(await world.cli(['refresh-nodes', ...args])).toMatchObject({ code, stderr: expect.stringContaining(words) });
  }
});

test.concurrent.each([
  ['Successful', 'Refreshed'],
  ['Failed', 'RefreshFailed'],
  ['Cancelled', 'CancelledOutside'],
  ['RollbackSuccessful', 'RefreshFailed'],
  ['RollbackFailed', 'RefreshFailed'],
])('a refresh is followed through its active statuses, and %s ends it as %s', async (status, reason) => {
  const group = addGroup(`ends-${status}`, { held: true });
  const rollout = await refresh(`asg/${group.name}`);
  await started(group);
  group.active.old = [];
  for (const active of ['Pending', 'InProgress', 'Baking', 'RollbackInProgress']) {
    group.set(active, 'Some reason.');
    await eventually(async () =>
      expect((await rollout.status()).message).toContain(`${active}, at 100%. AWS says: Some`),
    );
  }
  group.set(status);
  await rollout.reaches(reason);
});

test.concurrent(
  "someone else's refresh is waited for, starts a cooldown that yolo does not lift, and is never cancelled",
  async () => {
    const group = addGroup('shared', { held: true });
    group.start();
    const first = await refresh('asg/shared');
    await first.reaches('OtherRefresh');
    await first.signal('cancel');
    await first.reaches('CancelRequested');
    expect(callsOf('CancelInstanceRefresh', group)).toEqual([]);

    const end = new Date();
    group.set('Successful', undefined, end);
    const second = await refresh('asg/shared');
    expect((await second.reaches('Cooldown')).until).toBe(new Date(+end + 30 * 60_000).toISOString());
    expect((await world.cli(['yolo', 'asg/shared'])).stderr).toContain('neither the cooldown nor the order');
    await sleep(1000);
    await second.reaches('Cooldown');
    await second.signal('cancel');
    await second.reaches('CancelRequested');
    expect(group.refreshes).toHaveLength(1);
  },
);

test.concurrent('a refresh begins by itself when the cooldown ends', async () => {
  const group = addGroup('cooling');
  for (let old = 0; old < 4; old++) {
    group.start();
    group.set('Failed', undefined, new Date(Date.now() - 30 * 60_000 + 6000));
  }
  await (await refresh('asg/cooling')).reaches('Refreshed');
  const [ours, last] = group.refreshes;
  expect(ours.startedAt - last.endedAt).toBeGreaterThanOrEqual(30 * 60_000);
});

test.concurrent("pause holds between groups, and Temporal's Cancel reaches AWS", async () => {
  const groups = ['a', 'b', 'c'].map((name) => addGroup(`paused-${name}`, { held: true, tags: { paused: 'yes' } }));
  const rollout = await refresh('tag/paused=yes');
  await started(groups[0]);
  await rollout.signal('pause');
  groups[0].set('Successful');
  await rollout.reaches('PauseRequested');
  expect(groups[1].refreshes).toEqual([]);
  await rollout.signal('resume');
  await started(groups[1]);
  await world.temporal.workflow.getHandle(rollout.id).cancel();
  expect((await rollout.reaches('CancelRequested')).progress).toEqual({ done: 1, total: 3 });
  expect(groups.map(({ refreshes }) => refreshes[0]?.status)).toEqual(['Successful', 'Cancelled', undefined]);
});

test.concurrent('lost replies, throttling and contention start one refresh', async () => {
  const group = addGroup('flaky');
  const throttled = new Fault('Throttling', 'Rate exceeded');
  sabotage('DescribeInstanceRefreshes', group, throttled, throttled, throttled, throttled, 'lose');
  sabotage('StartInstanceRefresh', group, throttled, new Fault('ResourceContention', 'Busy', 500), 'lose');
  await (await refresh('asg/flaky')).reaches('Refreshed');
  expect([group.refreshes.length, callsOf('StartInstanceRefresh', group).length]).toEqual([1, 3]);
});

test.concurrent("an outsider's refresh that slips in ahead of a failed Start is not claimed", async () => {
  const group = addGroup('raced', { held: true });
  world.sandbox.aws.saboteurs.add(({ form }) => {
    if (form.Action !== 'StartInstanceRefresh' || form.AutoScalingGroupName !== 'raced') return undefined;
    group.start({ 'Preferences.MinHealthyPercentage': '50' });
    return new Fault('InternalFailure', 'Unknown', 500);
  });
  await (await refresh('asg/raced')).reaches('OtherRefresh');
  expect(group.refreshes).toHaveLength(1);
});

test.concurrent('a quota ends the request with its words', async () => {
  sabotage('StartInstanceRefresh', addGroup('over'), new Fault('LimitExceeded', 'Too many refreshes'));
  expect((await (await refresh('asg/over')).reaches('Rejected')).message).toContain(
    'LimitExceeded: Too many refreshes',
  );
});

test.concurrent('nodes are cordoned and drained within their budgets, and DaemonSet pods stay', async () => {
  const space = await world.space();
  const group = addNodePool(world.sandbox, 'drained', { size: 2, hook: 'drain' });
  const old = group.instances.map(({ id }) => id);
  const pod = onPool('drained');
  const [web, agent] = await Promise.all([
    space.deploy('web', { pod }),
    space.deploy('agent', { kind: 'DaemonSet', replicas: 2, pod }),
  ]);
  await space.apply(budget('web', { minAvailable: 3 }), budget('agent', { minAvailable: 9 }));
  const rollout = await refresh('asg/drained', { drainHook: 'drain' });
  expect(await rollout.reaches('Refreshed')).not.toHaveProperty('warnings');
  await web.settled();
  expect([web.lowest, web.pods.filter(({ node }) => old.includes(node))]).toEqual([3, []]);
  expect(agent.seen.size).toBe(4);
});

test.concurrent('a waiting instance is still drained after a cancel, with heartbeats, until the deadline', async () => {
  const space = await world.space();
  const group = addNodePool(world.sandbox, 'stuck', { hook: 'drain' });
  const [instance] = group.instances;
  const web = await space.deploy('web', { pod: onPool('stuck'), replicas: 2 });
  await space.apply(budget('web', { minAvailable: 2 }));
  const rollout = await refresh('asg/stuck', { drainHook: 'drain', drainTimeout: 8000 });
  expect((await rollout.reaches('Draining')).message).toContain('disruption budget web');
  expect((await space.get('v1', 'Node', instance.id)).spec.unschedulable).toBe(true);
  await rollout.signal('cancel');
  const { warnings } = await rollout.reaches('CancelRequested');
  expect(warnings).toEqual([expect.stringContaining('was not empty after 8s: 2 pods left')]);
  expect([group.instances.includes(instance), instance.heartbeats > 0, web.removed]).toEqual([false, true, []]);
});

test.concurrent('a missing hook, protected instances and suspended processes are warned of', async () => {
  const group = addNodePool(world.sandbox, 'risky', { suspended: ['Launch'] });
  group.instances[0].isProtected = true;
  await eventually(async () => {
    const { stderr } = await world.cli(['refresh-nodes', 'asg/risky', '--dry-run']);
    expect(stderr).toMatch(
      /no termination lifecycle hook.*\n.*1 protected or standby.*\n.*suspended processes \(Launch\)/,
    );
  });
});

test('kill -9 while Start is under way starts no second refresh', async () => {
  const group = addGroup('killed');
  sabotage('StartInstanceRefresh', group, 'hang');
  const rollout = await refresh('asg/killed');
  await eventually(() => expect(group.refreshes).toHaveLength(1));
  await world.killWorker();
  await world.startWorker(['--refresh-cooldown', '0']);
  await rollout.reaches('Refreshed');
  expect(group.refreshes).toHaveLength(1);
});

test('a long refresh continues as new, and still follows its own id', async () => {
  const group = addGroup('long', { held: true });
  const rollout = await refresh('asg/long');
  const runId = async () => (await world.temporal.workflow.getHandle(rollout.id).describe()).runId;
  const first = await runId();
  // Signals stand in for days of polling: each adds to the history.
  const nudge = () => world.temporal.workflow.getHandle(rollout.id).signal('lookAgain');
  while ((await runId()) === first) await Promise.all(Array.from({ length: 50 }, nudge));
  group.set('Successful');
  await rollout.reaches('Refreshed');
  expect(group.refreshes).toHaveLength(1);
});
