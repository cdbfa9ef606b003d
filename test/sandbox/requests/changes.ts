import { expect, test } from '@jest/globals';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { sleep } from '../../support/process.js';
import { deploy, world } from './world.js';

const it = test.concurrent;

it('a cancel of a change reaches a workload that has halted on its last batch', async () => {
  const app = await deploy({ kind: 'StatefulSet', replicas: 1 });
  await app.edit('crash');
  await app.space.change('web').reaches('CrashLoop');
  await app.space.change('web').signal('cancel');
  await Promise.all([app, app.space.change('web')].map((one) => one.reaches('CancelRequested')));
});

it("a change's yolo ends with it, and does not rush a workload that opts in later", async () => {
  const space = await world.space();
  const [rushed, late] = await space.deployAll([
    { name: 'rushed' },
    { name: 'late', annotations: { 'autoapply.io/ignore': 'true' } },
  ]);
  await rushed.block();
  await rushed.edit('2');
  await space.change().reaches('DisruptionBudget');
  await space.change().signal('yolo');
  await space.change().reaches('Rushed');
  await late.apply({ annotations: {} });
  await late.runs('2');
  expect([(await late.status()).reason, late.lowest]).toEqual(['Restarted', 1]);
});

it("a change's old resume does not lift a later pause", async () => {
  const space = await world.space();
  await space.apply(configMap('other', { v: '1' }));
  const container = { envFrom: ['shared', 'other'].map((name) => ({ configMapRef: { name } })) };
  const [slow, quick] = await space.deployAll([{ name: 'slow' }, { name: 'quick', container }]);
  await slow.block();
  await slow.edit('2');
  await Promise.all([slow.reaches('DisruptionBudget'), quick.runs('2')]);
  await space.change().signal('pause');
  await slow.reaches('PauseRequested');
  await space.change().signal('resume');
  await slow.reaches('DisruptionBudget');

  await quick.block();
  await space.apply(configMap('other', { v: '2' }));
  await quick.reaches('DisruptionBudget');
  await quick.signal('pause');
  await quick.reaches('PauseRequested');
  await Promise.all([quick.unblock(), slow.unblock(), slow.edit('3')]);
  await slow.runs('3');
  expect([(await quick.status()).reason, quick.values()]).toEqual(['PauseRequested', ['2', '2']]);
});

it('a cancel stands when a source is ignored afterwards', async () => {
  const space = await world.space();
  await space.apply(configMap('other', { v: '1' }));
  const container = { envFrom: ['web', 'other'].map((name) => ({ configMapRef: { name } })) };
  const app = await space.deploy('web', { replicas: 2, container });
  await app.block();
  await app.edit('2');
  await app.reaches('DisruptionBudget');
  await app.signal('cancel');
  await app.reaches('CancelRequested');
  await Promise.all([app.unblock(), app.apply({ annotations: { 'autoapply.io/ignore-sources': 'configmap/other' } })]);
  await world.caughtUp();
  expect(app.removed).toEqual([]);
});

it('a cancel of a change through one record reaches a workload that rolls out a second source with it', async () => {
  const space = await world.space();
  await space.apply(configMap('other', { v: '1' }));
  const container = { envFrom: ['shared', 'other'].map((name) => ({ configMapRef: { name } })) };
  const apps = await space.deployAll([{ name: 'one' }, { name: 'both', container }]);
  await Promise.all(apps.map((app) => app.block()));
  await Promise.all([apps[0].edit('2'), space.apply(configMap('other', { v: '2' }))]);
  await Promise.all([...apps.map((app) => app.reaches('DisruptionBudget')), space.recorded('other', 1), sleep(1000)]);
  const pendingRequests = [{ control: 'cancel', change: 'configmap/shared' }];
  await space.patch('autoapply.io/v1alpha1', 'RestartRecord', 'deployment-one', { spec: { pendingRequests } });
  await Promise.all(apps.map((app) => app.reaches('CancelRequested')));
});

it('a restart with yolo rushes a rollout that has halted on its last batch', async () => {
  const app = await deploy({ kind: 'StatefulSet', replicas: 1 });
  await app.edit('crash');
  await app.reaches('CrashLoop');
  await app.space.client.restart(app.target, { yolo: true });
  await app.reaches('Rushed');
});
