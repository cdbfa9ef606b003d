import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Rollkeeper } from '../../../client/index.js';
import { configMap, workload } from '../../../deploy/sandbox/objects.js';
import { App } from '../../support/app.js';
import { folderOf } from '../../support/files.js';
import { eventually, sleep } from '../../support/process.js';
import { dataOf, verdicts } from '../../support/revisions.js';
import { yamlOf } from '../../support/sets.js';
import { deploy, IMPATIENT, metric, reading, spaceWith, world } from './world.js';

const it = test.concurrent;
const UNDONE = ['Good', 'Undone', 'Good'];

async function proven(rollback, options) {
  const app = await deploy(options, await spaceWith(rollback));
  await verdicts(app.space, 'cm/web', ['Good']);
  return app;
}

it("a revision is not good while its key's only reader fails, whatever the readers of other keys do", async () => {
  const space = await spaceWith('Manual');
  await space.deploy('other', { config: 'web', data: { a: '1', b: '1' }, container: reading('web', 'b') });
  await verdicts(space, 'cm/web', ['Good']);
  const app = new App(space, 'Deployment', 'web', {
    replicas: 1,
    readyAfter: '3s',
    annotations: IMPATIENT,
    container: reading('web', 'a'),
  });
  await app.apply();
  await eventually(() => expect(app.values('a')).toEqual(['1']));
  await world.sandbox.kubelet.setHealth(app.pods[0], 'unready');
  await space.apply(configMap('web', { a: 'crash', b: '1' }));
  await app.reaches('CrashLoop', 'HealthTimeout');
  await world.caughtUp();
  expect((await space.client.revisions('cm/web')).map(({ lastGood }) => lastGood)).toEqual([true, false]);
  expect(await space.client.undo('cm/web')).toMatchObject({ revision: 1, keys: ['a'] });
});

it('scaling the only consumer to 0 loses no revision, and bad content does not come back as good', async () => {
  const app = await proven('Manual');
  const { space } = app;
  await app.edit('crash');
  await verdicts(space, 'cm/web', ['Good', 'Failed']);
  await app.apply({ replicas: 0 });
  await app.settled();
  // Pins and unused histories are collected in the same pass.
  await eventually(async () => expect((await space.history('web'))?.spec.pins ?? []).toEqual([]));
  await sleep(6000);
  await app.apply({ replicas: 2 });
  await eventually(() => expect(app.values()).toEqual(['crash', 'crash']));
  await verdicts(space, 'cm/web', ['Good', 'Failed']);
  expect(await space.client.undo('cm/web')).toMatchObject({ revision: 1, keys: ['v'] });
});

it('content that no pod has run well is no baseline to go back to', async () => {
  const space = await spaceWith('Manual');
  await space.apply(configMap('web', { v: 'crash' }));
  await new App(space, 'Deployment', 'web', { replicas: 1 }).apply();
  await verdicts(space, 'cm/web', ['Pending']);
});

it('a first revision that is edited before its pods have stayed up is still gone back to', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/min-ready': '8s' } }, await spaceWith('Auto'));
  await app.edit('crash');
  await verdicts(app.space, 'cm/web', UNDONE);
});

it('an automatic undo shows in the metrics, in history, and in list with and without Temporal', async () => {
  const app = await proven('Auto');
  const { space } = app;
  const counts = () =>
    Promise.all(['undos_total{result="restored"}', 'rollouts_total{kind="restart",outcome="Failed"}'].map(metric));
  const before = await counts();
  await app.edit('crash');
  await verdicts(space, 'cm/web', UNDONE);
  const { message } = await space.change('web').reaches('RolledBack');
  expect(await space.client.history(undefined, { phase: 'Failed' })).toMatchObject([
    { target: app.target, reason: 'RolledBack', halt: 'CrashLoop' },
  ]);
  const records = new Rollkeeper({
    kubeconfig: world.sandbox.controlPlane.kubeconfig,
    namespace: space.name,
    temporal: false,
  });
  const listed = (await records.list()).find(({ target }) => target === 'configmap/web');
  await records.close();
  expect(listed).toMatchObject({ phase: 'Failed', reason: 'RolledBack', message });
  expect((await counts()).map((count, index) => count > before[index])).toEqual([true, true]);
});

it('of two sources that failed together, only that combination is known bad, and plan says so', async () => {
  const space = await spaceWith('Auto');
  await space.apply(configMap('flags', { flag: 'off' }));
  const envFrom = ['web', 'flags'].map((name) => ({ configMapRef: { name } }));
  const app = await deploy({ container: { envFrom }, annotations: { 'autoapply.io/debounce': '2s' } }, space);
  await Promise.all(['cm/web', 'cm/flags'].map((source) => verdicts(space, source, ['Good'])));
  const release = (v) => [configMap('web', { v }), configMap('flags', { flag: 'on' })];
  const plan = async (v) => (await space.cli('plan', '-f', folderOf({ 'all.yaml': yamlOf(release(v)) }))).stdout;
  await space.apply(...release('crash'));
  await Promise.all(['cm/web', 'cm/flags'].map((source) => verdicts(space, source, UNDONE)));
  await app.runs('1', 2);
  expect(await plan('crash')).toMatch(
    /Held +This manifest has put content back into configmap\/flags that failed before/,
  );
  expect(await plan('2')).not.toContain('Held');

  await space.apply(...release('crash'));
  expect((await app.reaches('KnownBad')).message).toContain('together with what configmap/web holds now');
  await space.apply(...release('2'));
  await app.runs('2', 2);
  expect(app.values('flag', 'flags')).toEqual(['on', 'on']);
});

it('a good edit that an outage made fail rolls out when it is made again', async () => {
  const app = await proven('Auto');
  const { kubelet } = world.sandbox;
  const old = app.uids;
  const endOutage = kubelet.pods.subscribe((pod, { before, after }) => {
    const hasStarted = after?.raw.status.phase === 'Running' && before?.raw.status.phase !== 'Running';
    if (pod.namespace === app.space.name && hasStarted && !old.includes(pod.uid))
      void kubelet.setHealth(pod, 'crashing');
  });
  await app.edit('2');
  await verdicts(app.space, 'cm/web', UNDONE);
  await eventually(() => expect(app.values()).toEqual(['1', '1', '1']));
  await eventually(async () =>
    expect((await app.space.client.revisions('cm/web'))[1].note).toContain('not held as known bad'),
  );
  endOutage();
  await Promise.all(app.pods.map((pod) => kubelet.setHealth(pod, 'ready')));
  await app.runs('1', 2);
  await app.edit('2');
  await app.runs('2', 2);
});

it.each([
  ['client-side', []],
  ['server-side', ['--server-side']],
])('a key that a bad %s apply dropped comes back with the undo, and goes with the fix', async (_, flags) => {
  const space = await spaceWith('Auto');
  const manifest = (data) => join(folderOf({ 'web.yaml': configMap('web', data) }), 'web.yaml');
  const apply = async (file) =>
    expect(await world.tool('kubectl', 'apply', '-n', space.name, '-f', file, ...flags)).toMatchObject({ code: 0 });
  await apply(manifest({ v: '1', legacy: 'yes' }));
  const app = await deploy({ data: null }, space);
  await verdicts(space, 'cm/web', ['Good']);
  await apply(manifest({ v: 'crash' }));
  expect((await space.event('web', 'Undone')).message).toContain('It brings back legacy, which had been removed.');
  await app.runs('1', 2);
  expect(await space.cli('wait', '-f', manifest({ v: '1' }))).toMatchObject({ code: 0 });
  const fix = manifest({ v: '2' });
  await apply(fix);
  expect(await space.cli('wait', '-f', fix)).toMatchObject({ code: 0 });
  expect(await dataOf(space, 'web')).toEqual({ v: '2' });
});

it("an undo's report names every key and every revision that it takes back", async () => {
  const app = await proven('Auto');
  const { space } = app;
  const many = Object.fromEntries([...'abcdefghijkl'].map((key) => [key, '1']));
  await app.block();
  await app.edit('1', many);
  await verdicts(space, 'cm/web', ['Good', 'Pending']);
  await app.edit('crash', many);
  await verdicts(space, 'cm/web', ['Good', 'Unproven', 'Pending']);
  await app.unblock();
  expect((await space.event('web', 'Undone')).message).toContain(
    'restored revision 1 (a, b, c, d, e, f, g, h, i, j, k, l, v). That also takes back revision 2, written by sandbox.',
  );
});

it('a key that only a workload with no pod reads holds up the revision that changed it, and no later one', async () => {
  const space = await spaceWith('Manual');
  const app = await deploy({ data: { v: '1', idle: '1' }, container: reading('web', 'v') }, space);
  await space.apply(workload('Deployment', 'idle', { replicas: 0, container: reading('web', 'idle') }));
  await verdicts(space, 'cm/web', ['Good']);
  await world.caughtUp();
  await app.edit('1', { idle: '2' });
  await verdicts(space, 'cm/web', ['Good', 'Pending']);
  await sleep(1000);
  await app.edit('2', { idle: '2' });
  await verdicts(space, 'cm/web', ['Good', 'Unproven', 'Good']);
});

it('a workload that was only starting speaks against an edit that others run well', async () => {
  const space = await spaceWith('Manual');
  const other = await space.deploy('other', { config: 'web', replicas: 2 });
  await verdicts(space, 'cm/web', ['Good']);
  const app = new App(space, 'Deployment', 'web', {
    replicas: 1,
    readyAfter: '1h',
    annotations: { 'autoapply.io/health-timeout': '15s', 'autoapply.io/strategy': 'evict' },
  });
  await app.apply();
  await eventually(() => expect(app.values()).toEqual(['1']));
  await app.edit('2');
  await Promise.all([other.runs('2'), app.reaches('HealthTimeout')]);
  await world.caughtUp();
  expect((await space.client.revisions('cm/web')).map(({ lastGood }) => lastGood)).toEqual([true, false]);
  expect(await space.client.wait('cm/web')).toMatchObject({ outcome: 'failed' });
});
