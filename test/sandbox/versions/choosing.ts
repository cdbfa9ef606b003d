import { expect, test } from '@jest/globals';
import { configMap, podTemplate } from '../../../deploy/sandbox/objects.js';
import { eventually } from '../../support/process.js';
import { deploy, isGood, QUICK, readersOf, revisionsOf, serves, VERSIONED, world } from './world.js';

const it = test.concurrent;

it('a good edit at the default settings replaces each pod once, and new pods then get it', async () => {
  const app = await (await world.space(VERSIONED)).deploy('web', { replicas: 6 });
  expect(revisionsOf(app)).toEqual(Array(6).fill('configmap/web=1'));
  await app.edit('2');
  await app.runs('2');
  expect([app.batches, app.lowest, app.seen.size, (await app.live()).metadata.generation]).toEqual([[4, 2], 3, 12, 1]);
  await app.apply({ replicas: 8 });
  await serves(app, [...'22222222']);
  expect([revisionsOf(app), app.seen.size]).toEqual([Array(8).fill('configmap/web=2'), 14]);
});

it.each([
  ['StatefulSet', 'auto', 'true'],
  ['DaemonSet', 'auto', 'true'],
  ['ReplicaSet', 'auto', 'true'],
  ['Deployment', 'surge', 'true'],
  ['Deployment', 'auto', 'false'],
  ['Deployment', 'rollout', 'false'],
])('a %s under %s, with the canary %s, replaces each pod once for each edit', async (kind, strategy, canary) => {
  const metadata = { ...VERSIONED, annotations: { 'autoapply.io/canary': canary } };
  const app = await deploy({ kind, annotations: { 'autoapply.io/strategy': strategy } }, metadata);
  for (const value of '23') {
    await app.edit(value);
    await app.runs(value);
  }
  expect(app.seen.size).toBe(12);
});

it('yolo gives every replacement the candidate', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/debounce': '1h' } });
  await app.edit('2');
  await app.reaches('Debouncing');
  await app.signal('yolo');
  await app.runs('2');
  expect(app.seen.size).toBe(8);
});

it('a workload gets the edit once it has passed for that workload, and not for another', async () => {
  const space = await world.space(VERSIONED);
  const [fast, slow] = await space.deployAll([
    { name: 'a', annotations: QUICK },
    { name: 'b', annotations: { 'autoapply.io/debounce': '1h' } },
  ]);
  await isGood(space, 'shared');
  await fast.edit('2');
  await fast.runs('2');
  await Promise.all([fast, slow].map((app) => app.apply({ replicas: 3 })));
  await Promise.all([serves(fast, [...'222']), serves(slow, [...'111'])]);
});

it('a new template gets the content that came with it, and the old one keeps its own', async () => {
  const app = await deploy({ readyAfter: '1s', spec: { strategy: { rollingUpdate: { maxUnavailable: 0 } } } });
  const [first] = app.pods;
  await app.edit('broken');
  await app.apply({ container: { image: 'app:2' } });
  await eventually(() => expect(app.values()).toEqual([...'1111', 'broken']));
  await app.space.delete('v1', 'Pod', first.name);
  await eventually(() => {
    expect(app.uids).not.toContain(first.uid);
    expect([app.values(), app.serving.length]).toEqual([[...'1111', 'broken'], 4]);
  });

  await app.edit('2');
  await app.runs('2');
  expect(readersOf(app, 'broken')).toBe(1);
});

it('a workload that was scaled to 0 comes back on what had passed, and then tries the edit', async () => {
  const app = await deploy({ replicas: 2 });
  await app.apply({ replicas: 0 });
  await app.settled();
  await app.edit('crash');
  await app.space.recorded('web', 1);
  await app.apply({ replicas: 2 });
  await app.space.change('web').reaches('RolledBack');
  await serves(app, [...'11']);
  expect(readersOf(app, 'crash')).toBe(1);
});

it('every kind of reference is pointed at the snapshot, but for those whose edits restart nothing', async () => {
  const space = await world.space(VERSIONED);
  const ignored = { annotations: { 'autoapply.io/ignore': 'true' } };
  await space.apply(configMap('reloaded', { v: '1' }), configMap('ignored', { v: '1' }, ignored), {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'web' },
    stringData: { v: 'secret' },
  });
  const volumes = [
    { name: 'plain', configMap: { name: 'web' } },
    { name: 'projected', projected: { sources: [{ secret: { name: 'web' } }, { configMap: { name: 'web' } }] } },
    { name: 'reloaded', configMap: { name: 'reloaded' } },
    { name: 'ignored', configMap: { name: 'ignored' } },
    { name: 'absent', configMap: { name: 'absent', optional: true } },
  ];
  const mount = (name) => ({ name, mountPath: `/${name}` });
  const initContainers = [
    { name: 'init', image: 'app:1', env: [{ name: 'V', valueFrom: { configMapKeyRef: { name: 'web', key: 'v' } } }] },
    {
      name: 'reloader',
      image: 'jimmidyson/configmap-reload:v0.9.0',
      restartPolicy: 'Always',
      volumeMounts: [mount('reloaded')],
    },
  ];
  const volumeMounts = ['plain', 'projected', 'reloaded', 'ignored', 'absent'].map(mount);
  const app = await space.deploy('web', { replicas: 1, pod: { volumes, initContainers }, container: { volumeMounts } });

  // On cores that other tests keep busy, the review of a first pod can run out of time, which lets it through.
  const { ownerReferences, labels } = app.pods[0].raw.metadata;
  const body = {
    metadata: { generateName: 'web-', ownerReferences, labels },
    spec: (await app.live()).spec.template.spec,
  };
  const { spec } = await eventually(async () => {
    const pod = await space.request('POST', 'v1', 'Pod', undefined, { query: { dryRun: 'All' }, body });
    expect(pod.spec.volumes[0].configMap.name).toMatch(/^rollkeeper-snapshot-web-/);
    return pod;
  });
  const snapshot = spec.volumes[0].configMap.name;
  expect([
    spec.containers[0].envFrom[0].configMapRef.name,
    spec.initContainers[0].env[0].valueFrom.configMapKeyRef.name,
    spec.volumes[1].projected.sources.map(({ secret, configMap }) => (secret ?? configMap).name),
    spec.volumes.slice(2, 5).map((volume) => volume.configMap.name),
    spec.volumes[5].projected.sources[1].configMap.name,
  ]).toEqual([snapshot, snapshot, ['web', snapshot], ['reloaded', 'ignored', 'absent'], 'kube-root-ca.crt']);
  expect((await app.live()).spec.template.spec.volumes[0].configMap.name).toBe('web');
});

it('a Job and a bare pod read the source itself', async () => {
  const { space } = await deploy();
  const template = podTemplate('job', { config: 'web', pod: { restartPolicy: 'Never' } });
  await space.apply(
    { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'job' }, spec: { template } },
    {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'bare', labels: { app: 'job' } },
      spec: podTemplate('web').spec,
    },
  );
  await eventually(async () => {
    const pods = (await space.get('v1', 'Pod')).items.filter(({ metadata }) => metadata.labels.app === 'job');
    expect(pods.map(({ spec }) => spec.containers[0].envFrom[0].configMapRef.name)).toEqual(['web', 'web']);
  });
});

it('a pod that claims the owner of another namespace gets its own content, and a dry run makes nothing', async () => {
  const [app, other] = await Promise.all([deploy({ data: { v: 'ours' } }), deploy({ data: { v: 'theirs' } })]);
  const { ownerReferences, labels } = app.pods[0].raw.metadata;
  const dryRun = (space, metadata, config) =>
    space.request('POST', 'v1', 'Pod', undefined, {
      query: { dryRun: 'All' },
      body: { metadata: { generateName: 'web-', ...metadata }, spec: podTemplate('web', { config }).spec },
    });
  const nameIn = ({ spec }) => spec.containers[0].envFrom[0].configMapRef.name;
  const stranger = await dryRun(other.space, { ownerReferences, labels }, 'web');
  expect((await other.space.get('v1', 'ConfigMap', nameIn(stranger))).data).toEqual({ v: 'theirs' });

  await app.space.apply(configMap('unread', { v: '1' }));
  expect(nameIn(await dryRun(app.space, { ownerReferences, labels }, 'unread'))).toBe('unread');
  expect(JSON.stringify(await app.space.get('v1', 'ConfigMap'))).not.toContain('snapshot-unread');
});

it('once the deletion of an optional source has passed, new pods go without it', async () => {
  const app = await deploy({
    replicas: 2,
    container: { envFrom: [{ configMapRef: { name: 'web', optional: true } }] },
  });
  await app.space.delete('v1', 'ConfigMap', 'web');
  await app.runs(undefined);
  await eventually(async () => expect((await app.space.history('web')).spec.versions.bindings).toEqual([]));
  await app.apply({ replicas: 3 });
  await app.settled();
  expect([revisionsOf(app), app.seen.size]).toEqual([Array(3).fill(undefined), 5]);
});
