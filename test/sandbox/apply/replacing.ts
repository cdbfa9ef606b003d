import { expect, test } from '@jest/globals';
import { configMap, podTemplate, workload } from '../../../deploy/sandbox/objects.js';
import { CONFIG_MAPS } from '../../../kube/resources.js';
import { crd } from '../../support/giant-swarm.js';
import { eventually } from '../../support/process.js';
import { annotated, ManifestSet, object, refuse } from '../../support/sets.js';
import { world } from './world.js';

const RBAC = 'rbac.authorization.k8s.io';
const FORCE = { force: true };
const bare = { container: { envFrom: [] } };

const frozen = (v, metadata) => ({ ...configMap('frozen', { v }, metadata), immutable: true });
const deployment = (app, spec) => ({
  ...workload('Deployment', app, { ...bare, replicas: 2, spec }),
  metadata: { name: 'web' },
});
const job = (image) =>
  object('batch/v1', 'Job', 'migrate', {
    spec: { template: podTemplate('migrate', { container: { envFrom: [], image }, pod: { restartPolicy: 'Never' } }) },
  });
const service = (clusterIP) =>
  object('v1', 'Service', 'web', { spec: { type: 'NodePort', clusterIP, ports: [{ port: 80, nodePort: 30_080 }] } });
const binding = (name) =>
  object(`${RBAC}/v1`, 'RoleBinding', 'team', {
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name },
    subjects: [{ kind: 'User', name: 'dev' }],
  });
const claimSpec = (storage, more) => ({
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage } },
  ...more,
});
const claim = (storageClassName) =>
  object('v1', 'PersistentVolumeClaim', 'data', { spec: claimSpec('1Gi', { storageClassName }) });

async function aSet(...objects) {
  const set = new ManifestSet(await world.space());
  expect(await set.apply(objects, { wait: true })).toMatchObject({ reason: 'Applied' });
  return set;
}

test.concurrent.each([
  ['Deployment', deployment('old'), deployment('new'), 'spec.selector', 'Downtime'],
  ['Job', job('app:1'), job('app:2'), 'spec.template', 'runs again'],
  ['Service', service('10.96.9.1'), service('10.96.9.2'), 'spec.clusterIPs[0]', 'new address'],
  ['RoleBinding', binding('view'), binding('edit'), 'roleRef', 'absent for a moment'],
  ['ConfigMap', frozen('1'), frozen('2'), 'data', 'absent for a moment'],
])('a %s is replaced, but only on request', async (_, before, after, field, consequence) => {
  const set = await aSet(before);
  const uid = await set.uid(before);
  const refused = await set.apply([after]);
  expect(refused).toMatchObject({ reason: 'ApplyFailed', objects: [{ result: 'failed', fields: [field] }] });
  expect(refused.message).toMatch(new RegExp(`${field.split('[')[0]}.*add --force`));
  const planned = await set.preview([after], FORCE);
  expect(planned).toMatchObject([
    { result: 'replaced', fields: [field], message: expect.stringContaining(consequence) },
  ]);
  expect(await set.uid(before)).toBe(uid);

  expect(await set.apply([after], { ...FORCE, wait: true })).toMatchObject({ reason: 'Applied', objects: planned });
  expect(await set.live(after)).toMatchObject(
    JSON.parse(JSON.stringify(after).replace(/,"(annotations":\{\}|envFrom":\[\])/g, '')),
  );
  expect([(await set.uid(after)) === uid, await set.staged()]).toEqual([false, []]);
});

test.concurrent('a StatefulSet is re-created around pods that fit, and keeps its claims when they do not', async () => {
  const db = (storage, serviceName) =>
    workload('StatefulSet', 'db', {
      ...bare,
      replicas: 2,
      // The claims never bind, so the pods are placed by hand.
      pod: { nodeName: 'node-1' },
      spec: {
        serviceName,
        persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
        volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claimSpec(storage) }],
      },
    });
  const set = await aSet(db('1Gi', 'a'));
  const uids = async (kind) =>
    (await set.space.get('v1', kind)).items
      .filter((one) => !one.metadata.deletionTimestamp)
      .map((one) => one.metadata.uid);
  const [pods, claims] = [await uids('Pod'), await uids('PersistentVolumeClaim')];
  expect((await set.apply([db('2Gi', 'a')], { ...FORCE, wait: true })).objects[0].message).toContain(
    'pods keep running',
  );
  expect(await uids('Pod')).toEqual(pods);

  expect(await set.apply([db('2Gi', 'b')], { ...FORCE, wait: true })).toMatchObject({ reason: 'Applied' });
  expect((await uids('Pod')).filter((uid) => !pods.includes(uid))).toHaveLength(2);
  expect([claims.length, await uids('PersistentVolumeClaim')]).toEqual([2, claims]);
});

test.concurrent.each([
  [
    'disabled on the live object',
    annotated(frozen('1'), { 'autoapply.io/force': 'disabled' }),
    [frozen('2')],
    'force annotation',
  ],
  [
    'disabled on the new object',
    frozen('1'),
    [annotated(frozen('2'), { 'kustomize.toolkit.fluxcd.io/force': 'Disabled' })],
    'force annotation',
  ],
  [
    'a typo beside the immutable field',
    deployment('old'),
    [deployment('new', { replicas: -1 })],
    'greater than or equal to 0',
  ],
  [
    'a replacement that is invalid by itself',
    service(undefined),
    [object('v1', 'Service', 'web', { spec: { clusterIP: '10.0.0.1', ports: [{ port: 80 }] } })],
    'could not be created',
  ],
  ['another invalid object in the set', frozen('1'), [frozen('2'), deployment('web', { replicaz: 1 })], 'replicaz'],
  ['a claim under the flag alone', claim('a'), [claim('b')], '--force is not enough'],
  [
    'a value that quotes a known cause',
    deployment('old'),
    [deployment('old', { strategy: { type: 'x: field is immutable' } })],
    'Unsupported value',
  ],
])('nothing is deleted for %s', async (_, before, after, words) => {
  if (before.kind === 'Service') delete before.spec.ports[0].nodePort;
  const set = await aSet(before);
  const uid = await set.uid(before);
  expect(await set.apply(after, FORCE)).toMatchObject({
    reason: 'ApplyFailed',
    message: expect.stringContaining(words),
  });
  expect(await set.uid(before)).toBe(uid);
});

test.concurrent('a CRD is never replaced, and a custom resource only by its own annotation', async () => {
  const spec = {
    type: 'object',
    properties: {
      size: { type: 'string', 'x-kubernetes-validations': [{ rule: 'self == oldSelf', message: 'size is immutable' }] },
    },
  };
  const definition = crd('example.com', 'Disk', { schema: { properties: { spec } } });
  const disk = (size, annotations) => object('example.com/v1', 'Disk', 'disk', { spec: { size } }, { annotations });
  const set = await aSet(disk('1'), definition);
  const enabled = { 'kustomize.toolkit.fluxcd.io/force': 'enabled' };
  const rescoped = annotated({ ...definition, spec: { ...definition.spec, scope: 'Cluster' } }, enabled);
  expect((await set.apply([rescoped], FORCE)).message).toContain('never replaced');
  expect((await set.apply([disk('2')], FORCE)).message).toContain('--force is not enough');
  expect((await set.apply([disk('2', enabled)])).results).toEqual({ 'Disk/disk': 'replaced' });
});

test.concurrent.each([
  ['Invalid', 'replaced'],
  ['Forbidden', 'failed'],
])("a user's wording on a refusal as %s makes the object %s", async (reason, result) => {
  const set = await aSet(configMap('locked', { v: '1' }));
  const probe = () =>
    set.space.request('PUT', 'v1', 'ConfigMap', 'locked', {
      body: configMap('locked', { v: 'x' }),
      query: { dryRun: 'All' },
    });
  await refuse(set.space, 'configmaps', ['UPDATE'], 'object.data == oldObject.data', probe, {
    message: 'set in stone',
    reason,
  });
  const next = [configMap('locked', { v: '2' })];
  expect(await set.preview(next, FORCE)).toMatchObject([{ result: 'failed' }]);
  expect((await set.apply(next, { ...FORCE, immutableWording: ['in stone'] })).objects).toMatchObject([{ result }]);
});

test.concurrent('a quota that the original fills does not stand in the way', async () => {
  const set = await aSet(job('app:1'));
  await set.space.apply(object('v1', 'ResourceQuota', 'one', { spec: { hard: { 'count/jobs.batch': '1' } } }));
  await eventually(async () =>
    expect((await set.space.get('v1', 'ResourceQuota', 'one')).status.used).toEqual({ 'count/jobs.batch': '1' }),
  );
  expect((await set.apply([job('app:2')], FORCE)).results).toEqual({ 'Job/migrate': 'replaced' });
});

test.concurrent.each([
  [frozen('1'), frozen('2'), 'configmaps', "object.data.v != '2'"],
  [job('app:1'), job('app:2'), 'jobs', "object.spec.template.spec.containers[0].image != 'app:2'"],
])('a replacement that is refused after all gives way to the snapshot (%#)', async (before, after, resource, rule) => {
  const set = await aSet(before);
  const { spec, data } = await set.live(before);
  const probe = () =>
    set.space
      .request('POST', after.apiVersion, after.kind, undefined, { body: { ...after, metadata: { name: 'probe' } } })
      .then(() => set.space.delete(after.apiVersion, after.kind, 'probe'));
  await refuse(set.space, resource, ['CREATE'], `request.dryRun || ${rule}`, probe);
  expect(await set.apply([after], FORCE)).toMatchObject({
    reason: 'ApplyFailed',
    message: expect.stringContaining('restored from its snapshot'),
  });
  const restored = await set.live(before);
  expect([restored.data, restored.spec?.template.spec]).toEqual([data, spec?.template.spec]);
  // The Job had completed, and must not run again.
  expect(restored.spec?.suspend).toBe(spec && true);
  expect((await set.apply([before])).reason).toBe('Applied');
  expect((await set.live(before)).spec?.suspend).toBe(spec && false);
});

async function holdBetweenDeleteAndCreate() {
  const set = await aSet(frozen('1', { finalizers: ['example.com/hold'] }));
  await set.start([frozen('2'), deployment('later')], FORCE);
  expect((await set.rollout.reaches('Finalizers')).message).toContain('example.com/hold');
  const release = () =>
    set.space.api.merge(CONFIG_MAPS, { namespace: set.space.name, name: 'frozen' }, { metadata: { finalizers: null } });
  return { set, release };
}

test.concurrent(
  'a cancel between delete and create lands after the create, and a second apply is turned away',
  async () => {
    const { set, release } = await holdBetweenDeleteAndCreate();
    await expect(set.start([frozen('3')])).rejects.toThrow('is running');
    // A worker answers with the status only after it has handled the signal.
    expect(await set.rollout.signal('cancel')).toMatchObject({ reason: 'Finalizers' });
    expect((await set.live(frozen())).metadata.finalizers).toEqual(['example.com/hold']);
    await release();
    expect(await set.ended()).toMatchObject({
      reason: 'CancelRequested',
      results: { 'ConfigMap/frozen': 'replaced', 'Deployment/web': 'skipped' },
    });
    expect([(await set.live(frozen())).data, await set.live(deployment('later'))]).toEqual([{ v: '2' }, undefined]);
  },
);

test('kill -9 between delete and create loses nothing', async () => {
  const { set, release } = await holdBetweenDeleteAndCreate();
  await world.killWorker();
  await release();
  expect(await set.live(frozen())).toBeUndefined();
  await world.startWorker();
  expect(await set.ended()).toMatchObject({ reason: 'Applied' });
  expect([(await set.live(frozen())).data, await set.staged()]).toEqual([{ v: '2' }, []]);
});

test('a worker refuses the features that it was not started with, and nothing stays staged', async () => {
  await world.killWorker();
  await world.startWorker(['--manifest-apply=false']);
  const set = new ManifestSet(await world.space());
  await expect(set.start([frozen('1')])).rejects.toThrow('without --manifest-apply');
  await expect(set.space.client.previewRefresh('asg/any')).rejects.toThrow('without --node-refresh');
  expect([await set.staged(), await set.live(frozen())]).toEqual([[], undefined]);
});
