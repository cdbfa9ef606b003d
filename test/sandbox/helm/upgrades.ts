import { expect, test } from '@jest/globals';
import { configMap, workload } from '../../../deploy/sandbox/objects.js';
import { App } from '../../support/app.js';
import { AUTO, HELMS, installRelease, VERSIONED } from '../../support/post-rendered.js';
import { world } from './world.js';

const it = test.concurrent;
/** For a test that is not about the soak. */
const QUICK = { 'autoapply.io/min-ready': '0s', 'autoapply.io/debounce': '200ms' };
const [HELM_3, HELM_4] = HELMS;

/**
 * An interrupt fails an upgrade as its timeout does, and can wait until the worker has judged it. But Helm 3 goes on
 * waiting meanwhile, and may take its own rollback's success for the upgrade's, so its hooks are looked for before.
 */
async function giveUp(release, upgrade, { version }) {
  await release.hasRunNoHook();
  expect(upgrade.child.exitCode).toBeNull();
  upgrade.child.kill('SIGTERM');
  expect(await upgrade).toMatchObject({ code: 1, stderr: expect.stringContaining('has been rolled back') });
  await release.isRolledBack({ mayHaveRunHooks: version === HELM_3.version });
}

it.each([
  { ...HELM_3, source: 'ConfigMap' },
  { ...HELM_4, source: 'Secret' },
])('Helm $version ends a good upgrade of a $source once it runs, with each pod replaced once', async (options) => {
  const more = [
    configMap('worker', { v: '1' }),
    workload('StatefulSet', 'worker', { replicas: 1, annotations: QUICK }),
  ];
  const { space, app, helm, upgrade } = await installRelease(world, { ...options, more, annotations: QUICK });
  const other = new App(space, 'StatefulSet', 'worker');
  const untouched = async () => [other.uids, (await other.live()).metadata.generation];
  const before = await untouched();

  expect(await upgrade('2')).toMatchObject({ code: 0 });
  expect([app.values(), app.serving.length, app.seen.size]).toEqual([['2', '2'], 2, 4]);
  expect([await untouched(), (await space.get('v1', 'ConfigMap', 'shipped')).data]).toEqual([before, { v: '2' }]);
  const { stdout: input } = await helm('get', 'manifest', 'shop');
  expect(await world.cli(['wait', '-f', '-', '-n', space.name], { input })).toMatchObject({ code: 0 });
});

it.each([
  { ...HELM_3, kind: 'Deployment', replicas: 1, source: 'Secret', v: 'crash-later' },
  { ...HELM_4, kind: 'StatefulSet', replicas: 2, source: 'Secret', v: 'crash', annotations: QUICK },
  { ...HELM_4, kind: 'Deployment', replicas: 2, source: 'hook', v: 'crash-later' },
])('Helm $version rolls back $v in a $source of a $kind', async (options) => {
  const release = await installRelease(world, options);
  const upgrade = release.upgrade(options.v);
  await release.told('ReleaseFailing', /keep crashing/);
  await giveUp(release, upgrade, options);
});

it('Helm 3 times out on a DaemonSet that is never Ready, and an Event says why', async () => {
  const release = await installRelease(world, { ...HELM_3, kind: 'DaemonSet', annotations: QUICK });
  expect(await release.upgrade('broken', '--timeout=15s')).toMatchObject({ code: 1 });
  await release.isRolledBack();
  await release.told('ReleaseUnproven');
});

it.each([
  { ...HELM_3, namespace: AUTO, words: /undid|undone/i },
  { ...HELM_4, namespace: VERSIONED, words: /withdr/i },
])('Helm $version does not take pods that are healthy on the old content for success ($words)', async (options) => {
  const release = await installRelease(world, { ...options, annotations: QUICK });
  const upgrade = release.upgrade('crash');
  await release.told('ReleaseFailing', options.words);
  await release.app.runs('1');
  await giveUp(release, upgrade, options);
});

it('a workload that has opted out of an edit can still be upgraded', async () => {
  const annotations = { ...QUICK, 'autoapply.io/ignore-sources': 'configmap/web' };
  const { app, upgrade } = await installRelease(world, { ...HELM_4, annotations });
  expect([(await upgrade('2')).code, app.values()]).toEqual([0, ['1', '1']]);
});
