import { beforeAll, expect, test } from '@jest/globals';
import { Fault } from '../../../deploy/sandbox/aws/actions.js';
import { GIANT_SWARM_CRDS, giantSwarmCluster } from '../../support/giant-swarm.js';
import { eventually } from '../../support/process.js';
import { started, world } from './world.js';

const REFRESH = 'alpha.giantswarm.io/instance-refresh';
const CANCEL = 'alpha.giantswarm.io/cancel-instance-refresh';
const POOL = 'AWSMachineDeployment';

// The worker is already running when the CRDs arrive.
beforeAll(async () => {
  await world.sandbox.apply('', ...GIANT_SWARM_CRDS);
  await eventually(async () => expect(await world.sandbox.api.discovery.resolve('awsmachinedeployment')).toBeDefined());
});

const counts = (groups) => groups.map((group) => group.refreshes.length);

async function aCluster(options) {
  const space = await world.space();
  return { space, ...(await giantSwarmCluster(space, options)) };
}

test.concurrent('an AWSCluster refreshes its masters one at a time, and then its pools', async () => {
  const { space, masters, pools, annotate, annotations } = await aCluster();
  await annotate('AWSCluster', space.name, { [REFRESH]: 'true', unrelated: 'kept' });
  expect(await space.event(space.name, 'InstancesRefreshed')).toMatchObject({
    type: 'Normal',
    message: 'Refreshed all master and worker instances.',
    source: { component: 'aws-cluster-node-rolling-controller' },
  });
  const all = [...masters, ...pools];
  expect(counts(all)).toEqual([1, 1, 1, 1, 1]);
  const times = all.flatMap(({ refreshes: [one] }) => [+one.startedAt, +one.endedAt]);
  expect(times).toEqual(times.toSorted());
  expect(await annotations('AWSCluster', space.name)).toEqual({ unrelated: 'kept' });
  expect(masters[0].refreshes[0].parameters).toEqual({
    Action: 'StartInstanceRefresh',
    Version: '2011-01-01',
    AutoScalingGroupName: masters[0].name,
    Strategy: 'Rolling',
    'Preferences.MinHealthyPercentage': '90',
  });
  const calls = world.sandbox.aws.calls.filter(({ form }) => form.AutoScalingGroupName === masters[0].name);
  expect(new Set(calls.map(({ region }) => region))).toEqual(new Set(['eu-central-1']));
  expect((await space.events(space.name)).filter(({ reason }) => reason === 'InstanceRefreshStarted')).toHaveLength(5);
});

test.concurrent('a pool refreshes itself alone, under the other spellings, and "false" does nothing', async () => {
  const { space, masters, pools, annotate, annotations } = await aCluster();
  await annotate(POOL, 'b', { [REFRESH]: 'false' });
  await annotate(POOL, 'a', {
    'alpha.aws.giantswarm.io/instance-refresh': 'true',
    'alpha.aws.giantswarm.io/instance-refresh-min-healhty-percentage': '0',
    'alpha.giantswarm.io/instance-warmup-seconds': '45',
  });
  expect(await space.event('a', 'InstancesRefreshed')).toMatchObject({
    message: 'Refreshed all worker instances.',
    source: { component: 'aws-machinedeployment-node-rolling-controller' },
  });
  expect(counts([...masters, ...pools])).toEqual([0, 0, 0, 1, 0]);
  expect(pools[0].refreshes[0].parameters).toMatchObject({
    'Preferences.MinHealthyPercentage': '0',
    'Preferences.InstanceWarmup': '45',
  });
  expect([await annotations(POOL, 'a'), await annotations(POOL, 'b')]).toEqual([{}, { [REFRESH]: 'false' }]);
});

test.concurrent('overlapping requests never refresh two masters at once, nor one group twice', async () => {
  const { space, masters, annotate } = await aCluster({ held: true });
  await Promise.all([
    annotate('AWSCluster', space.name, { [REFRESH]: 'true' }),
    annotate('AWSControlPlane', 'cp', { [REFRESH]: 'true' }),
    space.client.refreshNodes(`asg/${masters[2].name}`),
  ]);
  const rollouts = [
    `${space.name}:awscluster:${space.name}`,
    `${space.name}:awscontrolplane:cp`,
    `:asg:${masters[2].name}`,
  ].map((target) => space.rollout(`refresh:default:${target}`));
  const waiting = await eventually(async () => {
    const reasons = await Promise.all(rollouts.map(async (rollout) => (await rollout.status()).reason));
    expect(reasons.toSorted()).toEqual(['OtherRefresh', 'OtherRefresh', 'Refreshing']);
    return rollouts[reasons.indexOf('OtherRefresh')];
  });
  // A request that took the lock for each look would make the other one show Starting.
  const stepsSinceWait = async () => (await waiting.timeline()).join('\n').split('wait for another refresh').slice(1);
  await eventually(async () => expect((await stepsSinceWait()).length).toBeGreaterThan(1));
  expect((await stepsSinceWait()).join()).not.toContain('start the refresh');
  expect(counts(masters).sort()).toEqual([0, 0, 1]);
  await Promise.all(rollouts.map((rollout) => rollout.workflow.terminate()));
});

test.concurrent('an invalid annotation gives a warning and starts nothing', async () => {
  const { space, masters, pools, annotate } = await aCluster();
  await annotate(POOL, 'a', { [REFRESH]: 'true', [`${REFRESH}-min-healthy-percentage`]: '101' });
  await annotate('AWSControlPlane', 'cp', { [REFRESH]: 'please' });
  for (const [name, words] of [
    ['a', 'is not a percentage from 0 to 100'],
    ['cp', 'neither "true" nor "false"'],
  ])
    expect(await space.event(name, 'InvalidAnnotation')).toMatchObject({
      type: 'Warning',
      message: expect.stringContaining(words),
    });
  await annotate(POOL, 'b', { [REFRESH]: 'true' });
  await started(pools[1]);
  expect(counts([...masters, ...pools])).toEqual([0, 0, 0, 0, 1]);
});

test.concurrent('the cancel annotation stops the refresh and skips the rest; a leftover one is cleared', async () => {
  const { space, masters, annotate, annotations } = await aCluster({ held: true });
  await annotate('AWSControlPlane', 'cp', { [CANCEL]: 'true', [REFRESH]: 'true' });
  await started(masters[0]);
  expect(await annotations('AWSControlPlane', 'cp')).not.toHaveProperty([CANCEL]);

  await annotate('AWSControlPlane', 'cp', { 'alpha.aws.giantswarm.io/cancel-instance-refresh': 'true' });
  expect(await space.event('cp', 'InstanceRefreshCancelled')).toMatchObject({
    type: 'Warning',
    source: { component: 'aws-controlplane-node-rolling-controller' },
  });
  expect([counts(masters), masters[0].refreshes[0].status]).toEqual([[1, 0, 0], 'Cancelled']);
  expect(await annotations('AWSControlPlane', 'cp')).toEqual({});
});

test.concurrent(
  "a failure stops at that group, with AWS's reason, and a request in the cooldown is deferred",
  async () => {
    const { space, masters, annotate, annotations } = await aCluster({ held: true });
    await annotate('AWSControlPlane', 'cp', { [REFRESH]: 'true' });
    await started(masters[0]);
    masters[0].set('Failed', 'The launch template is <broken>.');
    expect((await space.event('cp', 'InstanceRefreshFailed')).message).toContain('The launch template is <broken>.');
    expect([counts(masters), await annotations('AWSControlPlane', 'cp')]).toEqual([[1, 0, 0], {}]);

    await annotate('AWSControlPlane', 'cp', { [REFRESH]: 'true' });
    expect((await space.event('cp', 'InstanceRefreshDeferred')).message).toContain('less than 30m ago');
    expect(counts(masters)).toEqual([1, 0, 0]);
  },
);

test.concurrent('no matching group is a failure, and so is a missing label', async () => {
  const { space, pools, annotate } = await aCluster({ masters: 0 });
  await annotate('AWSControlPlane', 'cp', { [REFRESH]: 'true' });
  const metadata = { labels: { 'giantswarm.io/machine-deployment': null }, annotations: { [REFRESH]: 'true' } };
  await space.patch('infrastructure.giantswarm.io/v1alpha3', POOL, 'a', { metadata });
  expect((await space.event('cp', 'InstanceRefreshFailed')).message).toContain('no Auto Scaling group is tagged');
  expect((await space.event('a', 'InstanceRefreshFailed')).message).toContain('has no label');
  expect(counts(pools)).toEqual([0, 0]);
});

test.concurrent('a request whose workflow was terminated is not run a second time', async () => {
  const { space, pools, annotate, annotations } = await aCluster({ held: true });
  await annotate(POOL, 'a', { [REFRESH]: 'true' });
  await started(pools[0]);
  await world.temporal.workflow.getHandle(`refresh:default:${space.name}:awsmachinedeployment:a`).terminate();
  expect((await space.event('a', 'InstanceRefreshFailed')).message).toContain('terminated or lost');
  await eventually(async () => expect(await annotations(POOL, 'a')).toEqual({}));
  expect(counts(pools)).toEqual([1, 0]);
});

test.concurrent("the Secret's role is assumed and renewed, and appears nowhere", async () => {
  const { aws } = world.sandbox;
  const provider = { credentialSecret: { name: 'credential', namespace: 'giantswarm' } };
  const { space, pools, annotate } = await aCluster({ held: true, provider });
  const role = 'arn:aws:iam::123456789012:role/marker-role';
  const secret = (arn) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'credential' },
    stringData: { 'aws.awsoperator.arn': arn },
  });
  await world.sandbox.apply('giantswarm', secret(role));
  aws.session = 2000;
  await annotate(POOL, 'a', { [REFRESH]: 'true' });
  await started(pools[0]);
  const keys = () =>
    aws.calls.filter(({ form }) => form.AutoScalingGroupName === pools[0].name).map((call) => call.accessKey);
  await eventually(() => expect(keys().at(-1)).not.toBe(keys()[0]));
  pools[0].set('Successful');
  await space.event('a', 'InstancesRefreshed');
  expect(keys().filter((key) => !key.startsWith('assumed-'))).toEqual([]);

  await world.sandbox.apply('giantswarm', secret(`${role}-denied`));
  aws.saboteurs.add(({ form }) =>
    form.RoleArn?.endsWith('denied')
      ? new Fault('AccessDenied', `Not authorized to assume ${form.RoleArn}`, 403)
      : undefined,
  );
  await annotate(POOL, 'b', { [REFRESH]: 'true' });
  expect((await space.event('b', 'InstanceRefreshFailed')).message).toContain('AccessDenied');
  const histories = await Promise.all(
    ['a', 'b'].map((name) => world.historyText(`refresh:default:${space.name}:awsmachinedeployment:${name}`)),
  );
  expect(JSON.stringify([histories, await space.events('b'), world.logs])).not.toContain('marker-role');
});
