import { expect, test } from '@jest/globals';
import { configMap, podTemplate, workload } from '../../../deploy/sandbox/objects.js';
import { UNDONE } from '../../../model/source/revisions.js';
import { App } from '../../support/app.js';
import { crd } from '../../support/giant-swarm.js';
import { eventually } from '../../support/process.js';
import { annotated, ManifestSet, object } from '../../support/sets.js';
import { world } from './world.js';

const PRUNE = { prune: true };
const KEEP = { 'helm.sh/resource-policy': 'keep' };
const CLAIM_SPEC = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };

const aSet = async () => new ManifestSet(await world.space());
const anchor = configMap('anchor', {});
const claim = (name, spec) => object('v1', 'PersistentVolumeClaim', name, { spec: { ...CLAIM_SPEC, ...spec } });
const secret = (name) => object('v1', 'Secret', name);

/** The claims never bind, so the pods are placed by hand. */
const bare = (pod) => ({ replicas: 1, container: { envFrom: [] }, pod: { nodeName: 'node-1', ...pod } });
const mounting = (claimName, pod) =>
  bare({ volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }], ...pod });
const pod = (name, options) => object('v1', 'Pod', name, { spec: podTemplate(name, options).spec });
const jobSpec = (claimName) => ({ template: podTemplate('job', mounting(claimName, { restartPolicy: 'Never' })) });
const statefulSet = (replicas, spec) =>
  workload('StatefulSet', 'db', {
    ...bare(),
    replicas,
    spec: { volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: CLAIM_SPEC }], ...spec },
  });

/** A claim or a namespace is still there after its deletion, so being there is not enough. */
async function isIntact(set, one) {
  const live = await set.live(one);
  return live !== undefined && live.metadata.deletionTimestamp === undefined;
}

/** Holds the dry run and the apply to the same results for the objects that have left, and returns those. */
async function prune(set, objects) {
  const planned = (await set.preview(objects, PRUNE)).slice(objects.length);
  const applied = await set.apply(objects, PRUNE);
  expect(applied.reason).toBe('Applied');
  expect(applied.objects.slice(objects.length)).toEqual(planned);
  return Object.fromEntries(planned.map(({ name, result, message }) => [name, message ?? result]));
}

async function deleteSet(set) {
  await set.space.client.delete(`apply/${set.name}`);
  return set.ended();
}

test.concurrent('a mounted claim stays, and is pruned by the apply that takes it out of the template', async () => {
  const set = await aSet();
  const proxy = workload('Deployment', 'proxy', mounting('certs'));
  await set.apply([claim('certs'), proxy], { wait: true });
  expect(await prune(set, [proxy])).toEqual({ certs: expect.stringContaining('needed by deployment/proxy.') });
  expect(await isIntact(set, claim('certs'))).toBe(true);

  expect(await prune(set, [workload('Deployment', 'proxy', bare())])).toEqual({ certs: 'pruned' });
  expect(await set.live(claim('certs'))).toBeUndefined();
});

test.concurrent('a claim stays for a pod that its new template does not replace', async () => {
  const set = await aSet();
  const db = (options) => workload('StatefulSet', 'db', { ...options, spec: { updateStrategy: { type: 'OnDelete' } } });
  await set.apply([claim('data'), db(mounting('data'))], { wait: true });
  expect(await prune(set, [db(bare())])).toEqual({ data: expect.stringContaining('statefulset/db') });
  expect(await isIntact(set, claim('data'))).toBe(true);
});

test.concurrent('a claim stays for a template that has no pod just now, in the set or not', async () => {
  const set = await aSet();
  const claims = ['idle', 'nightly', 'data-db-0', 'coming', 'data-db-copy'].map((name) => claim(name));
  await set.apply(claims);
  await set.space.apply(
    workload('Deployment', 'idle', { ...mounting('idle'), replicas: 0 }),
    object('batch/v1', 'CronJob', 'backup', {
      spec: { schedule: '@yearly', suspend: true, jobTemplate: { spec: jobSpec('nightly') } },
    }),
    statefulSet(0),
  );
  expect(await prune(set, [workload('Deployment', 'new', { ...mounting('coming'), replicas: 0 })])).toEqual({
    idle: expect.stringContaining('deployment/idle'),
    nightly: expect.stringContaining('cronjob/backup'),
    'data-db-0': expect.stringContaining('statefulset/db'),
    coming: expect.stringContaining('deployment/new'),
    'data-db-copy': 'pruned',
  });
  expect(await Promise.all(claims.map((one) => isIntact(set, one)))).toEqual([true, true, true, true, false]);
});

test.concurrent('a claim or a source goes when its only users are pruned with it, or have finished', async () => {
  const set = await aSet();
  const template = podTemplate('import', { config: 'web', pod: { restartPolicy: 'Never' } });
  const job = object('batch/v1', 'Job', 'import', { spec: { template } });
  const source = configMap('web', { v: '1' });
  const web = workload('Deployment', 'web', { ...mounting('data'), container: {} });
  await set.apply([anchor, claim('data'), source, web], { wait: true });
  await set.space.apply(job);
  await eventually(async () => expect((await set.live(job)).status.completionTime).toBeDefined());
  expect((await set.preview([anchor], PRUNE)).map(({ result }) => result)).toEqual([
    'unchanged',
    'pruned',
    'pruned',
    'pruned',
  ]);
  expect((await set.apply([anchor], PRUNE)).message).toBe('1 unchanged, 3 pruned.');
  expect([await set.live(claim('data')), await set.live(source)]).toEqual([undefined, undefined]);
});

test.concurrent('a claim stays while an operator restarts the pod that mounts it', async () => {
  const set = await aSet();
  const broker = object('example.com/v1', 'Broker', 'queue');
  await new ManifestSet(set.space, `${set.name}-operator`).apply([crd('example.com', 'Broker'), broker]);
  await set.apply([claim('data')]);
  const ownerReferences = [
    { apiVersion: broker.apiVersion, kind: 'Broker', name: 'queue', uid: await set.uid(broker) },
  ];
  const metadata = { name: 'queue-0', ownerReferences, finalizers: ['example.com/hold'] };
  await set.space.apply({ ...pod('queue-0', { ...mounting('data'), preStop: 25 }), metadata });
  await eventually(async () => expect((await set.live({ ...pod(), metadata })).status.phase).toBe('Running'));
  await set.space.delete('v1', 'Pod', 'queue-0');
  expect((await set.preview([anchor], PRUNE)).at(-1)).toMatchObject({
    result: 'skipped',
    message: expect.stringContaining('needed by broker/queue.'),
  });
});

test.concurrent('a claim that is mounted after the plan stays', async () => {
  const set = await aSet();
  await set.apply([claim('data')]);
  await set.start([workload('Deployment', 'web', { replicas: 1 })], PRUNE);
  await set.rollout.reaches('AwaitingReady');
  await set.space.apply(pod('rescue', mounting('data')), configMap('web', { v: '1' }));
  expect((await set.ended()).objects.at(-1)).toMatchObject({
    result: 'skipped',
    message: expect.stringContaining('pod/rescue'),
  });
  expect(await isIntact(set, claim('data'))).toBe(true);
});

test.concurrent('delete spares a claim that another pod mounts, and a second delete finishes', async () => {
  const set = await aSet();
  await set.apply([claim('data'), workload('Deployment', 'web', mounting('data'))], { wait: true });
  await set.space.apply(pod('rescue', mounting('data')));
  expect((await deleteSet(set)).objects).toMatchObject([
    { name: 'web', result: 'pruned' },
    { name: 'data', result: 'skipped', message: expect.stringContaining('needed by pod/rescue.') },
  ]);
  expect(await isIntact(set, claim('data'))).toBe(true);

  await set.space.delete('v1', 'Pod', 'rescue');
  expect((await deleteSet(set)).results).toEqual({ 'PersistentVolumeClaim/data': 'pruned' });
  await expect(deleteSet(set)).rejects.toThrow('keeps no set');
});

test.concurrent("what another deploy tool's annotation marks to keep stays", async () => {
  const set = await aSet();
  const marks = [
    KEEP,
    { 'argocd.argoproj.io/sync-options': 'Validate=false, Prune=false' },
    { 'argocd.argoproj.io/sync-options': 'Delete=confirm' },
    { 'kapp.k14s.io/delete-strategy': 'orphan' },
    { 'cli-utils.sigs.k8s.io/on-remove': 'keep' },
    { 'client.lifecycle.config.k8s.io/deletion': 'detach' },
  ];
  const kept = marks.map((mark, index) => annotated(claim(`kept-${index}`), mark));
  await set.apply([...kept, annotated(claim('plain'), { 'argocd.argoproj.io/sync-options': 'PruneLast=true' })]);
  expect(Object.values(await prune(set, [anchor]))).toEqual([
    ...marks.map((mark) => expect.stringContaining(Object.keys(mark)[0])),
    'pruned',
  ]);
  for (const one of kept) expect(await isIntact(set, one)).toBe(true);
});

test.concurrent('a source or an account stays if a pod could not start without it', async () => {
  const set = await aSet();
  const envFrom = [
    { configMapRef: { name: 'config' } },
    { secretRef: { name: 'keys' } },
    { configMapRef: { name: 'extras', optional: true } },
  ];
  const web = workload('Deployment', 'web', {
    replicas: 0,
    container: { envFrom },
    pod: { serviceAccountName: 'runner', imagePullSecrets: [{ name: 'registry' }] },
  });
  const needed = [
    configMap('config', {}),
    secret('keys'),
    secret('registry'),
    object('v1', 'ServiceAccount', 'runner'),
  ];
  await set.apply([...needed, configMap('extras', {}), secret('config-2'), web]);
  const why = expect.stringContaining('needed by deployment/web.');
  expect(await prune(set, [web])).toEqual({
    config: why,
    keys: why,
    registry: why,
    runner: why,
    extras: 'pruned',
    'config-2': 'pruned',
  });
  for (const one of needed) expect(await isIntact(set, one)).toBe(true);
});

test.concurrent("a source that gets a new name is pruned, although a Deployment's history names it", async () => {
  const set = await aSet();
  const release = (config) => [configMap(config, { v: '1' }), workload('Deployment', 'web', { replicas: 1, config })];
  await set.apply(release('config-1'), { wait: true });
  expect(await prune(set, release('config-2'))).toEqual({ 'config-1': 'pruned' });
});

test.concurrent('a volume stays with the claim that it is bound to', async () => {
  const set = await aSet();
  const volume = object('v1', 'PersistentVolume', set.name, {
    spec: {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      hostPath: { path: '/data' },
      storageClassName: set.name,
    },
  });
  await set.apply([volume, annotated(claim('data', { storageClassName: set.name }), KEEP)]);
  await eventually(async () => expect((await set.live(volume)).status.phase).toBe('Bound'));
  expect((await prune(set, [anchor]))[set.name]).toContain(`persistentvolumeclaim/data in ${set.name}`);
  expect(await isIntact(set, volume)).toBe(true);
});

test.concurrent('a StatefulSet stays if it would take a kept claim along', async () => {
  const set = await aSet();
  const db = statefulSet(1, { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } });
  const mark = (annotations) =>
    set.space.patch('v1', 'PersistentVolumeClaim', 'data-db-0', { metadata: { annotations } });
  await set.apply([db], { wait: true });
  await eventually(async () => expect((await mark(KEEP)).metadata.ownerReferences).toMatchObject([{ name: 'db' }]));
  expect(await prune(set, [anchor])).toEqual({ db: expect.stringContaining('persistentvolumeclaim/data-db-0') });
  await mark(null);
  expect(await prune(set, [anchor])).toEqual({ db: 'pruned' });
});

test.concurrent('a namespace stays while it holds anything that does not go with the set', async () => {
  const set = await aSet();
  const namespace = object('v1', 'Namespace', set.name);
  const service = object('v1', 'Service', 'web', { spec: { selector: { app: 'web' }, ports: [{ port: 80 }] } });
  const own = [configMap('web', { v: '1' }), workload('Deployment', 'web', { replicas: 1 }), service];
  await set.apply([namespace, ...own], { wait: true });
  await set.space.recorded('web');
  const planned = async () => (await set.space.client.previewDelete(`apply/${set.name}`)).at(-1);
  expect(await planned()).toMatchObject({ kind: 'Namespace', result: 'pruned' });

  await set.space.apply(claim('theirs'));
  const spared = { result: 'skipped', message: expect.stringContaining('persistentvolumeclaim/theirs') };
  expect([await planned(), (await deleteSet(set)).objects.at(-1)]).toMatchObject([spared, spared]);
  expect([await isIntact(set, namespace), await isIntact(set, claim('theirs'))]).toEqual([true, true]);

  await set.space.delete('v1', 'PersistentVolumeClaim', 'theirs');
  expect((await deleteSet(set)).results).toEqual({ [`Namespace/${set.name}`]: 'pruned' });
});

test.concurrent("a CRD stays while somebody else's object is of its kind", async () => {
  const [set, elsewhere] = [await aSet(), await world.space()];
  const definition = crd('example.com', 'Ledger');
  const ledger = (name) => object('example.com/v1', 'Ledger', name);
  await set.apply([definition, ledger('ours')]);
  await elsewhere.apply(ledger('theirs'));
  expect(await prune(set, [anchor])).toEqual({
    ours: 'pruned',
    'ledgers.example.com': expect.stringContaining(`ledger/theirs in ${elsewhere.name}`),
  });
  await elsewhere.delete('example.com/v1', 'Ledger', 'theirs');
  expect(await prune(set, [anchor])).toEqual({ 'ledgers.example.com': 'pruned' });
});

test.concurrent('a mounted claim is not replaced, whatever its annotation says', async () => {
  const set = await aSet();
  const data = (storageClassName) =>
    annotated(claim('data', { storageClassName }), { 'autoapply.io/force': 'enabled' });
  await set.apply([data('a'), pod('reader', mounting('data'))]);
  expect(await set.preview([data('b')])).toMatchObject([
    { result: 'failed', message: expect.stringContaining('pod/reader') },
  ]);
  expect([(await set.apply([data('b')])).reason, await isIntact(set, data())]).toEqual(['ApplyFailed', true]);
});

test.concurrent('nothing is pruned while pods still run the config from before the apply', async () => {
  const set = await aSet();
  const service = (name) => object('v1', 'Service', name, { spec: { ports: [{ port: 80 }] } });
  const web = new App(set.space, 'Deployment', 'web', { replicas: 2 });
  const release = (v) => [configMap('web', { v }), service(`db-${v}`), workload('Deployment', 'web', { replicas: 2 })];
  await set.apply(release('1'), { wait: true });
  await set.space.recorded('web');
  const pause = (paused) => set.space.patch('apps/v1', 'Deployment', 'web', { spec: { paused } });
  await pause(true);
  expect(await set.apply(release('2'), { ...PRUNE, timeout: 5000 })).toMatchObject({
    reason: 'NotReady',
    message: expect.stringMatching(/configmap\/web .*deployment\/web.*Nothing was pruned/),
  });
  expect(await isIntact(set, service('db-1'))).toBe(true);

  await set.start(release('2'), PRUNE);
  await pause(false);
  expect((await set.ended()).results['Service/db-1']).toBe('pruned');
  expect(web.values()).toEqual(['2', '2']);
});

test.concurrent('a restart that halts ends the apply unpruned, unless its source is not waited for', async () => {
  const set = await aSet();
  await set.space.deploy('web', { replicas: 2 });
  await set.apply([configMap('web', { v: '1' }), secret('old')]);
  const crashing = [configMap('web', { v: 'crash' })];
  expect(await set.apply(crashing, PRUNE)).toMatchObject({
    reason: 'NotReady',
    message: expect.stringContaining('Halted (CrashLoop)'),
  });
  expect(await isIntact(set, secret('old'))).toBe(true);
  expect((await set.apply(crashing, { ...PRUNE, skipWait: ['configmap'] })).results['Secret/old']).toBe('pruned');
});

test.concurrent('nothing is pruned after the new config has been undone', async () => {
  const set = await aSet();
  const release = (v) => [configMap('web', { v }), workload('Deployment', 'web', { replicas: 1, config: 'gate' })];
  await set.apply([...release('1'), secret('old')]);
  await set.start(release('2'), PRUNE);
  await set.rollout.reaches('AwaitingReady');
  await set.space.patch('v1', 'ConfigMap', 'web', { metadata: { annotations: { [UNDONE]: '2' } }, data: { v: '1' } });
  await set.space.apply(configMap('gate', { v: '1' }));
  expect(await set.ended()).toMatchObject({ reason: 'NotReady', message: expect.stringContaining('undone') });
  expect(await isIntact(set, secret('old'))).toBe(true);
});

// Not beside the others, since it takes a right away from the worker.
test('what nobody may look into stays, and the result names the right', async () => {
  const set = await aSet();
  const namespace = object('v1', 'Namespace', set.name);
  await set.apply([namespace]);
  const role = ['rbac.authorization.k8s.io/v1', 'ClusterRole', 'rollkeeper-applier'];
  const { rules } = await set.space.get(...role);
  const blind = rules.filter(({ verbs }) => !verbs.includes('list'));
  const planned = () => set.space.client.previewDelete(`apply/${set.name}`);
  const spared = [{ result: 'skipped', message: expect.stringContaining('cannot list resource') }];
  await set.space.patch(...role, { rules: blind });
  try {
    await eventually(async () => expect(await planned()).toMatchObject(spared));
    expect([(await deleteSet(set)).objects, await isIntact(set, namespace)]).toMatchObject([spared, true]);
  } finally {
    await set.space.patch(...role, { rules });
  }
  await eventually(async () => expect(await planned()).toMatchObject([{ result: 'pruned' }]));
});
