import { expect, test } from '@jest/globals';
import { configMap, workload } from '../../../deploy/sandbox/objects.js';
import { folderOf } from '../../support/files.js';
import { eventually, sleep } from '../../support/process.js';
import { object, yamlOf } from '../../support/sets.js';
import { deploy, IMPATIENT, reading, world } from './world.js';

const it = test.concurrent;
const secret = (v) => object('v1', 'Secret', 'db', { stringData: { v } });
const web = (options) => workload('Deployment', 'web', { replicas: 2, ...options });
const waitFor = (space, objects, ...flags) =>
  space.cli('wait', '-f', folderOf({ 'all.yaml': yamlOf(objects) }), ...flags);
const WITH_SECRET = { container: { envFrom: [{ configMapRef: { name: 'web' } }, { secretRef: { name: 'db' } }] } };
const mounted = (volume) => ({
  pod: { volumes: [{ name: 'files', ...volume }] },
  container: { envFrom: [], volumeMounts: [{ name: 'files', mountPath: '/files' }] },
});
const PASSED = { code: 0, stdout: expect.stringContaining('The config is running and healthy in 1 workload.') };

it('wait -f fails on input that holds nothing', async () => {
  const space = await world.space();
  expect(await world.cli(['wait', '-f', '-', '-n', space.name], { input: '---\n# nothing\n' })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('The input holds no object'),
  });
});

it.each([
  ['a value', [configMap('web', { v: '2' })], 'configmap/web: It differs from its manifest in v.'],
  ['an image', [web({ container: { image: 'app:2' } })], 'in spec.template.spec.containers[0].image.'],
  ['the replicas', [web({ replicas: 3 })], 'in spec.replicas.'],
])('wait -f waits for %s that is not applied yet, and --allow-drift does not', async (_, objects, drift) => {
  const { space } = await deploy();
  expect(await waitFor(space, objects, '--timeout', '1s')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(drift),
  });
  expect(await waitFor(space, objects, '--allow-drift')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('warning'),
  });
  const waiting = waitFor(space, objects);
  await space.apply(...objects);
  expect(await waiting).toMatchObject(PASSED);
});

it('wait -f waits for the last pods of a consumer that is not among its manifests', async () => {
  const app = await deploy({ replicas: 2, annotations: { 'autoapply.io/min-ready': '8s' } });
  const objects = [configMap('web', { v: '2' })];
  await app.space.apply(...objects);
  expect(await waitFor(app.space, objects)).toMatchObject(PASSED);
});

it('wait -f waits for objects that do not exist yet', async () => {
  const space = await world.space();
  const objects = [configMap('web', { v: '1' }), web()];
  expect(await waitFor(space, objects, '--timeout', '0')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Timed out'),
  });
  const waiting = waitFor(space, objects);
  await space.apply(...objects);
  expect(await waiting).toMatchObject(PASSED);
});

it('what the server rewrites or drops, and what an autoscaler sets, is no drift', async () => {
  const container = { resources: { requests: { cpu: '0.5', memory: '1024Mi' } }, args: [], stdin: false };
  const app = await deploy({ container });
  const { space } = app;
  await space.api.transport.json({
    method: 'PATCH',
    path: `/apis/apps/v1/namespaces/${space.name}/deployments/web/scale`,
    headers: { 'content-type': 'application/merge-patch+json' },
    query: { fieldManager: 'kube-controller-manager' },
    body: { spec: { replicas: 3 } },
  });
  expect(await waitFor(space, [web({ container: { ...container, misplaced: 'x' } })], '--timeout', '1m')).toMatchObject(
    PASSED,
  );
});

it('wait does not pass an edit whose only consumer has opted out', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/ignore': 'true' } });
  expect(await app.space.client.wait('configmap/web')).toMatchObject({
    outcome: 'current',
    message: 'Nothing needs restarting.',
  });
  await app.edit('2');
  await app.space.recorded('web', 1);
  for (const target of ['configmap/web', app.target])
    expect(await app.space.client.wait(target)).toMatchObject({
      outcome: 'failed',
      message: 'deployment/web: 2 pods keep older values of configmap/web: the workload is annotated to be ignored.',
    });
});

it('a healthy workload beside it does not hide an edit that nothing runs', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/ignore': 'true' } });
  await app.space.deploy('other', { replicas: 1 });
  await app.edit('2');
  const objects = [configMap('web', { v: '2' }), workload('Deployment', 'other', { replicas: 1 })];
  expect(await waitFor(app.space, objects)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('keep older values'),
  });
});

it('wait does not pass files that the kubelet has yet to renew, or a source that only the template names', async () => {
  const unread = { outcome: 'timeout', message: expect.stringContaining('No healthy pod has read configmap/') };
  const [reloading, held] = await Promise.all([
    deploy({ ...mounted({ configMap: { name: 'web' } }), annotations: { 'autoapply.io/volume-updates': 'Ignore' } }),
    deploy({ kind: 'StatefulSet', spec: { updateStrategy: { rollingUpdate: { partition: 2 } } } }),
  ]);
  await Promise.all([
    reloading.edit('2'),
    held.space.apply(configMap('next', { v: '1' })),
    held.apply({ config: 'next' }),
  ]);
  for (const [{ space }, source] of [
    [reloading, 'cm/web'],
    [held, 'cm/next'],
  ])
    await eventually(async () => expect(await space.client.wait(source, { timeout: 0 })).toMatchObject(unread));
});

it('a mounted Secret that is renewed and not watched fails only a wait for itself', async () => {
  const space = await world.space();
  await space.apply(secret('1'));
  const { pod, container } = mounted({ secret: { secretName: 'db' } });
  const app = await deploy({ pod, container: { volumeMounts: container.volumeMounts } }, space);
  await space.apply(secret('2'));
  const results = await Promise.all([app.target, 'secret/db'].map((target) => space.client.wait(target)));
  expect(results.map(({ outcome }) => outcome)).toEqual(['current', 'failed']);
});

it('a Secret that is not watched passes while it is unchanged, and after an edit only once its pods are new', async () => {
  const space = await world.space();
  await space.apply(secret('1'));
  const app = await deploy(WITH_SECRET, space);
  const hook = configMap('migrate', { v: '1' }, { annotations: { 'helm.sh/hook': 'pre-upgrade' } });
  await space.apply(secret('1'));
  await space.patch('v1', 'Secret', 'db', { metadata: { labels: { seen: 'yes' } } });
  expect(await waitFor(space, [secret('1'), hook, configMap('web', { v: '1' }), web(WITH_SECRET)])).toMatchObject(
    PASSED,
  );

  await space.apply(secret('2'));
  for (const target of ['secret/db', app.target])
    expect(await space.client.wait(target)).toMatchObject({
      outcome: 'failed',
      message: expect.stringContaining('secret/db is not watched'),
    });
  await space.client.restart(app.target);
  expect(await space.client.wait(app.target)).toMatchObject({ outcome: 'current' });
  expect(app.values('v', 'db')).toEqual(['2', '2']);
});

it('a consumer that was down before fails no release, unless it alone reads what changed', async () => {
  const space = await world.space();
  const container = reading('web', 'v');
  await deploy({ data: { v: '1', own: '1' }, container }, space);
  await space.apply(configMap('poison', { p: 'crash' }));
  const envFrom = ['web', 'poison'].map((name) => ({ configMapRef: { name } }));
  await space.apply(workload('Deployment', 'sick', { replicas: 2, container: { envFrom } }));
  await eventually(async () =>
    expect(await space.client.wait('deployment/sick', { timeout: 0 })).toMatchObject({ outcome: 'failed' }),
  );

  const release = async (data) => {
    const objects = [configMap('web', data), web({ container })];
    await space.apply(...objects);
    return waitFor(space, objects, '--timeout', '2m');
  };
  expect(await release({ v: '1', own: '1' })).toMatchObject(PASSED);
  expect(await release({ v: '2', own: '1' })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('warning: deployment/sick'),
  });
  expect(await release({ v: '2', own: '2' })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('error: deployment/sick'),
  });
});

it('a fix is waited for in a consumer that was down before, until it is seen not to help', async () => {
  const space = await world.space({ annotations: { 'autoapply.io/canary': 'false' } });
  const reader = (name, options) => workload('Deployment', name, { replicas: 2, config: 'web', ...options });
  const outcomeOf = async (target) => (await space.client.wait(target, { timeout: 0 })).outcome;
  const envFrom = ['web', 'own'].map((name) => ({ configMapRef: { name } }));
  const sick = (debounce) =>
    reader('sick', { container: { envFrom }, annotations: { ...IMPATIENT, 'autoapply.io/debounce': debounce } });
  await space.apply(configMap('web', { v: 'broken' }), configMap('own', { p: 'broken' }), reader('web'), sick('1h'));
  await eventually(() => expect(world.sandbox.kubelet.pods.list(space.name)).toHaveLength(4));
  // Pods that have not been Ready for their health timeout are broken.
  await sleep(4000);

  await space.apply(configMap('web', { v: '1' }));
  await eventually(async () => {
    expect(await outcomeOf('deployment/web')).toBe('current');
    expect(await space.client.status('deployment/sick')).toMatchObject({ reason: 'Debouncing' });
  });
  expect(await outcomeOf('configmap/web')).toBe('timeout');

  await space.apply(sick('0s'));
  expect(await space.client.wait('configmap/web')).toMatchObject({
    outcome: 'current',
    message: expect.stringContaining('deployment/sick'),
  });
});

it('history fails for a name that is mistyped, and not for one with no past', async () => {
  const { space } = await deploy();
  const codes = await Promise.all(
    [['deploy/web'], ['cm/web'], ['deploy/wbe'], ['cm/wbe'], ['cm/wbe', '--revisions']].map((args) =>
      space.cli('history', ...args),
    ),
  );
  expect(codes.map(({ code }) => code)).toEqual([0, 0, 1, 1, 1]);
});
