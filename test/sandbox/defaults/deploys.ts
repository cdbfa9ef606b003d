import { expect, test } from '@jest/globals';
import { configMap, podTemplate, workload } from '../../../deploy/sandbox/objects.js';
import { App } from '../../support/app.js';
import { folderOf } from '../../support/files.js';
import { helmRelease } from '../../support/helm-release.js';
import { eventually, sleep } from '../../support/process.js';
import { AUTO, QUICK, toldOf, world } from './world.js';

const it = test.concurrent;

/** It is suspended, and so runs for as long as a test wants. */
const migration = (annotations, name = 'migrate') => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name, annotations },
  spec: {
    suspend: true,
    template: podTemplate(name, { config: 'web', probe: false, pod: { restartPolicy: 'Never' } }),
  },
});
const finish = (space, name = 'migrate') => space.patch('batch/v1', 'Job', name, { spec: { suspend: false } });
const waitsFor = (app, doing) =>
  eventually(async () => {
    const status = await app.status();
    expect(`${status.reason}: ${status.message}`).toMatch(new RegExp(`^DeployUnderWay: .* ${doing}`));
    return status;
  });
const isGood = (space) =>
  eventually(async () => expect((await space.client.revisions('cm/web')).at(-1)?.lastGood).toBe(true));

it("a hook's config waits for the migration and the image, and no old image runs on it", async () => {
  const space = await world.space(AUTO);
  const app = new App(space, 'Deployment', 'web');
  const hook = { 'helm.sh/hook': 'pre-install,pre-upgrade', 'helm.sh/hook-weight': '-1' };
  const chart = folderOf({
    'Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0' },
    'templates/config.yaml': configMap('web', { v: '{{ .Values.v }}' }, { annotations: hook }),
    'templates/job.yaml': migration({ 'helm.sh/hook': 'pre-upgrade', 'helm.sh/hook-delete-policy': 'hook-succeeded' }),
    'templates/app.yaml': workload('Deployment', 'web', {
      annotations: QUICK,
      container: { image: 'app:{{ .Values.v }}' },
    }),
  });
  const upgrade = (v) =>
    world.tool('helm', 'upgrade', '--install', 'web', chart, '-n', space.name, '--set-string', `v=${v}`, '--wait');
  expect(await upgrade('1')).toMatchObject({ code: 0 });
  await Promise.all([isGood(space), sleep(1000)]);

  const upgraded = upgrade('2');
  expect((await waitsFor(app, 'is running job/migrate')).until).toBeUndefined();
  await finish(space);
  expect(await upgraded).toMatchObject({ code: 0 });
  await app.runs('2');
  const ran = [...app.seen.values()].map(
    ({ uid, raw }) => `${raw.spec.containers[0].image} on ${world.sandbox.kubelet.configs.get(uid)['web/v']}`,
  );
  expect(ran.sort()).toEqual([...Array(4).fill('app:1 on 1'), ...Array(4).fill('app:2 on 2')]);
});

it('a sync in waves that brings no new template is rolled out when it has ended, whatever runs after it', async () => {
  const space = await world.space();
  const wave = (number) => ({ 'argocd.argoproj.io/sync-wave': `${number}` });
  const app = await space.deploy('web', { annotations: { ...QUICK, ...wave(1) } });
  await space.apply(
    configMap('web', { v: '2' }, { annotations: wave(-1) }),
    migration(),
    migration({ 'argocd.argoproj.io/hook': 'PostSync' }, 'smoke-test'),
  );
  expect((await waitsFor(app, 'is running job/migrate before')).message).toMatch(
    /: rollkeeper restart deployment\/web -n test-\d+$/,
  );
  await space.delete('batch/v1', 'Job', 'migrate');
  await waitsFor(app, 'may yet write');
  expect(app.values()).toEqual([...'1111']);
  await app.runs('2');
});

it('a restart passes a deploy that never ends', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { annotations: QUICK });
  const annotations = { 'argocd.argoproj.io/hook': 'PreSync' };
  await space.apply(configMap('web', { v: '2' }, { annotations }), migration(annotations));
  await waitsFor(app, 'is running');
  await space.client.restart('deployment/web');
  await app.runs('2');
});

it.each([
  ['after the undo has been recorded', (app) => app.runs('1')],
  [
    'at the very moment of the undo',
    (app) => eventually(async () => expect((await app.space.get('v1', 'ConfigMap', 'web')).data.v).toBe('1')),
  ],
])('content that a deploy tool puts back %s is told of at once, with what reads it', async (_, undone) => {
  const space = await world.space(AUTO);
  const volumes = [{ name: 'config', configMap: { name: 'web' } }];
  const container = { volumeMounts: [{ name: 'config', mountPath: '/config' }] };
  const app = await space.deploy('web', { annotations: QUICK, pod: { volumes }, container });
  await isGood(space);
  await app.edit('crash');
  await eventually(async () => expect((await space.client.revisions('cm/web'))[1].verdict).toMatch(/Failed|Undone/));
  await undone(app);
  await app.edit('crash');
  const comebacks = () => toldOf(space, 'halted').filter(({ reason }) => reason === 'KnownBad');
  await eventually(() => expect(comebacks()).toHaveLength(1));
  // The extra pod may still be there, on what the undo restored.
  expect(comebacks()[0]).toMatchObject({
    target: 'configmap/web',
    message: expect.stringMatching(
      /has put content back into configmap\/web .* It reaches the mounted files of [45] pods \(web-/,
    ),
  });
  await app.reaches('KnownBad');
  await app.edit('1');
  await app.runs('1');
  expect(comebacks()).toHaveLength(1);
});

it('the undo of what Helm wrote says that its release still holds it', async () => {
  const space = await world.space(AUTO);
  const run = (...args) => world.tool('helm', ...args, '-n', space.name);
  const helm = helmRelease(run, 'web', 'v', { annotations: QUICK, podAnnotations: {} });
  expect(await helm.upgrade('1', '--wait')).toMatchObject({ code: 0 });
  await Promise.all([isGood(space), sleep(1000)]);
  await helm.upgrade('crash');
  expect((await space.event('web', 'Undone')).message).toContain('The Helm release web holds the bad value');
});
