import { expect, test } from '@jest/globals';
import { Fault } from '../../../deploy/sandbox/aws/actions.js';
import { eventually } from '../../support/process.js';
import { anySpace, refresh, sabotage, started, world } from './world.js';

const addGroup = (name, options) => world.sandbox.aws.addGroup(name, options);
const callsOf = (action, group) =>
  world.sandbox.aws.calls.filter(({ form }) => form.Action === action && form.AutoScalingGroupName === group.name);

test.concurrent('the CLI previews and refreshes a tag filter, over several pages, with its settings', async () => {
  const tags = { 'eks:cluster-name': 'shop', team: 'a&b' };
  const groups = ['c', 'b', 'a'].map((name) => addGroup(`shop-${name}`, { tags }));
  groups[0].options.suspended = ['Launch'];
  const other = addGroup('shop-other', { tags: { 'eks:cluster-name': 'shop' } });
  const filter = ['refresh-nodes', '--tag', 'team=a&b', '--tag', 'eks:cluster-name=shop'];
  const preview = await world.cli([...filter, '--dry-run']);
  expect(preview.stdout).toMatch(/1 +shop-a +pool.*\n2 +shop-b.*\n3 +shop-c/);
  expect(preview.stderr).toContain('warning: shop-c has suspended processes (Launch)');
  expect(groups.flatMap(({ refreshes }) => refreshes)).toEqual([]);

  const settings = [
    '--min-healthy',
    '100',
    '--max-healthy',
    '150',
    '--skip-matching',
    '--warmup',
    '2m',
    '--join-timeout',
    '1m',
  ];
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

test.concurrent(
  'a group with the longest name that AWS allows gets workflow ids that PostgreSQL can store',
  async () => {
    const { name } = addGroup('n'.repeat(255));
    const { space, id } = await refresh(`asg/${name}`);
    await space.rollout(`asg/${name}`).reaches('Refreshed');
    const { events } = await world.temporal.workflow.getHandle(id).fetchHistory();
    const children = events.flatMap((event) => event.startChildWorkflowExecutionInitiatedEventAttributes ?? []);
    const lock = children.find(({ workflowType }) => workflowType.name === 'startRefresh');
    expect([id.length, lock.workflowId.length]).toEqual([255, 255]);
  },
);

test.concurrent('the timeline of a refresh names each step and its group', async () => {
  const [first] = ['a', 'b'].map((name) => addGroup(`told-${name}`, { tags: { told: 'yes' }, held: name === 'a' }));
  const rollout = await refresh('tag/told=yes');
  await eventually(async () =>
    expect(await rollout.timeline()).toContain('Group 1 of 2: wait for AWS to refresh told-a'),
  );
  first.set('Successful');
  await rollout.reaches('Refreshed');
  const labels = [...new Set(await rollout.timeline())];
  expect(
    labels.filter((label) => !/^Tell the webhooks|^Check for a freeze|wait for AWS to refresh/.test(label)),
  ).toEqual([
    'Find the groups',
    ...['Group 1 of 2: % told-a', 'Group 2 of 2: % told-b'].flatMap((label) =>
      [
        'check the windows for',
        'look for what holds up',
        'start the refresh of',
        'report the start of',
        'check on',
      ].map((action) => label.replace('%', action)),
    ),
    'End as Refreshed',
  ]);
});

test.concurrent('bad requests get one clear message', async () => {
  const { client } = await anySpace();
  await expect(client.previewRefresh('awscluster/none')).rejects.toThrow('there is no awscluster/none');
  for (const [args, code, words] of [
    [['asg/nowhere'], 1, 'no Auto Scaling group is named nowhere'],
    [['asg/x', '--min-healthy', '101'], 2, 'from 0 to 100'],
  ]) {
    expect(await world.cli(['refresh-nodes', ...args])).toMatchObject({ code, stderr: expect.stringContaining(words) });
  }
});

test.concurrent(
  "a maintenance policy is left in force, and a refresh at 100% is followed to AWS's last word",
  async () => {
    const maintenancePolicy = { MinHealthyPercentage: 100, MaxHealthyPercentage: 110 };
    const group = addGroup('maintained', { held: true, maintenancePolicy });
    const rollout = await refresh('asg/maintained');
    await started(group);
    expect(group.active.minHealthy).toBe(100);
    group.active.old = [];
    group.set('RollbackInProgress', 'Some reason.');
    await eventually(async () =>
      expect((await rollout.status()).message).toContain('RollbackInProgress, at 100%. AWS says: Some'),
    );
    group.set('RollbackSuccessful');
    await rollout.reaches('RefreshFailed');
  },
);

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
    const looks = (await second.timeline()).filter((label) => /wait out/.test(label)).length;
    expect((await world.cli(['yolo', 'asg/shared'])).stderr).toContain('neither the cooldown nor the order');
    await eventually(async () =>
      expect((await second.timeline()).filter((label) => /wait out/.test(label)).length).toBeGreaterThan(looks),
    );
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
  const rollout = await refresh('asg/raced');
  await rollout.reaches('OtherRefresh');
  expect(group.refreshes).toHaveLength(1);
  await rollout.workflow.terminate();
});

test.concurrent('an attempt that Temporal has given up sends no Start', async () => {
  const group = addGroup('disowned');
  const lock = world.temporal.workflow.getHandle('startRefresh:default:asg:disowned');
  let hasEnded = false;
  const terminateBeforeStart = async () => {
    const pending = (await lock.describe().catch(() => undefined))?.raw.pendingActivities;
    if (pending?.[0]?.activityType.name !== 'startGroup') return;
    await world.temporal.workflow.getHandle('refresh:default::asg:disowned').terminate();
    await eventually(async () => expect((await lock.describe()).status.name).toBe('TERMINATED'));
    hasEnded = true;
  };
  world.sandbox.aws.saboteurs.add(({ form }) =>
    form.AutoScalingGroupName === group.name && !hasEnded ? terminateBeforeStart() : undefined,
  );
  await refresh('asg/disowned');
  await eventually(() => expect(hasEnded).toBe(true));

  await (await refresh('asg/disowned', { minHealthy: 70 })).reaches('Refreshed', 'OtherRefresh', 'Cooldown');
  expect(group.refreshes.map(({ minHealthy }) => minHealthy)).toEqual([70]);
});

test.concurrent('a quota ends the request with its words', async () => {
  sabotage('StartInstanceRefresh', addGroup('over'), new Fault('LimitExceeded', 'Too many refreshes'));
  expect((await (await refresh('asg/over')).reaches('Rejected')).message).toContain(
    'LimitExceeded: Too many refreshes',
  );
});
