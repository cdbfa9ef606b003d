import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { configMap, workload } from '../../../deploy/sandbox/objects.js';
import { parseWorkload } from '../../../model/workload/workload.js';
import { folderOf } from '../../support/files.js';
import { eventually } from '../../support/process.js';
import { world } from './world.js';

const it = test.concurrent;

const deploy = async (options) => (await world.space()).deploy('web', { readyAfter: '1s', ...options });
const PARALLEL = { kind: 'StatefulSet', replicas: 6, spec: { podManagementPolicy: 'Parallel' } };
const limited = (maxUnavailable) => ({ strategy: { rollingUpdate: { maxUnavailable } } });

it('a Deployment with maxUnavailable 0 surges, and loses no pod to a bad config either', async () => {
  const app = await deploy({ spec: limited(0) });
  await app.edit('crash');
  await app.reaches('CrashLoop');
  await app.edit('2');
  await app.runs('2');
  expect(app.lowest).toBe(4);
});

it.each([
  ['a limit below the half bounds the batch', { spec: limited(1) }, [1, 1, 1, 1]],
  ['a limit above the half does not raise it', { spec: limited('75%') }, [2, 2]],
  ['a default that the manifest spells out counts', { spec: limited('25%') }, [1, 1, 1, 1]],
  [
    "a DaemonSet's percentage is rounded up",
    { kind: 'DaemonSet', spec: { updateStrategy: { rollingUpdate: { maxUnavailable: '10%' } } } },
    [1, 1, 1, 1],
  ],
  ['a Parallel StatefulSet keeps its majority', PARALLEL, [1, 1, 1, 1, 1, 1]],
  [
    'unless our annotation says otherwise',
    { ...PARALLEL, annotations: { 'autoapply.io/max-unavailable': '50%' } },
    [3, 3],
  ],
  [
    "a DaemonSet on the host's network goes one by one",
    { kind: 'DaemonSet', pod: { hostNetwork: true } },
    [1, 1, 1, 1],
  ],
  [
    'so does one that is critical to its node',
    { kind: 'DaemonSet', pod: { priorityClassName: 'system-node-critical' } },
    [1, 1, 1, 1],
  ],
  ['any other DaemonSet goes in halves', { kind: 'DaemonSet' }, [2, 2]],
  [
    'our annotation has the last word',
    { spec: limited(0), annotations: { 'autoapply.io/max-unavailable': '2' } },
    [2, 2],
  ],
])('%s', async (_, options, batches) => {
  const app = await deploy(options);
  await app.edit('2');
  await app.runs('2');
  expect([app.batches, (await app.live()).metadata.generation]).toEqual([batches, 1]);
});

it('the strategy evict takes one pod of a Deployment that allows none, and explain warns of it', async () => {
  const app = await deploy({ spec: limited(0), annotations: { 'autoapply.io/strategy': 'evict' } });
  expect((await app.space.client.explain(app.target)).warnings).toEqual([expect.stringContaining('one pod is down')]);
  await app.edit('2');
  await app.runs('2');
  expect(app.lowest).toBe(3);
});

it("kubectl's own apply shows which limit the manifest has", async () => {
  const space = await world.space();
  const limits = [];
  for (const [name, spec] of Object.entries({ plain: {}, declared: limited('25%') })) {
    const input = JSON.stringify(workload('Deployment', name, { spec, pod: { schedulerName: 'none' } }));
    await world.tool('kubectl', 'apply', '-n', space.name, '-f', join(folderOf({ 'app.json': input }), 'app.json'));
    limits.push(parseWorkload('apps/v1', 'Deployment', await space.get('apps/v1', 'Deployment', name)).maxUnavailable);
  }
  expect(limits).toEqual([undefined, 1]);
});

it('a rollout that keeps causing the next change halts and says so, until the source is ignored', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { readyAfter: '1s' });
  let writes = 0;
  const stop = world.sandbox.kubelet.pods.subscribe(({ namespace }, { before }) => {
    if (namespace === space.name && !before) void app.edit(`addresses-${++writes}`).catch(() => undefined);
  });
  await app.edit('2');
  const { message } = await app.reaches('RestartLoop');
  expect(message).toMatch(/configmap\/web \(v\).*Add configmap\/web to autoapply.io\/ignore-sources/);
  await app.settled();
  const removed = app.removed.length;
  await app.apply({ annotations: { 'autoapply.io/ignore-sources': 'configmap/web' } });
  await eventually(async () => expect(await app.status()).toMatchObject({ phase: 'Completed' }));
  expect([app.removed.length, app.lowest]).toEqual([removed, 2]);
  stop();
});

it("a surge that was stopped and cancelled does not hold the owner's next update back", async () => {
  const app = await deploy({ replicas: 2, spec: limited(0) });
  await app.edit('crash');
  await app.reaches('CrashLoop');
  await app.signal('cancel');
  await app.reaches('CancelRequested');
  await app.space.apply(configMap('renamed', { v: '2' }));
  await app.apply({ config: 'renamed' });
  await app.runs('2');
  expect([app.lowest, (await app.live()).spec.minReadySeconds]).toEqual([2, undefined]);
});
