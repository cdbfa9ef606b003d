import { expect, test } from '@jest/globals';
import { Rollkeeper } from '../../../client/index.js';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { eventually } from '../../support/process.js';
import { deploy, disturb, isGood, QUICK, readersOf, revisionsOf, serves, VERSIONED, world } from './world.js';

const it = test.concurrent;
const source = (app) => app.space.get('v1', 'ConfigMap', 'web');
const withdrawalOf = async (space, name) => (await space.history(name)).spec.versions.withdrawal?.revision;

it('a crashing edit at the default settings is withdrawn, with no write to the source and no pod lost', async () => {
  const app = await (await world.space(VERSIONED)).deploy('web');
  const { space, uids } = app;
  await app.edit('crash');
  const written = (await source(app)).metadata.resourceVersion;
  const { message } = await space.change('web').reaches('RolledBack');
  expect(message).toMatch(
    /^Withdrew revision 2 of configmap\/web.*the cluster runs other content than the source has: pods get revision 1\./,
  );
  await app.runs('1');
  expect([app.uids, app.lowest]).toEqual([uids, 4]);
  expect((await app.status()).message).toContain('the cluster runs other content than the source has');

  // As a GitOps tool does at every sync.
  await app.edit('crash');
  await disturb(app, [...'111111']);
  expect([readersOf(app, 'crash'), (await source(app)).metadata.resourceVersion]).toEqual([1, written]);

  const [waited, explained, diff] = await Promise.all(
    [
      ['wait', 'cm/web'],
      ['explain', 'deployment/web'],
      ['diff', 'cm/web'],
    ].map((args) => space.cli(...args)),
  );
  expect([waited.code, waited.stderr]).toEqual([1, expect.stringContaining('Withdrew revision 2')]);
  expect(explained.stdout).toMatch(/holds revision 2, which is withdrawn[^]*current +yes +configmap\/web=1/);
  expect(diff.stdout).toMatch(/-1\n.*\+crash[^]*# 6 pods on revision 1: /s);

  await app.edit('2');
  await app.runs('2');
  expect([await withdrawalOf(space, 'web'), (await space.cli('wait', 'cm/web')).code]).toEqual([undefined, 0]);
});

it.each([['StatefulSet'], ['DaemonSet']])('the pod that a %s gave up for a bad edit comes back good', async (kind) => {
  const app = await deploy({ kind });
  await app.edit('crash');
  await app.space.change('web').reaches('RolledBack');
  await app.runs('1');
  expect([readersOf(app, 'crash'), app.lowest]).toEqual([1, 3]);
});

it('a revert restarts nothing, and the bad content is withdrawn untried when it comes again, unless a person asks', async () => {
  const app = await deploy();
  await app.edit('crash');
  await app.space.change('web').reaches('RolledBack');
  await app.runs('1');
  const { uids } = app;
  await app.edit('1');
  await eventually(async () => expect(await withdrawalOf(app.space, 'web')).toBeUndefined());
  expect(await app.space.client.wait('cm/web')).toMatchObject({
    outcome: 'current',
    message: expect.not.stringContaining('Withdrew'),
  });
  await app.edit('crash');
  await eventually(async () => expect(await withdrawalOf(app.space, 'web')).toBe(4));
  const repeat =
    /^Withdrew revision 4 of configmap\/web, untried: it repeats revision 2, on which deployment\/web failed/;
  const { kubeconfig } = world.sandbox.controlPlane;
  const plain = new Rollkeeper({ kubeconfig, namespace: app.space.name, temporal: false });
  await eventually(async () => {
    for (const client of [app.space.client, plain])
      expect(await client.status('cm/web')).toMatchObject({
        reason: 'RolledBack',
        message: expect.stringMatching(repeat),
      });
  }).finally(() => plain.close());
  expect([app.uids, (await app.space.client.wait('cm/web')).message]).toEqual([
    uids,
    expect.stringContaining('untried'),
  ]);
  await app.apply({ container: { image: 'app:2' } });
  await eventually(() =>
    expect(app.pods.map(({ raw }) => raw.spec.containers[0].image)).toEqual(Array(4).fill('app:2')),
  );
  await serves(app, [...'1111']);
  expect(readersOf(app, 'crash')).toBe(1);

  const updated = app.uids;
  await eventually(() => app.space.client.undo('cm/web', { to: 4 }));
  await eventually(async () => expect(await withdrawalOf(app.space, 'web')).toBe(6));
  await app.runs('1');
  expect([readersOf(app, 'crash'), app.uids]).toEqual([2, updated]);
});

it('an undo to content that lacks a key which the template needs takes no pod', async () => {
  const app = await deploy({ replicas: 2 });
  await app.edit('2', { added: 'x' });
  const env = [{ name: 'ADDED', valueFrom: { configMapKeyRef: { name: 'web', key: 'added' } } }];
  await app.apply({ container: { env } });
  await app.runs('2');
  await isGood(app.space, 'web');
  app.mark();
  await eventually(() => app.space.client.undo('cm/web', { to: 1 }));
  expect((await app.reaches('MissingSource')).message).toContain('key added of configmap/web');
  await app.apply({ replicas: 3 });
  await serves(app, [...'222']);
  expect(app.removed).toEqual([]);
});

it('an update whose checksum brought a bad edit ends on the good content', async () => {
  const app = await deploy({ readyAfter: '3s', podAnnotations: { 'checksum/config': '1' } });
  await app.edit('crash');
  await app.apply({ podAnnotations: { 'checksum/config': '2' } });
  await app.space.change('web').reaches('RolledBack');
  await app.runs('1');
  expect([app.lowest, (await source(app)).data.v]).toEqual([3, 'crash']);
});

it('undo --to gives the pods that revision, and going back to what the source has ends that', async () => {
  const app = await deploy();
  const { space } = app;
  await app.edit('2');
  await app.runs('2');
  await isGood(space, 'web');
  const written = (await source(app)).metadata.resourceVersion;

  const undo = await space.cli('undo', 'cm/web', '--to', '1', '--wait');
  expect(undo).toMatchObject({ code: 0, stderr: expect.stringContaining('now get revision 1 (v)') });
  expect([app.values(), revisionsOf(app)]).toEqual([[...'1111'], Array(4).fill('configmap/web=1')]);
  expect((await space.cli('history', 'cm/web', '--revisions')).stdout).toMatch(
    /\n2 .*Good \(.*the source still has it\)/,
  );
  expect((await space.cli('wait', 'cm/web')).stderr).toContain('pods get revision 1, in place of revision 2');

  expect((await space.cli('undo', 'cm/web', '--to', '2', '--wait')).code).toBe(0);
  expect([app.values(), await withdrawalOf(space, 'web')]).toEqual([[...'2222'], undefined]);
  expect((await source(app)).metadata.resourceVersion).toBe(written);
});

it('sources that failed together are withdrawn together, and a fix to one brings back the other', async () => {
  const space = await world.space(VERSIONED);
  await space.apply(configMap('other', { w: '1' }));
  const envFrom = ['web', 'other'].map((name) => ({ configMapRef: { name } }));
  const annotations = { ...QUICK, 'autoapply.io/debounce': '2s' };
  const app = await space.deploy('web', { replicas: 2, annotations, container: { envFrom } });
  await Promise.all([isGood(space, 'web'), isGood(space, 'other')]);
  await space.apply(configMap('web', { v: 'crash' }), configMap('other', { w: '2' }));
  await eventually(async () =>
    expect([await withdrawalOf(space, 'web'), await withdrawalOf(space, 'other')]).toEqual([2, 2]),
  );
  await app.runs('1');

  await app.edit('2');
  await app.runs('2');
  await serves(app, [...'22']);
  expect([app.values('w', 'other'), readersOf(app, '2')]).toEqual([[...'22'], 3]);
});
