import { expect, test } from '@jest/globals';
import { budget, configMap, oneToANode } from '../../../deploy/sandbox/objects.js';
import { eventually } from '../../support/process.js';
import { startWorker, world } from './world.js';

const removed = (apps) => apps.map((app) => app.removed.length);
const reads = (key) => ({
  container: { envFrom: [], env: [{ name: 'V', valueFrom: { configMapKeyRef: { name: 'shared', key } } }] },
});

test('twenty workloads lose no pod to a bad config, across a kill -9, and recover on the fix', async () => {
  const space = await world.space();
  const apps = await space.deployAll(Array.from({ length: 20 }, (_, n) => ({ name: `app-${n}` })));
  await apps[0].edit('crash');
  await eventually(async () =>
    expect((await space.change().status()).message).toMatch(
      /^20 workloads: 20 Halted\. deployment\/app-0: New pods keep crashing/,
    ),
  );
  await world.killWorker();
  await startWorker();
  expect((await space.cli('status', 'cm/shared')).stdout).toMatch(/deployment\/app-7 +Halted +CanaryFailed/);
  expect((await space.client.explain('deployment/app-7')).message).toContain(
    'The canary for configmap/shared, in deployment/app-0',
  );
  expect([apps.flatMap((app) => app.removed), apps[0].values()]).toEqual([[], ['1', '1', 'crash']]);

  await apps[0].edit('2');

  expect((await space.change().reaches('Restarted')).progress).toEqual({ done: 20, total: 20 });
  expect(apps.flatMap((app) => app.values())).toEqual(Array(40).fill('2'));

  expect([removed(apps), Math.min(...apps.map((app) => app.lowest))]).toEqual([[3, ...Array(19).fill(2)], 1]);
});

test.concurrent(
  'the canary is one that can spare a pod; an unrelated edit costs no second pod, and an undo mends it',
  async () => {
    const space = await world.space();
    const apps = await space.deployAll(
      [
        { name: 'a-blocked' },
        { name: 'b-broken' },
        { name: 'c-single', kind: 'ReplicaSet', replicas: 1 },
        { name: 'd-fit' },
      ].map((app) => ({ ...app, ...reads('v') })),
    );
    await space.apply(budget('a-blocked', { minAvailable: 2 }));
    await world.sandbox.kubelet.setHealth(apps[1].pods[0], 'unready');
    await world.caughtUp();
    await apps[0].edit('crash');
    await apps[0].reaches('CanaryFailed');
    await apps[0].edit('crash', { unread: 'x' });
    await space.recorded('shared', 2);
    await world.caughtUp();
    await apps[0].reaches('CanaryFailed');
    expect(apps.map((app) => app.seen.size)).toEqual([2, 2, 1, 3]);

    await apps[0].edit('1');
    await apps[3].runs('1');
    expect(removed(apps)).toEqual([0, 0, 0, 1]);
  },
);

test.concurrent('the canary is never the only pod that serves', async () => {
  const space = await world.space();
  const annotations = { 'autoapply.io/health-timeout': '2s' };
  const app = await space.deploy('web', { replicas: 1, annotations, pod: oneToANode('web', 'node-1') });
  await app.apply({ replicas: 2 });
  await eventually(() => {
    expect(app.pods).toHaveLength(2);
    expect(app.pods.flatMap(({ raw }) => raw.status.conditions ?? []).map(({ reason }) => reason)).toContain(
      'Unschedulable',
    );
  });
  await app.edit('2');
  await eventually(async () =>
    expect((await app.reaches('HealthTimeout')).message).toMatch(/Unschedulable.*1 of 2 must stay available/),
  );
  expect([app.lowest, app.values()]).toEqual([1, ['1', undefined]]);
});

test.concurrent('the rest wait out the longest soak', async () => {
  const space = await world.space();
  const [first, second] = await space.deployAll([{ name: 'a', replicas: 4 }, { name: 'b' }]);
  await first.edit('2');
  await Promise.all([first.runs('2'), second.runs('2')]);
  const ready = ({ raw }) => Date.parse(raw.status.conditions.find(({ type }) => type === 'Ready').lastTransitionTime);
  const born = Math.min(...second.pods.map(({ raw }) => Date.parse(raw.metadata.creationTimestamp)));
  expect(born - Math.min(...first.pods.map(ready))).toBeGreaterThanOrEqual(2000);
  expect(first.batches).toEqual([3, 1]);
  expect(await space.change().timeline()).toContainEqual(expect.stringContaining('the canary in deployment/a'));
});

test.concurrent('each changed key gets a canary that reads it', async () => {
  const space = await world.space();
  const data = { v: '1', w: '1' };
  const apps = await space.deployAll(
    [
      { name: 'a', ...reads('v') },
      { name: 'b', ...reads('w') },
      { name: 'c', ...reads('w') },
    ].map((app) => ({ ...app, data })),
  );
  await space.apply(configMap('shared', { v: '2', w: 'crash' }));
  await apps[2].reaches('CanaryFailed');
  expect(apps.map((app) => app.seen.size)).toEqual([3, 3, 2]);
});

test.concurrent('among single replicas, the canary is a surge pod, and no old pod is lost', async () => {
  const space = await world.space();
  const apps = await space.deployAll([
    { name: 'a', replicas: 1 },
    { name: 'b', replicas: 1 },
  ]);
  await apps[0].edit('crash');
  await apps[1].reaches('CanaryFailed');
  expect(removed(apps)).toEqual([0, 0]);
  await apps[0].edit('2');
  await Promise.all(apps.map((app) => app.runs('2')));
  expect(apps.map((app) => app.lowest)).toEqual([1, 1]);
});

test.concurrent('two changes at once share one canary, and yolo on a change skips it everywhere', async () => {
  const space = await world.space();
  await space.apply(configMap('other', { v: '1' }));
  const container = { envFrom: ['shared', 'other'].map((name) => ({ configMapRef: { name } })) };
  const annotations = { 'autoapply.io/debounce': '2s' };
  const apps = await space.deployAll(['a', 'b', 'c'].map((name) => ({ name, container, annotations })));
  await space.recorded('other');
  await space.apply(configMap('shared', { v: '2' }), configMap('other', { v: 'crash' }));
  await apps[2].reaches('CanaryFailed');
  expect(apps.map((app) => app.seen.size)).toEqual([3, 2, 2]);
  await space.change('other').reaches('CrashLoop', 'CanaryFailed');
  await space.client.signal('configmap/other', 'yolo');
  await space.change('other').reaches('Rushed');
  await eventually(() => expect(removed(apps)).toEqual([2, 2, 2]));
});

test.concurrent('a canary that a budget blocks gives way to a workload whose budget is lifted', async () => {
  const [first, second] = await (await world.space()).deployAll([{ name: 'a' }, { name: 'b' }]);
  await Promise.all([first.block(), second.block()]);
  await first.edit('2');
  await Promise.all([first.reaches('DisruptionBudget'), second.reaches('AwaitingCanary')]);
  await second.unblock();
  await second.runs('2');
  expect(first.removed).toEqual([]);
});

test.concurrent('the paused canary of another change does not hold this one up', async () => {
  const space = await world.space();
  await space.apply(configMap('other', { v: '1' }));
  const container = { envFrom: ['shared', 'other'].map((name) => ({ configMapRef: { name } })) };
  const [paused, free] = await space.deployAll([{ name: 'a', container }, { name: 'b' }]);
  await Promise.all([paused.block(), space.recorded('other')]);
  await space.apply(configMap('other', { v: '2' }));
  await paused.reaches('DisruptionBudget');
  await paused.signal('pause');
  await free.edit('2');
  await free.runs('2');
  expect(paused.seen.size).toBe(2);
});
