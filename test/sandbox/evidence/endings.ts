import { expect, test } from '@jest/globals';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { withInjector } from '../../support/admission.js';
import { eventually, sleep } from '../../support/process.js';
import { deploy, IMPATIENT, world } from './world.js';

const it = test.concurrent;

it("a StatefulSet's only pod that never stops terminating is no success", async () => {
  const { kubelet } = world.sandbox;
  await kubelet.addNode('doomed', { spec: { taints: [{ key: 'doomed', effect: 'NoSchedule' }] } });
  const pod = { nodeName: 'doomed' };
  const app = await deploy({ kind: 'StatefulSet', replicas: 1, pod, annotations: IMPATIENT });
  await kubelet.killNode('doomed');
  await app.edit('2');
  expect((await app.reaches('HealthTimeout', 'Restarted')).message).toContain('web-0 (Terminating)');
  expect(await app.space.client.wait(app.target)).toMatchObject({ outcome: 'failed' });
});

it('a halted workload that is scaled to 0 ends unproven, and fails a wait', async () => {
  const app = await deploy();
  await app.edit('crash');
  await app.reaches('CrashLoop');
  await app.apply({ replicas: 0 });
  expect(await app.reaches('Unproven', 'Restarted')).toMatchObject({
    phase: 'Cancelled',
    message: expect.stringContaining('deployment/web was scaled to 0'),
  });
  expect(await app.space.client.history(app.target)).toMatchObject([{ reason: 'Unproven', halt: 'CrashLoop' }]);
  expect(await app.space.client.wait('configmap/web')).toMatchObject({ outcome: 'failed' });
});

it.each([
  ['halts at its extra pod', 'Deployment', 4, 0],
  ['keeps the only old pod', 'Deployment', 1, 0],
  ['halts when no old pod is left', 'StatefulSet', 1, 1],
])('while an injector is down, an edit that its sidecar reads %s', async (_, kind, replicas, lost) => {
  const space = await world.space();
  await space.apply(configMap('mesh', { v: '1' }));
  const sidecar = { name: 'proxy', image: 'proxy:1', envFrom: [{ configMapRef: { name: 'mesh' } }] };
  await withInjector(space, sidecar, async (injector) => {
    const app = await deploy({ kind, replicas, annotations: { 'autoapply.io/min-ready': '5s' } }, space);
    await space.recorded('mesh');
    injector.isUp = false;
    await space.apply(configMap('mesh', { v: '2' }));
    const { message } = await app.reaches('MissingContainer', 'Restarted');
    expect(message).toContain('New pods lack the container proxy, which read configmap/mesh');
    await world.caughtUp();
    expect(app.removed).toHaveLength(lost);
    expect(await space.client.wait('configmap/mesh')).toMatchObject({ outcome: 'failed' });

    injector.isUp = true;
    await world.cli(/run: rollkeeper (.*)$/.exec(message)[1].split(' '));
    await app.reaches('Restarted');
    await eventually(() => expect(app.values('v', 'mesh')).toEqual(Array(replicas).fill('2')));
  });
});

it('a rollout ends, and a wait with it, while its old pods use a long grace period', async () => {
  const app = await deploy({ preStop: 3600, pod: { terminationGracePeriodSeconds: 21_600 } });
  await app.edit('2');
  expect(await app.space.client.wait('configmap/web', { timeout: 120_000 })).toMatchObject({ outcome: 'current' });
  expect((await app.reaches('Restarted')).message).toContain('Still shutting down: web-');
  expect([app.values(), (await app.record()).spec.admitted]).toEqual([['2', '2'], false]);
});

it('an immutable source that is made again holds the rollout, and a pod that inherits the old content is stale', async () => {
  const space = await world.space();
  const frozen = (name, v) => ({ ...configMap(name, { v }), immutable: true });
  await space.apply(frozen('web', '1'));
  const app = await deploy({ data: null, pod: { nodeSelector: { 'kubernetes.io/hostname': 'node-1' } } }, space);
  await space.delete('v1', 'ConfigMap', 'web');
  await space.apply(frozen('web', '2'));
  expect((await app.reaches('SourceReplaced', 'Restarted')).message).toContain('Give the new content a new name');
  await space.event('web', 'ImmutableSourceReplaced');

  await app.apply({ replicas: 3 });
  await app.settled();
  expect([app.removed, app.values()]).toEqual([[], ['1', '1', '1']]);
  await eventually(async () =>
    expect((await space.client.explain(app.target)).pods.map(({ state }) => state)).toEqual(Array(3).fill('stale')),
  );

  await space.apply(frozen('web-2', '2'));
  await app.apply({ config: 'web-2' });
  await app.runs('2');
});

it("a StatefulSet's only pod gets an immutable source that is made again, as it leaves its node first", async () => {
  const space = await world.space();
  const frozen = (v) => ({ ...configMap('web', { v }), immutable: true });
  await space.apply(frozen('1'));
  const pod = { nodeSelector: { 'kubernetes.io/hostname': 'node-1' } };
  const app = await deploy({ kind: 'StatefulSet', replicas: 1, data: null, pod }, space);
  await sleep(1000);
  await space.delete('v1', 'ConfigMap', 'web');
  await space.apply(frozen('2'));
  await app.runs('2');
});

it('a cancel of one change does not show on a workload that only a later change reaches', async () => {
  const space = await world.space();
  const first = await space.deploy('first', { config: 'shared', replicas: 2 });
  await first.block();
  await first.edit('2');
  await first.reaches('DisruptionBudget');
  await space.change().reaches('DisruptionBudget');
  await space.change().signal('cancel');
  await first.reaches('CancelRequested');
  const later = await space.deploy('later', { config: 'shared', replicas: 2, data: null });
  await later.edit('3');
  await later.runs('3');
  expect((await later.status()).requests).toBeUndefined();
});
