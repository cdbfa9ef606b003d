import { expect, test } from '@jest/globals';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { CONFIG_MAPS, pathOf } from '../../../kube/resources.js';
import { App } from '../../support/app.js';
import { argoHealth, fluxHealth } from '../../support/health-checks.js';
import { eventually } from '../../support/process.js';
import { verdicts } from '../../support/revisions.js';
import { deploy, reaches, sourceOf, toolsSay, tracesOn, versionsOf, wasNeverEarly, world } from './world.js';

const it = test.concurrent;
const EARLIER_WAVE = { annotations: { 'argocd.argoproj.io/sync-wave': '-1' } };

const write = (space, method, type, fieldManager, body) =>
  space.api.transport.json({
    method,
    path: pathOf(CONFIG_MAPS, space.name, 'web'),
    headers: { 'content-type': `application/${type}` },
    query: { fieldManager },
    body,
  });
const applyUnforced = (space, data) => write(space, 'PATCH', 'apply-patch+yaml', 'sandbox', configMap('web', data));

it('an edit is Progressing until it runs, a crashing one is Degraded, and its fix is Healthy', async () => {
  const app = await deploy();
  const { space } = app;
  await applyUnforced(space, { v: '2', password: 'confidential' });
  await reaches(space, 'Healthy', /^The config is running and healthy in 1 workload\.$/);
  expect([app.removed.length, (await space.history('web')).spec]).toMatchObject([2, { changes: 1, writer: 'sandbox' }]);

  await applyUnforced(space, { v: 'crash', password: 'confidential' });
  await reaches(space, 'Degraded', /^deployment\/web: Cause: configmap\/web \(key v\), written by sandbox .*CrashLoop/);
  await applyUnforced(space, { v: '3' });
  const fixedAt = (await sourceOf(space)).metadata.resourceVersion;
  await reaches(space, 'Healthy');
  await wasNeverEarly(app);
  const sinceFix = versionsOf(space).filter(({ metadata }) => Number(metadata.resourceVersion) >= Number(fixedAt));
  expect(sinceFix.flatMap(toolsSay)).not.toContain('Degraded');
  expect(JSON.stringify(versionsOf(space).map(({ metadata }) => metadata))).not.toContain('confidential');
});

it('an edit that only removes a key leaves no time, and is Progressing all the same', async () => {
  const app = await deploy({ data: { v: '1', old: 'x' } });
  const times = ({ metadata }) => metadata.managedFields.map(({ time }) => time);
  const before = await sourceOf(app.space);
  const after = await app.space.patch('v1', 'ConfigMap', 'web', { data: { old: null } });
  expect([times(after), toolsSay(after)]).toEqual([times(before), ['Progressing', 'Progressing']]);
  await reaches(app.space, 'Healthy');
  await wasNeverEarly(app);
  expect((await app.space.history('web')).spec.writer).toBeUndefined();
});

it('a replace wipes the verdict, and is Progressing all the same', async () => {
  const app = await deploy();
  const replaced = await write(app.space, 'PUT', 'json', 'argocd-controller', configMap('web', { v: '2' }));
  expect([replaced.metadata.annotations, toolsSay(replaced)]).toEqual([undefined, ['Progressing', 'Progressing']]);
  await reaches(app.space, 'Healthy');
  await wasNeverEarly(app);
});

it('no verdict counts for an edit of its own second', async () => {
  const app = await deploy();
  // The second edit puts back what runs, so the first version that may be Healthy is at hand at once.
  for (const value of ['crash', '1']) await app.edit(value);
  await reaches(app.space, 'Healthy');
  const judged = await sourceOf(app.space);
  await app.edit('2');
  await reaches(app.space, 'Healthy');
  await wasNeverEarly(app);

  const { time } = judged.metadata.managedFields.find(({ manager }) => manager === 'rollkeeper-health');
  for (const entry of judged.metadata.managedFields) entry.time = time;
  expect(toolsSay(judged)).toEqual(['Progressing', 'Progressing']);
});

it('a write to the metadata restarts nothing, and settled verdicts are not written again', async () => {
  const space = await world.space();
  await space.apply(configMap('other', { w: '1' }));
  const envFrom = ['web', 'other'].map((name) => ({ configMapRef: { name } }));
  const app = await space.deploy('web', { replicas: 2, container: { envFrom } });
  for (const name of ['web', 'other']) await reaches(space, 'Healthy', '', name);
  const labelled = await space.patch('v1', 'ConfigMap', 'web', { metadata: { labels: { team: 'shop' } } });
  expect(toolsSay(labelled)).toEqual(['Healthy', 'Healthy']);

  // One by the writer of the values looks like an edit, until the worker has seen that it is none.
  await space.apply(configMap('web', { v: '1' }, { labels: { chart: '2' } }));
  await reaches(space, 'Healthy');
  const counts = () => ['web', 'other'].map((name) => versionsOf(space, name).length);
  const settled = counts();
  await world.caughtUp();
  expect([counts(), app.removed, (await space.history('web')).spec.changes]).toEqual([settled, [], 0]);
});

it('a source that nobody reads has no verdict, and loses it when it goes out of use', async () => {
  const { space } = await deploy();
  await space.apply(configMap('unread', { v: '1' }));
  await space.delete('apps/v1', 'Deployment', 'web');
  await eventually(async () => expect(tracesOn(await sourceOf(space))).toEqual([]));
  await space.apply(configMap('web', { v: 'crash' }), configMap('unread', { v: 'crash' }));
  for (const name of ['web', 'unread']) expect(toolsSay(await sourceOf(space, name))).toEqual(['Healthy', 'Healthy']);
  expect(versionsOf(space, 'unread').flatMap(tracesOn)).toEqual([]);
});

it('an edit that is ignored is Healthy, with a warning', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/ignore': 'true' } });
  await app.edit('crash');
  await reaches(app.space, 'Healthy', /^Nothing needs restarting\. warning: deployment\/web: 2 pods keep older values/);
});

it('a source that asks for a verdict is Progressing from its creation, also if nobody reads it', async () => {
  const space = await world.space();
  const asking = { annotations: { 'autoapply.io/report-health': 'true' } };
  await new App(space, 'Deployment', 'web', { replicas: 2 }).apply();
  await space.apply(configMap('web', { v: 'crash' }, asking), configMap('unread', {}, asking));
  await reaches(space, 'Degraded', /Pods keep crashing/);
  await reaches(space, 'Healthy', /^Nothing needs restarting\.$/, 'unread');
  expect(versionsOf(space).flatMap(toolsSay)).not.toContain('Healthy');
});

it('a source in an earlier wave lets the sync go on, and then follows the new template', async () => {
  const app = await deploy();
  const { space } = app;
  await space.apply(configMap('web', { v: '2' }, EARLIER_WAVE));
  await eventually(() => {
    const passing = versionsOf(space).find((one) => /^No pod runs it yet/.test(argoHealth(one).message));
    expect(toolsSay(passing)).toEqual(['Healthy', 'Progressing']);
  });
  await app.apply({ container: { image: 'app:2' } });
  await reaches(space, 'Healthy', /running and healthy/);
  await wasNeverEarly(app, [fluxHealth]);
});

it('a source in an earlier wave does not hold up the wave that mends its reader', async () => {
  const space = await world.space();
  await space.apply(configMap('web', { v: '1' }, EARLIER_WAVE));
  await new App(space, 'Deployment', 'web', { replicas: 1, pod: { nodeSelector: { no: 'such' } } }).apply();
  await reaches(space, 'Healthy', /^Nothing needs restarting/);
});

it('an undo is not put off by a verdict, and is Degraded, as is the edit when it comes back', async () => {
  const app = await deploy({}, { annotations: { 'autoapply.io/rollback': 'Auto' } });
  const { space } = app;
  await verdicts(space, 'cm/web', ['Good']);
  // A verdict comes between the plan and the write of the undo, and another before it hands its keys back.
  const interrupted = new Set();
  world.proxy.meddle = async ({ path, body }) => {
    if (!path.includes(`/${space.name}/configmaps/web`) || !path.includes('rollkeeper-undo')) return;
    const step = path.includes('dryRun') ? 'plan' : body.includes('managedFields') ? 'release' : 'write';
    if (interrupted.has(step)) return;
    interrupted.add(step);
    const metadata = { annotations: { 'autoapply.io/health-message': step } };
    await write(space, 'PATCH', 'merge-patch+json', 'rollkeeper-health', { metadata });
  };
  await app.edit('crash');
  await reaches(space, 'Degraded', /^Undid revision 2 of configmap\/web, written by sandbox/);
  expect([...interrupted]).toEqual(expect.arrayContaining(['write', 'release']));
  await app.runs('1');
  await reaches(space, 'Degraded', /^Undid revision 2/);

  await applyUnforced(space, { v: 'crash' });
  await reaches(space, 'Degraded', /KnownBad/);
  await applyUnforced(space, { v: '1' });
  await reaches(space, 'Healthy');
  await wasNeverEarly(app);
});

it('an edit that versioned config has withdrawn is Degraded until the next', async () => {
  const app = await deploy({}, { labels: { 'autoapply.io/versioned-config': 'true' } });
  const { space } = app;
  await verdicts(space, 'cm/web', ['Good']);
  await app.edit('crash');
  await app.space.change('web').reaches('RolledBack');
  await app.runs('1');
  await reaches(space, 'Degraded', /^Withdrew revision 2 of configmap\/web/);
  await app.edit('1');
  await reaches(space, 'Healthy');
  await wasNeverEarly(app);
});
