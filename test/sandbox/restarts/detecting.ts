import { expect, test } from '@jest/globals';
import { configMap, podTemplate } from '../../../deploy/sandbox/objects.js';
import { App } from '../../support/app.js';
import { eventually, sleep } from '../../support/process.js';

const MARKER = 'marker-0f3c9a7d51';
import { world } from './world.js';

const it = test.concurrent;

const secret = (name, stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData });
const plain = { envFrom: [] };
const mounting = { ...plain, volumeMounts: [{ name: 'config', mountPath: '/config' }] };
const volume = (source) => ({ container: mounting, pod: { volumes: [{ name: 'config', ...source }] } });
const variable = (valueFrom) => ({ container: { ...plain, env: [{ name: 'V', valueFrom }] } });
const initContainer = (more) => ({
  container: plain,
  pod: { initContainers: [{ name: 'init', image: 'init:1', ...more }] },
});
const name = 'web';

async function unchangedBy(app, change) {
  const uids = app.uids;
  await change();
  await world.caughtUp();
  expect(app.uids).toEqual(uids);
}

it.each([
  ['a volume', volume({ configMap: { name } })],
  ['a projected volume', volume({ projected: { sources: [{ configMap: { name } }] } })],
  ['a single variable', variable({ configMapKeyRef: { name, key: 'v' } })],
  ['an init container', initContainer({ envFrom: [{ configMapRef: { name } }] })],
  ['a sidecar', initContainer({ restartPolicy: 'Always', envFrom: [{ configMapRef: { name } }] })],
])('finds a ConfigMap used by %s', async (_, options) => {
  const app = await (await world.space()).deploy(name, { replicas: 2, ...options });
  await app.edit('2');
  await app.runs('2');
  expect(app.removed).toHaveLength(2);
});

it.each([
  ['a volume', volume({ secret: { secretName: name } })],
  ['a projected volume', volume({ projected: { sources: [{ secret: { name } }] } })],
  ['a single variable', variable({ secretKeyRef: { name, key: 'v' } })],
  ['envFrom', { container: { envFrom: [{ secretRef: { name } }] } }],
])('finds a Secret used by %s, and keeps its value to itself', async (_, options) => {
  const space = await world.space();
  await space.apply(secret(name, { v: `${MARKER}-1` }));
  const app = await space.deploy(name, { replicas: 2, data: null, baseline: false, ...options });
  await space.recorded(name, 0, 'secret');
  const manifest = secret(name, { v: `${MARKER}-2` });
  const plan = await world.cli(['plan', '-f', '-', '-n', space.name], { input: JSON.stringify(manifest) });
  expect(plan.stdout).toContain('2 pods would restart');
  await space.apply({
    ...manifest,
    metadata: { name, annotations: { 'kubectl.kubernetes.io/last-applied-configuration': MARKER } },
  });
  await app.runs(`${MARKER}-2`);

  const history = await world.tool('temporal', 'workflow', 'show', '--workflow-id', app.id, '--output', 'json');
  const payloads = [...history.stdout.matchAll(/"data": ?"([^"]+)"/g)].map(([, data]) =>
    Buffer.from(data, 'base64').toString(),
  );
  expect(payloads.join()).toContain('secret/web');
  const everything = JSON.stringify([
    payloads,
    plan,
    world.logs,
    await space.cli('explain', 'deploy/web'),
    await space.get('v1', 'Event'),
    await space.get('autoapply.io/v1alpha1', 'ConfigHistory'),
    await space.get('autoapply.io/v1alpha1', 'RestartRecord'),
    await (await fetch(`${world.worker.metrics}/metrics`)).text(),
  ]);
  expect(everything).not.toContain(MARKER);
  expect(everything).not.toContain(Buffer.from(MARKER).toString('base64').slice(0, 16));
});

it.each([
  ['configMapKeyRef', variable({ configMapKeyRef: { name, key: 'v' } })],
  ['items', volume({ configMap: { name, items: [{ key: 'v', path: 'v' }] } })],
  [
    'subPath',
    {
      ...volume({ configMap: { name } }),
      container: { ...plain, volumeMounts: [{ name: 'config', mountPath: '/v', subPath: 'v' }] },
    },
  ],
])('with %s, other keys restart nothing', async (_, options) => {
  const app = await (await world.space()).deploy(name, { replicas: 2, ...options });
  await unchangedBy(app, () => app.edit('1', { other: 'x' }).then(() => app.space.recorded(name, 1)));
  await app.edit('2', { other: 'x' });
  await app.runs('2');
});

it('labels, key order and the injected CA bundle restart nothing', async () => {
  const space = await world.space();
  const app = await space.deploy(name, { data: { v: '1', w: '2' } });
  expect(app.pods[0].raw.spec.volumes[0].name).toMatch(/^kube-api-access-/);
  await unchangedBy(app, async () => {
    await space.apply(configMap(name, { w: '2', v: '1' }, { labels: { tier: 'x' }, annotations: { note: 'y' } }));
    await space.patch('v1', 'ConfigMap', 'kube-root-ca.crt', { data: { 'ca.crt': 'rotated' } });
  });
  expect(
    (await space.get('autoapply.io/v1alpha1', 'ConfigHistory')).items.map(({ spec }) => [spec.source, spec.changes]),
  ).toEqual([['configmap/web', 0]]);
  expect(await space.client.list()).toEqual([]);
});

it('binaryData counts for a volume and not for envFrom', async () => {
  const space = await world.space();
  const [env, files] = await Promise.all([
    space.deploy('env', { config: name }),
    space.deploy('files', { config: name, ...volume({ configMap: { name } }) }),
  ]);
  await space.patch('v1', 'ConfigMap', name, { binaryData: { blob: 'AAEC' } });
  await eventually(() => expect(files.values('blob')).toEqual(Array(4).fill('AAEC')));
  expect(env.removed).toEqual([]);
});

it('a key named __proto__ is a key like any other', async () => {
  const app = await (await world.space()).deploy(name, { replicas: 2, data: JSON.parse('{"__proto__": "1"}') });
  await app.space.apply(configMap(name, JSON.parse('{"__proto__": "2"}')));
  await eventually(() => expect(app.values('__proto__')).toEqual(['2', '2']));
});

it('a deleted source holds the rollout; back with the same content it restarts nothing, with other content it rolls', async () => {
  const space = await world.space();
  const app = await space.deploy(name);
  await space.delete('v1', 'ConfigMap', name);
  expect((await app.reaches('MissingSource')).message).toContain('configmap/web');
  await app.edit('1');
  await app.reaches('UpToDate');
  expect(app.removed).toEqual([]);

  await space.delete('v1', 'ConfigMap', name);
  await app.reaches('MissingSource');
  await space.apply({ ...configMap(name, { v: '2' }), immutable: true });
  await app.runs('2');
});

it('a missing required key holds even a yolo, and the rollout goes on when it is back', async () => {
  const app = await (await world.space()).deploy(name, variable({ configMapKeyRef: { name, key: 'v' } }));
  await app.space.apply(configMap(name, { other: 'x' }));
  expect((await app.reaches('MissingSource')).message).toContain('key v of configmap/web');
  await unchangedBy(app, () => app.signal('yolo'));
  await app.edit('2');
  await app.runs('2');
});

it('an optional source or key that appears or vanishes is a change', async () => {
  const space = await world.space();
  const app = await space.deploy(name, {
    replicas: 2,
    data: null,
    ...variable({ configMapKeyRef: { name, key: 'v', optional: true } }),
  });
  await app.edit('1');
  await app.runs('1');
  await space.apply(configMap(name, { other: 'x' }));
  await app.runs(undefined);
  await app.edit('2');
  await app.runs('2');
  await space.delete('v1', 'ConfigMap', name);
  await app.runs(undefined);
  expect(app.removed).toHaveLength(8);
});

it('a pod that waited for its ConfigMap is not restarted when that arrives', async () => {
  const space = await world.space();
  const app = new App(space, 'Deployment', name);
  await app.apply();
  await space.recorded(name);
  await eventually(() => expect(app.pods.filter((pod) => pod.raw.status.containerStatuses)).toHaveLength(4));
  await unchangedBy(app, () => app.edit('1').then(() => app.settled()));
});

it('edits to several sources close together make one rollout', async () => {
  const space = await world.space();
  await space.apply(configMap('more', { v: '1' }));
  const container = { envFrom: [{ configMapRef: { name } }, { configMapRef: { name: 'more' } }] };
  const app = await space.deploy(name, { container, annotations: { 'autoapply.io/debounce': '1h' } });
  await space.recorded('more');
  await app.edit('2');
  await app.reaches('Debouncing');
  await space.apply(configMap('more', { v: '2' }));
  await app.edit('3');
  await Promise.all([space.recorded(name, 2), space.recorded('more', 1)]);
  await app.apply({ annotations: {} });
  await app.runs('3');
  expect([app.values('v', 'more'), app.removed.length]).toEqual([['2', '2', '2', '2'], 4]);
});

it('edits that never pause are rolled out after the longest wait', async () => {
  const app = await (await world.space()).deploy(name, { annotations: { 'autoapply.io/debounce': '1s' } });
  let edits = 1;
  while (app.removed.length === 0 && edits < 200) await app.edit(`${++edits}`).then(() => sleep(250));
  expect(edits).toBeLessThan(200);
  await app.runs(`${edits}`);
});

it('after an edit and its undo, only the pod that started between them is restarted', async () => {
  const app = await (await world.space()).deploy(name, { annotations: { 'autoapply.io/debounce': '1h' } });
  await app.edit('2');
  await app.reaches('Debouncing');
  await app.space.delete('v1', 'Pod', app.pods[0].name);
  await eventually(() => expect(app.values()).toEqual(['1', '1', '1', '2']));
  await app.edit('1');
  await app.space.recorded(name, 2);
  await app.apply({ annotations: {} });
  await app.runs('1');
  expect(app.removed).toHaveLength(2);
  await eventually(async () => expect((await app.space.history(name)).spec.pins).toEqual([]));
});

it.each([
  ['in kube-system', 'kube-system', name],
  ["in Rollkeeper's namespace", 'rollkeeper-system', name],
  ['of CoreDNS', undefined, 'coredns'],
  ['of a CSI driver', undefined, 'ebs-csi-node'],
])('pods %s are never restarted, not even by hand', async (_, namespace, appName) => {
  const space = await world.space({}, namespace);
  const app = await space.deploy(appName, { replicas: 2, baseline: false });
  await unchangedBy(app, async () => {
    await app.edit('2');
    await expect(space.client.restart(app.target, { yolo: true })).rejects.toThrow(/may be restarted: .*exclu/);
  });
});

it('Job, ownerless and mirror pods are never restarted', async () => {
  const space = await world.space();
  const app = await space.deploy(name, { replicas: 2 });
  const others = new App(space, 'Pod', 'other');
  const { metadata, spec } = podTemplate('other', { config: name });
  const node = await space.get('v1', 'Node', 'node-1');
  const ownerReferences = [
    { apiVersion: 'v1', kind: 'Node', name: 'node-1', uid: node.metadata.uid, controller: true },
  ];
  const template = podTemplate('other', { config: name, readyAfter: '1h', pod: { restartPolicy: 'Never' } });
  await space.apply(
    { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name: 'bare' }, spec },
    { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name: 'mirror', ownerReferences }, spec },
    { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'job' }, spec: { template } },
  );
  await eventually(() => expect(others.values('v', name)).toEqual(['1', '1', '1']));
  await unchangedBy(others, () => app.edit('2').then(() => app.runs('2')));
});
