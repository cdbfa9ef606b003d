import { expect, test } from '@jest/globals';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { DEPLOYMENTS } from '../../../kube/resources.js';
import { App } from '../../support/app.js';
import { helmRelease } from '../../support/helm-release.js';
import { eventually, sleep } from '../../support/process.js';
import { dataOf, verdicts } from '../../support/revisions.js';
import { AUTO, deploy, good, QUICK, toldOf, world } from './world.js';

const it = test.concurrent;

/** The hold must land before the first new pod is Ready, and these tests share two cores with others. */
const SLOW = { readyAfter: '3s' };
const summed = (sum) => ({ ...SLOW, podAnnotations: { 'checksum/config': sum } });

async function release(app, value, more = {}) {
  await app.edit(value);
  await app.apply({ ...summed(value), ...more });
}

async function rename(app, name, v) {
  await app.space.apply(configMap(name, { v }));
  await app.apply({ config: name });
}

function isLetGo(app, own) {
  return eventually(async () => {
    const { metadata, spec } = await app.live();
    expect([spec.minReadySeconds, metadata.labels?.['autoapply.io/raised-min-ready-seconds']]).toEqual([
      own,
      undefined,
    ]);
  });
}

it.each(['Deployment', 'StatefulSet', 'DaemonSet'])(
  'the update that a checksum starts in a %s halts at pods that crash later, and goes on with a fix',
  async (kind) => {
    const app = await deploy({ kind, ...summed('1') });
    await sleep(10_000);
    await release(app, 'crash-later');
    expect((await app.reaches('CrashLoop')).causes).toMatchObject([{ source: 'configmap/web', keys: ['v'] }]);
    await eventually(() => expect(toldOf(app.space, 'halted')).toHaveLength(1));
    expect([good(app), app.lowest]).toEqual([3, 3]);

    await release(app, '2', { readyAfter: '200ms' });
    await app.runs('2');
    await isLetGo(app, undefined);
    expect([(await app.status()).reason, app.lowest]).toEqual(['Restarted', 3]);
  },
);

it('an update to a source of a new name halts, and kubectl rollout undo leaves nothing of the hold', async () => {
  const app = await deploy(SLOW);
  const kubectl = (...args) => world.tool('kubectl', 'rollout', ...args, 'deployment/web', '-n', app.space.name);
  await rename(app, 'web-2', 'crash-later');
  expect((await app.reaches('CrashLoop')).causes).toMatchObject([{ source: 'configmap/web-2', keys: [] }]);
  expect([good(app, 'web'), app.lowest, (await kubectl('status', '--timeout=1s')).code]).toEqual([3, 3, 1]);
  expect((await app.space.event('web-2', 'RolloutHalted')).message).toContain('deployment/web has halted (CrashLoop)');

  expect(await kubectl('undo')).toMatchObject({ code: 0 });
  await isLetGo(app, undefined);
  await Promise.all([app.reaches('Restarted'), app.space.change('web-2').reaches('RolledBack')]);
  await eventually(() => expect(app.values('v', 'web')).toEqual([...'1111']));
  expect([app.lowest, toldOf(app.space, 'halted').length]).toEqual([3, 1]);
});

it("Helm's wait fails on a bad config, and a retry, a rollback and the next upgrade meet no conflict", async () => {
  const space = await world.space();
  const app = new App(space, 'Deployment', 'web');
  const helm = helmRelease((...args) => world.tool('helm', ...args, '-n', space.name), 'web', 'v', SLOW);
  expect(await helm.upgrade('1', '--wait')).toMatchObject({ code: 0 });
  await Promise.all([space.recorded('web'), sleep(1000)]);
  app.mark();
  const old = app.uids;

  expect((await helm.upgrade('crash-later', '--wait', '--timeout=20s')).code).toBe(1);
  await app.reaches('CrashLoop');
  // The chart's own value is in force for a moment, in which no pod that crashes must be Ready.
  await Promise.all(
    app.pods.filter(({ uid }) => !old.includes(uid)).map((pod) => world.sandbox.kubelet.setHealth(pod, 'crashing')),
  );
  expect(await helm.upgrade('crash-later')).toMatchObject({ code: 0 });
  await eventually(async () => expect((await app.live()).spec.minReadySeconds).toBe(599));
  expect(await helm.rollback('1', '--wait')).toMatchObject({ code: 0, stderr: '' });
  await app.runs('1');
  expect(await helm.upgrade('2', '--wait')).toMatchObject({ code: 0, stderr: '' });
  await app.runs('2');
  await isLetGo(app, 1);
  expect(app.lowest).toBe(3);
  const { managedFields } = (await app.live()).metadata;
  expect(
    managedFields.filter(({ fieldsV1 }) => fieldsV1['f:spec']?.['f:minReadySeconds']).map(({ manager }) => manager),
  ).toEqual(['helm']);
});

it('a workload whose old pods go at once is judged all the same', async () => {
  const app = await deploy({ kind: 'StatefulSet', replicas: 1, ...summed('1') });
  await release(app, 'crash');
  await app.reaches('CrashLoop');
  await eventually(() => expect(toldOf(app.space, 'halted')).toHaveLength(1));
});

it('consumers that all fail on one edit are told of once', async () => {
  const space = await world.space();
  const apps = await space.deployAll([...'abc'].map((name) => ({ name, ...summed('1') })));
  await apps[0].edit('crash');
  await Promise.all(apps.map((app) => app.apply(summed('2'))));
  await Promise.all(apps.map((app) => app.reaches('CrashLoop')));
  await eventually(async () => expect((await space.change().status()).message).toContain('3 Halted'));
  await eventually(() => expect(toldOf(space, 'halted')).toHaveLength(1));
  expect((await space.events('shared')).map(({ reason }) => reason)).toEqual(['RolloutHalted']);
  const metrics = await (await fetch(`${world.worker.metrics}/metrics`)).text();
  expect(metrics.match(new RegExp(`repeated_failure\\{namespace="${space.name}".*`, 'g'))).toHaveLength(2);
});

it('a change of image alone is not ours', async () => {
  const app = await deploy(SLOW);
  await app.apply({ container: { image: 'app:2' } });
  await eventually(() =>
    expect(app.serving.map(({ raw }) => raw.spec.containers[0].image)).toEqual(Array(4).fill('app:2')),
  );
  expect([(await app.live()).metadata.generation, await app.record()]).toEqual([2, undefined]);
});

it('under Auto, an edit with its checksum is undone, and one with a new image is not', async () => {
  const [alone, imaged] = await Promise.all([deploy(summed('1'), AUTO), deploy(summed('1'), AUTO)]);
  await Promise.all([alone, imaged].map(({ space }) => verdicts(space, 'cm/web', ['Good'])));
  await Promise.all([release(alone, 'crash'), release(imaged, 'crash', { container: { image: 'app:2' } })]);
  await alone.space.change('web').reaches('RolledBack');
  await alone.runs('1');
  expect((await imaged.space.event('web', 'NotUndone')).message).toContain(
    'its template or its images have changed too',
  );
  expect([alone.lowest, await dataOf(imaged.space, 'web')]).toEqual([3, { v: 'crash' }]);
});

it('under Auto, a new name is taken back once, and the next apply meets no conflict', async () => {
  const app = await deploy(SLOW, AUTO);
  const reads = async () => (await app.live()).spec.template.spec.containers[0].envFrom[0].configMapRef.name;
  await rename(app, 'web-2', 'crash');
  expect((await app.space.change('web-2').reaches('RolledBack')).message).toContain(
    'reads configmap/web in place of configmap/web-2 again',
  );
  await app.reaches('Restarted');
  expect([await reads(), app.lowest, (await app.record()).spec.history.map(({ reason }) => reason)]).toEqual([
    'web',
    3,
    ['RolledBack', 'Restarted'],
  ]);
  expect(
    (await app.live()).metadata.managedFields.filter(
      ({ operation, manager }) => operation === 'Update' && manager === 'rollkeeper',
    ),
  ).toEqual([]);

  await app.apply();
  await app.reaches('CrashLoop');
  await eventually(() => expect(toldOf(app.space, 'halted')).toHaveLength(2));
  await world.caughtUp();
  expect([await reads(), toldOf(app.space, 'undone').length]).toEqual(['web-2', 1]);
});

it('the hold outlasts a pause of the Deployment, and the move of its only old pod', async () => {
  const app = await deploy({ ...SLOW, replicas: 1 });
  const [old] = app.pods;
  const holdOf = async () => (await app.live()).spec.minReadySeconds;
  await rename(app, 'web-2', 'crash-later');
  await app.reaches('CrashLoop');
  await app.space.patch('apps/v1', 'Deployment', 'web', { spec: { paused: true } });
  await app.space.delete('v1', 'Pod', old.name);
  await world.caughtUp();
  expect(await holdOf()).toBe(599);
  await app.space.patch('apps/v1', 'Deployment', 'web', { spec: { paused: false } });
  await app.reaches('CrashLoop');
  await world.caughtUp();
  expect([await holdOf(), good(app, 'web')]).toEqual([599, 1]);
});

it('the hold stays while the only old pod is made again', async () => {
  const app = await deploy({ ...SLOW, replicas: 1 });
  const [old] = app.pods;
  await rename(app, 'web-2', 'crash-later');
  await app.reaches('CrashLoop');
  await eventually(async () => expect((await app.live()).spec.minReadySeconds).toBe(599));
  const { generation } = (await app.live()).metadata;
  await app.space.delete('v1', 'Pod', old.name);
  await eventually(() => expect(app.uids).not.toContain(old.uid));
  await world.caughtUp();
  expect((await app.live()).metadata.generation).toBe(generation);
  await eventually(() => expect(good(app, 'web')).toBe(1));
});

it('a field that a killed worker has left in its own name is given up', async () => {
  const app = await deploy({ replicas: 1 });
  await app.space.api.merge(DEPLOYMENTS, { namespace: app.space.name, name: 'web' }, { spec: { minReadySeconds: 5 } });
  await eventually(async () => {
    const { metadata, spec } = await app.live();
    expect([spec.minReadySeconds, metadata.managedFields.some(({ manager }) => manager === 'rollkeeper')]).toEqual([
      5,
      false,
    ]);
  });
});

it('what an update leaves stale waits for its window', async () => {
  const annotations = { ...QUICK, 'autoapply.io/windows': '[{"cron": "0 0 29 2 *", "duration": "1s"}]' };
  const spec = { updateStrategy: { rollingUpdate: { partition: 1 } } };
  const app = await deploy({ kind: 'StatefulSet', replicas: 2, spec, annotations, ...summed('1') });
  await release(app, '2');
  await eventually(() => expect([app.values(), app.serving.length]).toEqual([['1', '2'], 2]));
  await app.reaches('OutsideWindow');
  expect(app.removed).toEqual(['web-1']);
});

it('a workload whose new image is stuck is not the canary of an edit', async () => {
  const space = await world.space();
  const [stuck, other] = await space.deployAll(['a', 'b'].map((name) => ({ name, annotations: QUICK })));
  await stuck.apply({ readyAfter: '1h', container: { image: 'app:2' } });
  await other.edit('2');
  await other.runs('2');
});

it('a crash in the bake of an update with a new image is not laid to the config', async () => {
  const app = await deploy({ replicas: 2, annotations: { ...QUICK, 'autoapply.io/bake': '1h' }, ...summed('1') }, AUTO);
  await verdicts(app.space, 'cm/web', ['Good']);
  await release(app, '2', { container: { image: 'app:2' } });
  await app.reaches('Baking');
  await Promise.all(app.pods.map((pod) => world.sandbox.kubelet.setHealth(pod, 'crashing')));
  await eventually(async () =>
    expect((await app.space.client.revisions('cm/web'))[1].note).toContain(
      'its template or its images have changed too',
    ),
  );
  expect(await dataOf(app.space, 'web')).toEqual({ v: '2' });
});

it('config that passed under another image gets a first pod', async () => {
  const app = await deploy({ annotations: QUICK, ...summed('1') });
  await release(app, '2', { container: { image: 'app:2' } });
  await app.runs('2');
  await app.edit('1');
  await app.runs('1');
  expect(await world.historyText(app.id)).toContain('Canary: start 1 extra pod');
});

it('an update whose template is applied before its source halts too', async () => {
  const app = await deploy(summed('1'));
  await app.apply(summed('2'));
  await app.edit('crash-later');
  await app.reaches('CrashLoop');
  expect([app.lowest, (await app.live()).spec.minReadySeconds]).toEqual([3, 599]);
});
