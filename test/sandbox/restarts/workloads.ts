import { expect, test } from '@jest/globals';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { eventually, sleep } from '../../support/process.js';
import { world } from './world.js';

const it = test.concurrent;

const STAMP = 'autoapply.io/config-digest';
const deploy = async (options, metadata) => (await world.space(metadata)).deploy('web', options);
const annotations = { 'autoapply.io/strategy': 'rollout' };
const stampOf = async (app) => (await app.live()).spec.template.metadata.annotations?.[STAMP];

it('the rollout strategy restarts one replica by a stamp under our own field manager', async () => {
  const app = await deploy({ annotations, replicas: 1, readyAfter: '1s' });
  await app.edit('2');
  await app.runs('2');
  expect([app.lowest, app.removed.length]).toEqual([1, 1]);
  const { fieldsV1 } = (await app.live()).metadata.managedFields.find(({ manager }) => manager === 'rollkeeper');
  expect(fieldsV1).toEqual({
    'f:spec': { 'f:template': { 'f:metadata': { 'f:annotations': { [`f:${STAMP}`]: {} } } } },
  });
});

it.each(['auto', 'rollout'])(
  'under %s, undoing a bad edit keeps the one healthy replica, and a fix replaces it',
  async (strategy) => {
    const app = await deploy({ replicas: 1, annotations: { 'autoapply.io/strategy': strategy } });
    const original = app.uids;
    await app.edit('crash');
    await app.reaches('CrashLoop');
    await app.edit('1');
    await app.runs('1');
    expect([app.uids, await stampOf(app)]).toEqual([original, undefined]);

    await app.edit('crash');
    await app.reaches('CrashLoop');
    await app.edit('2');
    await app.runs('2');
    expect(app.lowest).toBe(1);
  },
);

it.each([
  ['asks for evict', { annotations: { 'autoapply.io/strategy': 'evict' } }],
  ['is of the Recreate kind', { spec: { strategy: { type: 'Recreate' } } }],
])('a one-replica Deployment that %s is evicted', async (_, options) => {
  const app = await deploy({ replicas: 1, ...options });
  await app.edit('2');
  await app.runs('2');
  expect([app.lowest, await stampOf(app)]).toEqual([0, undefined]);
});

it.each(['Deployment', 'StatefulSet', 'DaemonSet'])(
  'the rollout strategy follows a %s through a bad config to its end',
  async (kind) => {
    const app = await deploy({ kind, annotations: { 'autoapply.io/strategy': 'rollout' } });
    await app.edit('crash');
    await app.reaches('CrashLoop');
    await app.edit('2');
    await app.runs('2');
    expect([app.lowest, await stampOf(app)]).toEqual([3, expect.any(String)]);
  },
);

it('a reverted stamp is reported and not fought', async () => {
  const app = await deploy({ replicas: 1, annotations });
  await app.edit('broken');
  await eventually(() => expect(app.pods).toHaveLength(2));
  await app.space.patch('apps/v1', 'Deployment', 'web', {
    spec: { template: { metadata: { annotations: { [STAMP]: null } } } },
  });
  expect((await app.reaches('Reverted')).message).toContain('as kubectl rollout undo or a GitOps tool does');
  await world.caughtUp();
  expect(await stampOf(app)).toBeUndefined();
});

it('a native rollout finishes, and its pods are not restarted again', async () => {
  const app = await deploy({ readyAfter: '2s', annotations: { 'autoapply.io/debounce': '1h' } });
  await app.edit('2');
  await app.space.recorded('web', 1);
  // minReadySeconds holds the native rollout at its first pods.
  await app.apply({ container: { image: 'app:2' }, spec: { minReadySeconds: 500 }, annotations: {} });
  await app.reaches('AwaitingReplacements');
  await app.apply({ spec: {} });
  await app.runs('2');
  expect([app.seen.size, app.lowest]).toEqual([8, 3]);
});

it.each(['Deployment', 'StatefulSet'])(
  "a %s's native rollout that is stuck on a bad config does not block the fix",
  async (kind) => {
    const app = await deploy({ kind, annotations: { 'autoapply.io/debounce': '1h' } });
    await app.edit('broken');
    await app.apply({ container: { image: 'app:2' }, annotations: { 'autoapply.io/debounce': '2s' } });
    await app.reaches('AwaitingReplacements');
    await app.edit('2');
    await app.runs('2');
    expect(app.lowest).toBe(3);
  },
);

it('a paused Deployment is held until it is resumed', async () => {
  const app = await deploy();
  await app.apply({ spec: { paused: true } });
  await app.edit('2');
  await app.reaches('WorkloadPaused');
  expect(app.removed).toEqual([]);
  await app.apply({ spec: {} });
  await app.runs('2');
});

it.each(['StatefulSet', 'DaemonSet'])(
  'an OnDelete %s is held while eviction would ship a new template',
  async (kind) => {
    const app = await deploy({ kind, spec: { updateStrategy: { type: 'OnDelete' } } });
    await app.apply({ container: { image: 'app:2' } });
    await app.edit('2');
    await app.reaches('PendingTemplate');
    expect(app.removed).toEqual([]);
    await app.apply({ container: {} });
    await app.runs('2');
  },
);

it.each([
  ['1', [1, 1, 1, 1]],
  ['75%', [3, 1]],
])('max-unavailable %s goes %j', async (limit, batches) => {
  const app = await deploy({ readyAfter: '1500ms', annotations: { 'autoapply.io/max-unavailable': limit } });
  await app.edit('2');
  await app.runs('2');
  expect(app.batches).toEqual(batches);
});

it('a mistyped value is warned of at once, and holds the workload until it is corrected', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/max-unavailable': 'all' } });
  expect(await app.space.event('web', 'InvalidAnnotation')).toMatchObject({
    type: 'Warning',
    message: expect.stringContaining('max-unavailable'),
  });
  await app.edit('2');
  await app.reaches('InvalidAnnotation');
  expect(app.removed).toEqual([]);
  await app.apply({ annotations: {} });
  await app.runs('2');
});

const R = 'reloader.stakater.com';

it.each([
  ['ignore on the workload', { workload: { 'autoapply.io/ignore': 'true' } }],
  ['ignore on the source', { source: { 'autoapply.io/ignore': 'true' } }],
  ['a mistyped ignore on the source', { source: { 'autoapply.io/ignore': 'yes' } }],
  ['ignore on the namespace', { namespace: { 'autoapply.io/ignore': 'true' } }],
  ['ignore-sources', { workload: { 'autoapply.io/ignore-sources': 'cm/web' } }],
  ["Reloader's auto: false on the template", { template: { [`${R}/auto`]: 'false' } }],
  ["Reloader's exclude list", { workload: { [`configmaps.exclude.${R}/reload`]: 'web' } }],
  ["Reloader's search with no match", { workload: { [`${R}/search`]: 'true' } }],
])('%s keeps pods from a restart, and explain says so', async (_, { workload, template, source, namespace }) => {
  const app = await deploy(
    { replicas: 2, annotations: workload, podAnnotations: template },
    { annotations: namespace },
  );
  await app.space.apply(configMap('web', { v: '2' }, { annotations: source }));
  await app.space.recorded('web', 1);
  await world.caughtUp();
  expect(app.removed).toEqual([]);
  expect(await app.space.client.explain(app.target)).toMatchObject({
    reason: 'Excluded',
    pods: [{ state: 'spared' }, { state: 'spared' }],
  });
});

it.each([
  ['extra-sources', { 'autoapply.io/extra-sources': 'configmap/flags' }],
  ["Reloader's named list", { [`configmap.${R}/reload`]: 'other, fla.*' }],
  [
    "Wave's extra-configmaps",
    { 'wave.pusher.com/update-on-config-change': 'true', 'wave.pusher.com/extra-configmaps': 'flags' },
  ],
])('%s watches a source that no pod refers to', async (_, annotations) => {
  const space = await world.space();
  await space.apply(configMap('flags', { on: 'no' }));
  const app = await space.deploy('web', { replicas: 2, annotations });
  await space.recorded('flags');
  await space.apply(configMap('flags', { on: 'yes' }));
  await app.reaches('Restarted');
  expect(app.removed).toHaveLength(2);
});

it('a flapping config is damped after four rollouts, named, and let through by resume', async () => {
  const app = await deploy({ replicas: 2 });
  const shuffle = (round) => (round % 2 ? 'a\nb' : 'b\na');
  for (const round of [1, 2, 3, 4]) await app.edit(shuffle(round)).then(() => app.runs(shuffle(round)));
  await app.edit(shuffle(5));
  expect((await app.reaches('Flapping')).message).toMatch(
    /configmap\/web \(v\).*order of their lines.*unchanged for 6m/,
  );
  expect(await app.space.event('web', 'RolloutHeld')).toMatchObject({
    type: 'Warning',
    message: expect.stringContaining('order of their lines'),
  });
  expect(app.removed).toHaveLength(8);

  await app.apply({ annotations: { 'autoapply.io/health-timeout': '1s' } });
  await world.sandbox.kubelet.setHealth(app.pods[0], 'unready');
  await eventually(() => expect(app.values()).toEqual([shuffle(5), shuffle(4)]));
  await sleep(1000);
  // A resume lifts the damping only while the record shows it, which it does not during the repair.
  await eventually(async () => expect((await app.record()).status.reason).toBe('Flapping'));
  await app.reaches('Flapping');
  await app.signal('resume');
  await app.runs(shuffle(5));
});

it("the sandbox runs a cluster's usual controllers, on nodes with the usual labels", async () => {
  const space = await world.space();
  const nodeSelector = { 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': 'amd64' };
  const spec = { nodeSelector, restartPolicy: 'Never', containers: [{ name: 'job', image: 'job:1' }] };
  const metadata = { name: 'once' };
  await space.apply({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata,
    spec: { ttlSecondsAfterFinished: 0, template: { spec } },
  });
  await eventually(async () => expect(await space.get('batch/v1', 'Job', 'once')).toBeUndefined());
});
