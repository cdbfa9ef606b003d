import { expect, test } from '@jest/globals';
import { configMap, oneToANode, workload } from '../../../deploy/sandbox/objects.js';
import { App } from '../../support/app.js';
import { eventually, sleep } from '../../support/process.js';
import { deploy, world } from './world.js';

const it = test.concurrent;

const quick = { 'autoapply.io/min-ready': '0s' };
const impatient = { ...quick, 'autoapply.io/health-timeout': '3s' };
const reasons = async (app) => (await app.space.events('web')).map(({ reason }) => reason);

/** Deploys a workload of which only so many pods get ready. `before` is called with it before its pods exist. */
async function partly(kind, options, [pods, serving], before = () => {}) {
  const space = await world.space();
  const app = new App(space, kind, 'web', options);
  await space.apply(configMap('web', { v: '1' }));
  await before(app);
  await app.apply();
  await eventually(() => expect([app.pods.length, app.serving.length]).toEqual([pods, serving]));
  await Promise.all([space.recorded('web'), sleep(1000)]);
  app.mark();
  return app;
}

it("a DaemonSet's pod that was unschedulable before counts against the half, and the rest roll", async () => {
  const container = { ports: [{ containerPort: 53, hostPort: 53 }] };
  const squat = async ({ space }) => {
    await space.apply(workload('Deployment', 'squatter', { replicas: 1, container: { ...container, envFrom: [] } }));
    await eventually(() =>
      expect(world.sandbox.kubelet.pods.list(space.name).map(({ serving }) => serving)).toEqual([true]),
    );
  };
  const app = await partly('DaemonSet', { container, annotations: quick }, [4, 3], squat);
  await app.edit('2');
  await app.reaches('Restarted');
  expect([app.values(), app.batches, app.lowest]).toEqual([['2', '2', '2', undefined], [1, 1, 1], 2]);
});

it("a Deployment's pod that had no node may take the place of an evicted one", async () => {
  const app = await partly('Deployment', { replicas: 5, pod: oneToANode('web'), annotations: quick }, [5, 4]);
  await app.edit('2');
  await app.reaches('Restarted');
  expect([app.values(), app.lowest]).toEqual([['2', '2', '2', '2', undefined], 3]);
});

it('an ordered StatefulSet whose members need their peers goes one by one, from the highest', async () => {
  const app = await deploy({ kind: 'StatefulSet', replicas: 6, readyAfter: '1s', annotations: quick });
  const { kubelet } = world.sandbox;
  kubelet.pods.subscribe((pod) => {
    const isNew =
      pod.namespace === app.space.name && !pod.terminating && kubelet.configs.get(pod.uid)?.['web/v'] === '2';
    if (isNew && !pod.serving && app.pods.length < 6) void kubelet.setHealth(pod, 'unready');
  });
  await app.edit('2');
  await app.runs('2');
  expect([app.waves, app.lowest]).toEqual([[5, 4, 3, 2, 1, 0].map((n) => [`web-${n}`]), 5]);
});

it('an ordered StatefulSet mends its unready pods from the lowest, as it would re-create no higher one', async () => {
  const app = await deploy({ kind: 'StatefulSet', annotations: quick });
  for (const n of [1, 3]) await world.sandbox.kubelet.setHealth(app.pods[n], 'unready');
  await app.edit('2');
  await app.runs('2');
  expect(app.removed).toEqual(['web-1', 'web-3', 'web-2', 'web-0']);
});

it('a partition counts from ordinals.start', async () => {
  const spec = { ordinals: { start: 5 }, updateStrategy: { rollingUpdate: { partition: 2 } } };
  const app = await deploy({ kind: 'StatefulSet', replicas: 3, spec, annotations: quick });
  await app.apply({ container: { image: 'app:2' } });
  await eventually(() =>
    expect(app.serving.map(({ raw }) => raw.spec.containers[0].image)).toEqual(['app:1', 'app:1', 'app:2']),
  );
  await app.edit('2');
  await app.runs('2');
});

it('where only the leader is Ready, the halt says so, and its advice gives the leader the config', async () => {
  const { kubelet } = world.sandbox;
  const elect = (app) => {
    let leader;
    kubelet.pods.subscribe(({ namespace }) => {
      if (namespace !== app.space.name) return;
      const running = app.pods.filter(({ raw }) => raw.status.phase === 'Running');
      if (!running.some(({ uid }) => uid === leader)) leader = running[0]?.uid;
      for (const pod of running) void kubelet.setHealth(pod, pod.uid === leader ? 'ready' : 'unready');
    });
  };
  const app = await partly('Deployment', { replicas: 3, readyAfter: '1h', annotations: quick }, [3, 1], elect);
  await app.edit('2');
  // The advice is for standbys that run at the time of the halt.
  await eventually(() => {
    expect(app.values()).toEqual(['1', '2', '2']);
    expect(app.pods.map(({ raw }) => raw.status.phase)).toEqual(Array(3).fill('Running'));
  });
  await app.apply({ annotations: impatient });
  const { message } = await app.reaches('HealthTimeout');
  expect(message).toContain(`only a leader is. ${app.serving[0].name} keeps the old config`);
  expect(app.values()).toEqual(['1', '2', '2']);
  await world.cli(/with: rollkeeper (.*)$/.exec(message)[1].split(' '));
  await app.reaches('Rushed');
  await eventually(() => expect([app.values(), app.serving.length]).toEqual([['2', '2', '2'], 1]));
});

it('a long preStop hook that keeps a StatefulSet from replacing its pod is waited for, by name', async () => {
  const annotations = { ...impatient, 'autoapply.io/strategy': 'evict' };
  const app = await deploy({ kind: 'StatefulSet', replicas: 1, preStop: 20, annotations });
  const [old] = app.pods;
  await app.edit('2');
  await eventually(async () =>
    expect((await app.reaches('AwaitingReplacements')).message).toBe(`Waiting for pods: ${old.name} (Terminating).`),
  );
  // Still shorter than the hook, and long enough for a StatefulSet to start the replacement after it.
  await app.apply({ annotations: { ...annotations, 'autoapply.io/health-timeout': '15s' } });
  await app.reaches('Restarted');
  expect(app.seen.get(old.uid).raw.status.phase).toBe('Succeeded');
  expect(await reasons(app)).not.toContain('RolloutHalted');
});
