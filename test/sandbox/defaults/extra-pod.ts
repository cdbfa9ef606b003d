import { expect, test } from '@jest/globals';
import { budget } from '../../../deploy/sandbox/objects.js';
import { eventually, sleep } from '../../support/process.js';
import { deploy, good, isLeftWith, QUICK, released, toldOf, world } from './world.js';

const it = test.concurrent;

it('a crashing edit to a source of 8 workloads costs no pod, and is told of once', async () => {
  const space = await world.space();
  const apps = await space.deployAll([...'abcdefgh'].map((name) => ({ name, replicas: 4 })));
  const before = apps.map(({ uids }) => uids);
  await apps[0].edit('crash');
  await apps[0].reaches('CrashLoop');
  await Promise.all(apps.slice(1).map((app) => app.reaches('CanaryFailed')));
  expect(apps.flatMap((app) => app.values()).sort()).toEqual([...Array(32).fill('1'), 'crash']);
  await eventually(() => expect(toldOf(space, 'halted')).toHaveLength(1));

  await apps[0].edit('1');
  await apps[0].runs('1');
  await space.change().reaches('Restarted', 'UpToDate');
  expect([apps.map(({ uids }) => uids), apps.map(({ lowest }) => lowest)]).toEqual([before, Array(8).fill(4)]);
  expect(toldOf(space, 'halted')).toMatchObject([
    { target: 'deployment/a', reason: 'CrashLoop', workflowId: apps[0].id },
  ]);
  const { items } = await space.get('v1', 'Event');
  const warned = items
    .filter(({ reason }) => reason === 'RolloutHalted')
    .map(({ involvedObject }) => involvedObject.name);
  expect(warned.sort()).toEqual(['a', 'shared']);
});

it('a good edit begins with an extra pod, goes on in halves, and writes nothing to the Deployment', async () => {
  const app = await deploy({ replicas: 6 });
  await app.edit('2');
  await eventually(() => expect(app.values()).toEqual([...'1111112']));
  expect([released(app).length, app.removed]).toEqual([1, []]);
  await app.runs('2');
  expect([app.batches, app.lowest, app.seen.size, (await app.live()).metadata.generation]).toEqual([[4, 2], 3, 12, 1]);
  await isLeftWith(app, [...'222222']);
});

it('a value that kills only one consumer costs that one no pod either, and one that can surge goes first', async () => {
  const space = await world.space();
  const env = [{ name: 'V', valueFrom: { configMapKeyRef: { name: 'shared', key: 'v' } } }];
  const [set, first, other] = await space.deployAll([
    { name: 'a', kind: 'StatefulSet', replicas: 4, annotations: QUICK },
    { name: 'b', replicas: 3, annotations: QUICK },
    { name: 'c', annotations: QUICK, container: { env } },
  ]);
  const { kubelet } = world.sandbox;
  kubelet.pods.subscribe((pod) => {
    const isNew =
      pod.namespace === space.name && pod.labels.app === 'c' && kubelet.configs.get(pod.uid)?.['shared/v'] === '2';
    if (isNew && !pod.terminating && pod.raw.status.containerStatuses?.[0].restartCount === 0)
      void kubelet.setHealth(pod, 'crashing');
  });
  await other.apply({ annotations: { ...QUICK, 'autoapply.io/min-ready': '5s' } });
  await first.edit('2');
  await Promise.all([first.runs('2'), set.runs('2'), other.reaches('CrashLoop')]);
  expect((await space.history('shared')).spec.trial.passed).toBe(true);
  expect([other.values(), other.removed]).toEqual([['1', '1', '2'], []]);
  expect(await first.timeline()).toContain('Waiting for 1 replacement');
  expect(await space.world.historyText(first.id)).toContain('Canary: start 1 extra pod');
});

it.each(['DaemonSet', 'ReplicaSet'])('a %s, which cannot surge, begins with one evicted pod', async (kind) => {
  const app = await deploy({ kind, annotations: QUICK });
  await app.edit('crash');
  await app.reaches('CrashLoop');
  expect([good(app), app.lowest]).toEqual([3, 3]);
});

it.each([
  ['one replica', { replicas: 1 }, 2],
  ['maxUnavailable: 0', { spec: { strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } } } }, 5],
  ['the strategy surge', { annotations: { ...QUICK, 'autoapply.io/strategy': 'surge' } }, 6],
])(
  'a Deployment with %s starts every batch before it stops it, also under a budget that spares no pod',
  async (_, options, most) => {
    const app = await deploy({ annotations: QUICK, ...options });
    const { length } = app.pods;
    let highest = 0;
    world.sandbox.kubelet.pods.subscribe(() => (highest = Math.max(highest, app.pods.length)));
    await app.space.apply(budget('web', { maxUnavailable: 0 }));
    await app.edit('2');
    await app.runs('2');
    expect([app.lowest, highest, app.seen.size, (await app.live()).metadata.generation]).toEqual([
      length,
      most,
      2 * length,
      1,
    ]);
  },
);

it('a budget that spares no pod blocks before any extra one is started', async () => {
  const app = await deploy({ annotations: QUICK });
  await app.block();
  await app.edit('2');
  await eventually(async () =>
    expect((await app.reaches('DisruptionBudget')).message).toContain('budget web needs 4 healthy pods and has 4'),
  );
  expect(app.seen.size).toBe(4);
  await app.unblock();
  await app.runs('2');
});

it('going back to content that has passed waits for no canary', async () => {
  const app = await deploy({ annotations: QUICK });
  await app.edit('2');
  await app.runs('2');
  await app.space.patch('v1', 'ConfigMap', 'web', { metadata: { annotations: { 'autoapply.io/canary-soak': '1h' } } });
  app.mark();
  await app.space.patch('v1', 'ConfigMap', 'web', { data: { v: '1' } });
  await app.runs('1');
  expect(app.batches).toEqual([2, 2]);
});

it('edits that never pause get an extra pod after the longest wait, and cost no old one', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/debounce': '2s' } });
  let edits = 1;
  while (app.seen.size === 4 && edits < 400) await app.edit(`${++edits}`).then(() => sleep(250));
  expect([edits < 400, app.lowest]).toEqual([true, 4]);
  await app.runs(`${edits}`);
});

it('an old pod that has crashed once, and serves, is not given up for the first pod', async () => {
  const app = await deploy({ replicas: 2, annotations: QUICK });
  await sleep(10_000);
  await app.restartInPlace(app.pods[0]);
  await sleep(1000);
  await app.edit('crash');
  await app.reaches('CrashLoop');
  expect([app.values(), app.removed]).toEqual([['1', '1', 'crash'], []]);
});

it('the canary is a pod that no budget pins', async () => {
  const app = await deploy({ kind: 'StatefulSet', replicas: 3, annotations: QUICK });
  const selector = { matchLabels: { 'statefulset.kubernetes.io/pod-name': 'web-2' } };
  await app.space.apply(budget('primary', { selector, maxUnavailable: 0 }));
  await app.edit('2');
  await eventually(() => expect(app.values()).toEqual([...'122']));
  await app.reaches('DisruptionBudget');
});
