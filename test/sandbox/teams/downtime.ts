import { expect, test } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { eventually, sleep } from '../../support/process.js';
import { object } from '../../support/sets.js';
import { blocked, deploy, member, world } from './world.js';

test('a record that names no real workload keeps nobody in the queue', async () => {
  const app = await deploy();
  const spec = { admitted: true, workload: { apiVersion: '', kind: 'Nothing', name: 'forged' } };
  await app.space.apply(
    policy('one', { maxConcurrentRollouts: 1 }),
    object('autoapply.io/v1alpha1', 'RestartRecord', 'nothing-forged', { spec }),
  );
  await app.edit('2');
  await app.runs('2');
  await app.space.delete('autoapply.io/v1alpha1', 'AutoApplyConfig', 'one');
  expect(app.batches).toEqual([1, 1]);
});

test('requests to a change that no worker hears hold from its first step, and cover no unseen edit', async () => {
  const [paused, rushed] = await Promise.all([blocked(), blocked()]);
  const admins = await Promise.all([member(paused.space), member(rushed.space)]);
  // The server's clock has seconds only, and a stored request knows the edit that it is for by its time.
  await Promise.all([world.worker.daemon.stop(), sleep(1000)]);
  await Promise.all([paused.unblock(), rushed.edit('3')]);
  const replies = await Promise.all([admins[0].cli('pause', 'cm/web'), admins[1].cli('yolo', 'cm/web', '--yes')]);
  expect(replies).toMatchObject(Array(2).fill({ code: 1, stderr: expect.stringContaining('is stored') }));

  await world.startWorker();
  await paused.reaches('PauseRequested');
  await rushed.space.recorded('web', 2);
  await world.caughtUp();
  await rushed.reaches('DisruptionBudget');
  expect([paused.removed, rushed.removed]).toEqual([[], []]);
});

test('a request covers no edit that follows it, however soon', async () => {
  const apps = await Promise.all([blocked(), blocked(), deploy(), deploy()]);
  const [cancelled, rushed, byKubectl, byClient] = apps;
  await Promise.all([byKubectl.block(), byClient.block(), world.worker.daemon.stop()]);
  const ask = (app, request) =>
    app.space.patch('autoapply.io/v1alpha1', 'RestartRecord', 'deployment-web', {
      spec: { pendingRequests: [request] },
    });
  const workload = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
  const spec = { workload, pendingRequests: [{ control: 'restart', yolo: true }] };
  await expect(byClient.space.client.restart(byClient.target, { yolo: true })).rejects.toThrow('is stored');
  // So that all of this falls into one second of the server's clock.
  await sleep(1000 - (Date.now() % 1000));
  await Promise.all([
    ask(cancelled, { control: 'cancel', change: 'configmap/web' }),
    ask(rushed, { control: 'yolo', change: 'configmap/web' }),
    byKubectl.space.apply(object('autoapply.io/v1alpha1', 'RestartRecord', 'deployment-web', { spec })),
  ]);
  await Promise.all(apps.map((app) => app.edit('3')));

  await world.startWorker();
  await world.caughtUp();
  for (const app of apps) await app.reaches('DisruptionBudget', 'Rushed', 'CancelRequested');
  expect(apps.map((app) => app.removed)).toEqual([[], [], [], []]);
  await Promise.all(apps.map((app) => app.unblock().then(() => app.runs('3'))));
  expect(apps.map((app) => app.lowest)).toEqual([1, 1, 1, 1]);
});

test('no command passes an edit that no worker has recorded, or a Secret that is no longer watched', async () => {
  const space = await world.space();
  const secret = (v) => object('v1', 'Secret', 'db', { stringData: { v } });
  await space.apply(secret('1'));
  const annotations = { 'autoapply.io/extra-sources': 'secret/db' };
  const [app] = await Promise.all([deploy(), space.deploy('web', { replicas: 1, annotations })]);
  await Promise.all([app.edit('2').then(() => app.runs('2')), space.recorded('db', 0, 'secret')]);
  // A change ends after its workloads, and only a worker can give the status of a workflow that still runs.
  for (const { workflow } of [app, app.space.change('web')])
    await eventually(async () => expect((await workflow.describe()).status.name).toBe('COMPLETED'));
  await world.worker.daemon.stop();

  await Promise.all([app.edit('3'), space.apply(secret('2'))]);
  const { client } = app.space;
  const unrecorded = expect.stringContaining('Waiting for a worker to record the latest write to configmap/web');
  expect(await client.wait('configmap/web', { timeout: 0 })).toMatchObject({ outcome: 'timeout', message: unrecorded });
  for (const target of [app.target, 'configmap/web'])
    expect(await client.status(target)).toMatchObject({ phase: 'Pending', message: unrecorded });
  expect((await app.space.cli('explain', app.target)).stdout).toEqual(unrecorded);

  world.flags = world.flags.filter((flag) => flag !== '--watch-secrets');
  await world.startWorker();
  expect(await client.wait('configmap/web')).toMatchObject({ outcome: 'current' });
  expect(app.values()).toEqual(['3', '3']);
  await eventually(async () =>
    expect(await space.client.wait('secret/db', { timeout: 0 })).toMatchObject({
      outcome: 'failed',
      message: expect.stringContaining('secret/db is no longer watched'),
    }),
  );
});

test('wait fails in a namespace that the worker does not watch', async () => {
  const [watched, { space }] = await Promise.all([world.space(), deploy({ replicas: 1 })]);
  await world.worker.daemon.stop();
  await world.startWorker(['--namespaces', watched.name]);
  expect(await space.client.wait('deployment/web')).toMatchObject({
    outcome: 'failed',
    message: expect.stringContaining("is not among the worker's --namespaces"),
  });
});
