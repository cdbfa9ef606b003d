import { expect, test } from '@jest/globals';
import { oneToANode } from '../../../deploy/sandbox/objects.js';
import { eventually } from '../../support/process.js';
import { object } from '../../support/sets.js';
import { deploy, world } from './world.js';

const it = test.concurrent;

const RAISED = 'autoapply.io/raised-min-ready-seconds';
const paceOf = ({ metadata, spec }) => [spec.minReadySeconds, metadata.labels?.[RAISED]];
const rollout = { 'autoapply.io/strategy': 'rollout' };
const quick = { 'autoapply.io/min-ready': '0s' };

it.each([undefined, 2])('one replica with minReadySeconds %s outlives a surge pod that crashes later', async (own) => {
  const app = await deploy({ replicas: 1, annotations: rollout, probe: false, spec: { minReadySeconds: own } });
  const original = app.uids;
  await app.edit('crash-later');
  await app.reaches('CrashLoop');
  expect(app.removed).toEqual([]);

  await app.edit('1');
  await app.runs('1');
  expect([app.uids, paceOf(await app.live())]).toEqual([original, [own, undefined]]);
});

it.each([
  ['Deployment', {}],
  ['StatefulSet', {}],
  ['StatefulSet', { podManagementPolicy: 'Parallel' }],
  ['DaemonSet', {}],
])('the native update of a %s %j stops at pods that crash later, and goes on with a fix', async (kind, spec) => {
  const app = await deploy({ kind, spec, annotations: rollout });
  await app.edit('crash-later');
  await app.reaches('CrashLoop');
  expect(app.values().filter((value) => value === '1')).toHaveLength(3);

  await app.edit('2');
  await app.runs('2');
  expect([app.lowest, paceOf(await app.live())]).toEqual([3, [undefined, undefined]]);
});

it('a native update stops when an earlier replacement begins to crash', async () => {
  const spec = { strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } };
  const app = await deploy({ replicas: 6, readyAfter: '3s', spec, annotations: { ...rollout, ...quick } });
  const original = app.uids;
  await app.edit('2');
  await eventually(() => expect(app.removed).toHaveLength(1));
  await world.sandbox.kubelet.setHealth(
    app.serving.find(({ uid }) => !original.includes(uid)),
    'crashing',
  );
  await app.reaches('CrashLoop');
  expect(app.values().filter((value) => value === '1').length).toBeGreaterThanOrEqual(4);
  expect((await app.live()).spec.minReadySeconds).toBe(599);
});

it('minReadySeconds is put back after a cancelled native update has ended', async () => {
  const app = await deploy({ replicas: 1, annotations: rollout });
  const [old] = app.pods;
  await app.edit('2');
  await eventually(() => expect(app.values()).toEqual(['1', '2']));
  const surge = app.pods.find(({ uid }) => uid !== old.uid);
  await world.sandbox.kubelet.setHealth(surge, 'unready');
  await app.signal('cancel');
  await app.reaches('CancelRequested');
  await world.sandbox.kubelet.setHealth(surge, 'ready');
  await eventually(async () =>
    expect([app.values(), paceOf(await app.live())]).toEqual([['2'], [undefined, undefined]]),
  );
});

it("someone else's minReadySeconds, written during the update, stands", async () => {
  const app = await deploy({ replicas: 1, annotations: rollout });
  await app.edit('2');
  await eventually(() => expect(app.values()).toEqual(['1', '2']));
  await app.apply({ spec: { minReadySeconds: 3 } });
  await app.runs('2');
  expect(paceOf(await app.live())).toEqual([3, undefined]);
});

async function withClaim(mode) {
  const space = await world.space();
  const spec = { accessModes: [mode], storageClassName: space.name };
  const size = { storage: '1Gi' };
  await space.apply(
    object('v1', 'PersistentVolume', space.name, {
      spec: { ...spec, capacity: size, csi: { driver: 'disks', volumeHandle: space.name } },
    }),
    object('v1', 'PersistentVolumeClaim', 'notes', { spec: { ...spec, resources: { requests: size } } }),
  );
  const pod = { volumes: [{ name: 'files', persistentVolumeClaim: { claimName: 'notes' } }] };
  return space.deploy('web', { replicas: 1, pod, annotations: quick });
}

const onNode = (node) => ({ nodeSelector: { 'kubernetes.io/hostname': node } });
const lone = (options) => deploy({ replicas: 1, annotations: quick, ...options });

it.each([
  ['a ReadWriteOncePod claim', () => withClaim('ReadWriteOncePod'), 'its claim notes'],
  ['a ReadWriteOnce claim', () => withClaim('ReadWriteOnce'), 'its claim notes'],
  [
    'a port of its only node',
    () => lone({ pod: onNode('node-2'), container: { ports: [{ containerPort: 80, hostPort: 80 }] } }),
    'a port',
  ],
])('one replica with %s is evicted, with no surge', async (_, make, cause) => {
  const app = await make();
  expect((await app.space.client.explain(app.target)).warnings).toEqual([expect.stringContaining(cause)]);
  await app.edit('2');
  await app.runs('2');
  expect((await app.live()).metadata.generation).toBe(1);
});

it('one replica with a claim that many may share still surges', async () => {
  const app = await withClaim('ReadWriteMany');
  await app.edit('2');
  await app.runs('2');
  expect(app.lowest).toBe(1);
});

const impatient = { ...quick, 'autoapply.io/health-timeout': '3s' };

it.each([
  ['its own anti-affinity', () => lone({ pod: oneToANode('web', 'node-1') })],
  [
    'a full node',
    () =>
      lone({ annotations: impatient, pod: onNode('node-3'), container: { resources: { requests: { cpu: '600' } } } }),
  ],
  [
    'a quota',
    async () => {
      const app = await lone({ annotations: impatient });
      await app.space.apply(object('v1', 'ResourceQuota', 'one', { spec: { hard: { pods: '1' } } }));
      // A quota binds only once it has a status.
      await eventually(async () =>
        expect((await app.space.get('v1', 'ResourceQuota', 'one')).status.used).toEqual({ pods: '1' }),
      );
      return app;
    },
  ],
])('a surge that is stuck on %s is taken back, and the pod is evicted', async (_, make) => {
  const app = await make();
  await app.edit('2');
  await app.runs('2');
  expect((await app.live()).spec.template.metadata.annotations).toBeUndefined();
});

it('a surge pod that never gets ready halts with a way out, which works', async () => {
  const app = await lone({ annotations: impatient, readyAfter: '2s' });
  const [old] = app.pods;
  await app.edit('2');
  await eventually(() => expect(app.values()).toEqual(['1', '2']));
  await world.sandbox.kubelet.setHealth(
    app.pods.find(({ uid }) => uid !== old.uid),
    'unready',
  );
  // A halt from before the surge pod existed has no such advice yet.
  const advice = await eventually(async () => {
    const { message } = await app.reaches('HealthTimeout');
    expect(message).toContain('give up the old pod');
    return /give up the old pod with: kubectl (.*)$/.exec(message)[1];
  });
  expect(app.removed).toEqual([]);
  expect(await world.tool('kubectl', ...advice.split(' '))).toMatchObject({ code: 0 });
  await app.runs('2');
});

it('a surge pod that crashes on what the old pod holds can be given its place', async () => {
  const app = await lone();
  await app.edit('crash');
  const [, advice] = /undo the edit .* with: kubectl (.*)$/.exec((await app.reaches('CrashLoop')).message);
  expect(await world.tool('kubectl', ...advice.split(' '))).toMatchObject({ code: 0 });
  await eventually(() => expect(app.values()).toEqual(['crash']));
});
