import { dirname } from 'node:path';
import { expect, jest, test } from '@jest/globals';
import { applyActivities } from '../../../activities/apply/index.js';
import { Inventory } from '../../../activities/apply/inventory.js';
import { Stage } from '../../../kube/apply/stage.js';
import { configMap, workload } from '../../../deploy/sandbox/objects.js';
import { programPath } from '../../../deploy/sandbox/programs.js';
import { membersOf } from '../../../model/apply/set.js';
import { HOUR } from '../../../model/duration.js';
import { App } from '../../support/app.js';
import { TENANT } from '../../support/apply-rights.js';
import { folderOf } from '../../support/files.js';
import { crd } from '../../support/giant-swarm.js';
import { eventually, MAIN, SHORT_LIVED } from '../../support/process.js';
import { annotated, ManifestSet, object, yamlOf } from '../../support/sets.js';
import { Space } from '../../support/space.js';
import { world } from './world.js';

const RBAC = 'rbac.authorization.k8s.io';
const aSet = async () => new ManifestSet(await world.space());
const app = (name, options) => workload('Deployment', name, { replicas: 2, config: 'config', ...options });

async function inventory({ name, space }) {
  const path = `/api/v1/namespaces/rollkeeper-system/configmaps/rollkeeper-set-${name}`;
  return (await space.api.transport.json({ method: 'GET', path })).data.objects.split('\n').filter(Boolean);
}

test.concurrent(
  'the CLI gives each object its result, drops no field, and does not write what is unchanged',
  async () => {
    const set = await aSet();
    const ingress = [{ from: [{ podSelector: { matchLabels: { app: 'web' } } }] }];
    const policy = object('networking.k8s.io/v1', 'NetworkPolicy', 'only-web', { spec: { podSelector: {}, ingress } });
    const secret = (stringData) => object('v1', 'Secret', 'keys', { stringData });
    const apply = (objects, ...flags) =>
      world.cli(['apply', '-f', '-', '--name', set.name, '-n', set.name, ...flags], { input: yamlOf(objects) });
    const first = [policy, secret({ a: '1', b: '2' })];

    expect(await set.preview(first)).toMatchObject([{ result: 'created' }, { result: 'created' }]);
    expect(await set.live(policy)).toBeUndefined();
    expect(await apply(first)).toMatchObject({ code: 0 });
    const live = await set.live(policy);
    expect(live.spec.ingress).toEqual(ingress);

    const { stdout } = await apply([policy, secret({ a: '1' })], '--wait');
    expect(stdout).toBe(
      `networkpolicy/only-web in ${set.name} unchanged\nsecret/keys in ${set.name} configured: data.b.\n`,
    );
    expect([await set.live(policy), await set.staged()]).toEqual([live, []]);
    await expect(set.start([], { prune: true })).rejects.toThrow('an empty set prunes nothing');
    await expect(set.start([policy, policy])).rejects.toThrow('is also at set.yaml:1');
    expect(await set.space.client.list()).toContainEqual(expect.objectContaining({ target: `apply/${set.name}` }));
    expect((await set.space.cli('list', '-A')).stdout).toContain(`apply/${set.name}`);
    expect((await set.space.cli('list')).stdout).not.toContain('apply/');
  },
);

test.concurrent('-k builds with kustomize, and runs our annotator when told to', async () => {
  const set = await aSet();
  const exec = JSON.stringify({ exec: { path: process.execPath, args: [...SHORT_LIVED, MAIN, 'annotate'] } });
  const annotator = object('pcjun97/v1', 'HashAnnotator', 'any', { auto: true });
  const folder = folderOf({
    'kustomization.yaml': {
      resources: ['web.yaml'],
      configMapGenerator: [{ name: 'config', literals: ['FOO=bar'] }],
      transformers: ['hashes.yaml'],
    },
    'web.yaml': app('web', { replicas: 0 }),
    'hashes.yaml': annotated(annotator, { 'config.kubernetes.io/function': exec }),
  });
  const env = { PATH: dirname(await programPath('kustomize')) };
  const apply = (...flags) => world.cli(['apply', '-k', folder, '--name', set.name, '-n', set.name, ...flags], { env });
  expect(await apply()).toMatchObject({ code: 1, stderr: expect.stringContaining('add --enable-alpha-plugins') });
  expect((await apply('--enable-alpha-plugins', '--dry-run')).stderr).toContain('warning: without --enable-exec');
  expect((await apply('--enable-alpha-plugins', '--enable-exec')).stdout).toContain('configmap/config-59m54fbgh2');
  expect((await set.live(app('web'))).spec.template.metadata.annotations).toEqual({
    'kustomize.config.k8s.io/hash-configmap-config': '59m54fbgh2',
  });
});

test.concurrent(
  'objects may come with their namespace, CRD and service account, and large integers stay exact',
  async () => {
    const set = await aSet();
    const inNew = { namespace: 'brand-new' };
    const objects = (count) => [
      object('example.com/v1', 'Counter', 'hits', { spec: { count } }, inNew),
      object(
        'v1',
        'Pod',
        'tool',
        { spec: { serviceAccountName: 'tool', containers: [{ name: 'a', image: 'a' }] } },
        inNew,
      ),
      object('v1', 'ServiceAccount', 'tool', {}, inNew),
      crd('example.com', 'Counter'),
      object('v1', 'Namespace', 'brand-new'),
    ];
    const invalid = await set.preview([
      ...objects(1),
      object('v1', 'Service', 'bad', { spec: { ports: [{ port: 0 }] } }, inNew),
    ]);
    expect(invalid.filter(({ result }) => result !== 'created')).toMatchObject([{ name: 'bad', result: 'failed' }]);

    const { results, message } = await set.apply(objects(9007199254740993n), { wait: true });
    expect([message, Object.keys(results).at(-1)]).toEqual(['5 created.', 'Counter/hits']);
    expect((await set.apply(objects(9007199254740992n))).message).toBe('4 unchanged, 1 configured.');
    expect((await set.apply(objects(9007199254740993n))).message).toBe('4 unchanged, 1 configured.');
    expect(await set.space.api.transport.text({ method: 'GET', path: '/apis/example.com/v1/counters' })).toContain(
      '"count":9007199254740993',
    );
    expect(await inventory(set)).toContain('example.com/v1 Counter brand-new/hits');
  },
);

test.concurrent('a rename is pruned only after its successor is ready, and pause holds it', async () => {
  const set = await aSet();
  const config = configMap('config', { v: '1' });
  await set.apply([config, app('podinfo')], { wait: true });
  const [old, renamed] = ['podinfo', 'podinfo-v2'].map((name) => new App(set.space, 'Deployment', name));
  await set.start([config, app('podinfo-v2', { readyAfter: '1h' })], { prune: true });
  expect((await set.rollout.reaches('AwaitingReady')).message).toContain('deployment/podinfo-v2');
  await set.rollout.signal('pause');
  await set.rollout.reaches('PauseRequested');
  await eventually(() => expect(renamed.values('v', 'config')).toEqual(['1', '1']));
  await Promise.all(renamed.pods.map((pod) => world.sandbox.kubelet.setHealth(pod, 'ready')));
  await renamed.settled(2);
  expect([old.serving.length, (await inventory(set)).length]).toEqual([2, 3]);
  await set.rollout.signal('resume');
  expect((await set.ended()).results).toEqual({
    'ConfigMap/config': 'unchanged',
    'Deployment/podinfo-v2': 'created',
    'Deployment/podinfo': 'pruned',
  });
  expect([await set.live(app('podinfo')), (await inventory(set)).length]).toEqual([undefined, 2]);
});

test.concurrent('a timeout names what is not ready and prunes nothing', async () => {
  const set = await aSet();
  const [old, broken] = [configMap('old', {}), configMap('config', { v: 'broken' })];
  const apps = [app('a'), app('b')];
  await set.apply([old, broken, ...apps]);
  // The message quotes their status, which their controller may take longer than the timeout to write.
  for (const one of apps) await eventually(async () => expect((await set.live(one)).status.updatedReplicas).toBe(2));
  const late = await set.apply([broken, ...apps], { prune: true, timeout: 2000 });
  expect(late).toMatchObject({ reason: 'NotReady', results: { 'ConfigMap/old': 'skipped' } });
  expect(late.message).toMatch(/deployment\/a .*0 of 2 pods are available.*deployment\/b .*Nothing was pruned/);
  expect(await set.live(old)).toBeDefined();
});

test.concurrent('pruning spares what is marked, what another set owns, and a namespace that holds either', async () => {
  const set = await aSet();
  const namespace = object('v1', 'Namespace', set.name);
  const [kept, marked, moved] = [
    configMap('kept', {}, { namespace: 'default' }),
    annotated(configMap('marked', {}), { 'autoapply.io/prune': 'disabled' }),
    configMap('moved', {}),
  ];
  const slow = configMap('slow', {}, { finalizers: ['example.com/hold'] });
  await set.apply([namespace, kept, marked, moved, slow]);
  expect((await new ManifestSet(set.space, 'other').apply([moved])).objects[0].message).toContain('Taken over');

  await set.start([kept], { prune: true });
  expect((await set.rollout.reaches('Finalizers')).message).toContain('example.com/hold');
  expect(await inventory(set)).toHaveLength(5);
  await set.space.patch('v1', 'ConfigMap', 'slow', { metadata: { finalizers: null } });
  expect((await set.ended()).message).toBe('1 unchanged, 3 skipped, 1 pruned.');
  for (const one of [namespace, marked, moved])
    expect((await set.live(one)).metadata).not.toHaveProperty('deletionTimestamp');
  expect(await inventory(set)).toHaveLength(4);
});

test.concurrent("a namespace that keeps a tenant's set is not pruned", async () => {
  const set = await aSet();
  const [namespace, kept] = [object('v1', 'Namespace', set.name), configMap(set.name, {}, { namespace: 'default' })];
  await set.apply([namespace, kept]);
  await new Inventory(set.space.api, { set: 'tenant', namespace: set.name }).update([
    { apiVersion: 'v1', kind: 'Secret', namespace: set.name, name: 'theirs' },
  ]);
  expect((await set.apply([kept], { prune: true })).objects.at(-1)).toMatchObject({
    result: 'skipped',
    message: expect.stringContaining('secret/theirs'),
  });
  expect((await set.live(namespace)).metadata).not.toHaveProperty('deletionTimestamp');
});

test.concurrent('what the server cannot decode fails, although it answers 500', async () => {
  const set = await aSet();
  const greedy = app('web', { container: { resources: { limits: { memory: '1GB' } } } });
  const { results } = await set.apply([greedy, object('v1', 'Secret', 'raw', { data: { a: 'not base64' } })]);
  expect(results).toEqual({ 'Deployment/web': 'failed', 'Secret/raw': 'failed' });
});

test.concurrent("a service account's rights apply, and it must be able to create what it replaces", async () => {
  const space = new Space(world, TENANT);
  world.spaces.push(space);
  const set = new ManifestSet(space);
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'patch', 'delete'] }];
  const frozen = (v) => ({ ...configMap('frozen', { v }), immutable: true });
  await set.space.apply(
    frozen('1'),
    object(`${RBAC}/v1`, 'Role', 'deployer', { rules }),
    object(`${RBAC}/v1`, 'RoleBinding', 'deployer', {
      roleRef: { apiGroup: RBAC, kind: 'Role', name: 'deployer' },
      subjects: [{ kind: 'ServiceAccount', name: 'deployer' }],
    }),
  );
  const options = { serviceAccount: `${set.name}/deployer`, force: true };
  expect((await set.apply([frozen('1')], options)).reason).toBe('Applied');
  const uid = await set.uid(frozen());
  expect((await set.apply([frozen('2')], options)).message).toContain('cannot create resource "configmaps"');
  expect((await set.apply([object('v1', 'Namespace', 'mine')], options)).message).toContain(
    `system:serviceaccount:${set.name}:deployer`,
  );
  expect([await set.uid(frozen()), await set.staged()]).toEqual([uid, []]);
  await space.client.delete(`apply/${set.name}`, options);
  expect((await set.ended()).reason).toBe('Applied');
  expect((await space.get('v1', 'ConfigMap')).items.map(({ metadata }) => metadata.name)).toEqual(['kube-root-ca.crt']);
});

test.concurrent("a set staged outside the system namespace never gets the worker's own rights", async () => {
  const set = await aSet();
  const stage = new Stage(set.space.api, { set: set.name, namespace: set.name, id: 'x' });
  const members = membersOf(set.manifests([object('v1', 'Namespace', 'unwanted')]), '', stage.owner);
  await stage.store({
    format: 1,
    name: set.name,
    dryRun: false,
    force: false,
    prune: false,
    wait: false,
    timeout: 1,
    wordings: [],
    members,
  });
  const args = [{ cluster: 'default', stage: stage.ref }];
  await world.temporal.workflow.start('apply', { workflowId: set.rollout.id, taskQueue: 'rollkeeper-default', args });
  expect((await set.rollout.reaches('Rejected')).message).toContain('must be staged in rollkeeper-system');
  expect(await set.space.get('v1', 'Namespace', 'unwanted')).toBeUndefined();
});

test.concurrent("no value reaches Temporal or the log, not even in the server's words", async () => {
  const set = await aSet();
  const secret = (stringData) => object('v1', 'Secret', 'keys', { immutable: true, stringData });
  await set.apply([secret({ a: 'marker-one' })]);
  const told = [];
  for (const objects of [
    [secret({ a: 'marker-two' })],
    [secret({ a: ['marker-list'] }), configMap('pin', { pin: 73_519_846 })],
  ]) {
    told.push(await set.apply(objects, { force: true }), await world.historyText(set.rollout.id));
  }
  expect([told[0].reason, told[2].results]).toEqual([
    'Applied',
    { 'Secret/keys': 'failed', 'ConfigMap/pin': 'failed' },
  ]);
  expect(JSON.stringify(told) + world.logs).not.toMatch(/marker-|bWFya2Vy|73519846/);
});

test.concurrent(
  'a workload that the annotator changed is rolled by Kubernetes, and not again by the worker',
  async () => {
    const set = await aSet();
    const web = new App(set.space, 'Deployment', 'web', { config: 'config', replicas: 2 });
    for (const v of ['1', '2']) {
      const { stdout: input } = await world.cli(['annotate', '--auto'], {
        input: yamlOf([configMap('config', { v }), app('web')]),
      });
      expect(
        await world.cli(['apply', '-f', '-', '--name', set.name, '-n', set.name, '--wait'], { input }),
      ).toMatchObject({ code: 0 });
    }
    await world.caughtUp();
    await eventually(() => expect(web.values()).toEqual(['2', '2']));
    expect(web.seen.size).toBe(4);
  },
);

test("a day-old stage is swept by an apply, and never by a dry run, since it may be a running apply's", async () => {
  const set = await aSet();
  const ref = (id) => ({ set: set.name, namespace: set.name, id });
  await new Stage(set.space.api, ref('old')).storeSnapshot(0, '{}');
  const { endApply } = applyActivities({ api: set.space.api, flags: { manifestApply: true } });
  const tomorrow = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 25 * HOUR);
  try {
    await endApply(ref('preview'));
    expect(await set.staged()).toHaveLength(1);
    await new Stage(set.space.api, ref('next')).sweep();
    expect(await set.staged()).toEqual([]);
  } finally {
    tomorrow.mockRestore();
  }
});
