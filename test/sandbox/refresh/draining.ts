import { expect, test } from '@jest/globals';
import { onPool } from '../../../deploy/sandbox/aws/node-pool.js';
import { podTemplate } from '../../../deploy/sandbox/objects.js';
import { defineKind } from '../../support/operator.js';
import { eventually } from '../../support/process.js';
import { aPool, idsOf, isKeptWaiting, nodeOf, refresh, world } from './world.js';

const it = test.concurrent;

function template(name, pool, { pod, ...options } = {}) {
  return podTemplate(name, { container: { envFrom: [] }, pod: { ...onPool(pool), ...pod }, ...options });
}
function aPod(name, ...rest) {
  const { metadata, spec } = template(name, ...rest);
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, ...metadata }, spec };
}
const running = (space) =>
  world.sandbox.kubelet.pods
    .list(space.name)
    .filter(({ raw, terminating }) => raw.status.phase === 'Running' && !terminating);
const runs = (space, ...apps) =>
  eventually(() =>
    expect(
      running(space)
        .map(({ labels }) => labels.app)
        .sort(),
    ).toEqual(apps),
  );

it('a Job that asks not to be disrupted is named and waited for, and a critical pod goes after it', async () => {
  const [pool, space] = [await aPool('busy-job'), await world.space()];
  const [instance] = pool.instances;
  const podAnnotations = { 'karpenter.sh/do-not-disrupt': 'true' };
  const job = template('export', pool.name, { podAnnotations, readyAfter: '1h', pod: { restartPolicy: 'Never' } });
  await space.apply(
    { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'export' }, spec: { backoffLimit: 0, template: job } },
    aPod('cache', pool.name, { pod: { volumes: [{ name: 'data', emptyDir: {} }] } }),
    aPod('dns', pool.name, { pod: { priorityClassName: 'system-cluster-critical' } }),
  );
  await runs(space, 'cache', 'dns', 'export');
  const { stderr, stdout } = await world.cli(['refresh-nodes', 'asg/busy-job', '--dry-run']);
  expect(stdout).toMatch(/busy-job +pool +1 +rollkeeper-drain/);
  expect(
    stderr
      .replaceAll(`${space.name}/`, '')
      .replace(/export-\w+/, 'export')
      .trim()
      .split('\n'),
  ).toEqual([
    'warning: The drain waits for 1 pod on busy-job marked not to be disrupted: export (karpenter.sh/do-not-disrupt).',
    'warning: Nothing will replace 2 pods on busy-job with no owner: cache, dns.',
    'warning: The emptyDir data of 1 pod on busy-job will be lost: cache.',
  ]);

  const rollout = await refresh('asg/busy-job');
  expect((await rollout.reaches('Draining')).message).toContain(`Waiting for ${space.name}/export-`);
  await isKeptWaiting(instance);
  await runs(space, 'dns', 'export');
  const { labels } = (await nodeOf(instance.id)).metadata;
  expect(labels['node.kubernetes.io/exclude-from-external-load-balancers']).toBe('true');

  const pod = running(space).find((one) => one.labels.app === 'export');
  await world.sandbox.kubelet.killContainer(pod);
  await rollout.reaches('Refreshed');
  await runs(space);
});

it('a pod that asks to stay for longer than its node can is evicted in time, with a warning', async () => {
  const [pool, space] = [await aPool('pleading'), await world.space()];
  const podAnnotations = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' };
  const web = await space.deploy('web', { pod: onPool(pool.name), replicas: 1, podAnnotations });
  const [{ name }] = web.pods;
  const { warnings } = await (await refresh('asg/pleading', { drainTimeout: 6000 })).reaches('Refreshed');
  expect(warnings).toContain(
    `The drain's time ran out, so it evicted ${space.name}/${name} (cluster-autoscaler.kubernetes.io/safe-to-evict).`,
  );
  expect(web.removed[0]).toBe(name);
});

it('two pods with no budget go one after the other', async () => {
  const pool = await aPool('no-budget');
  const web = await (await world.space()).deploy('web', { pod: onPool(pool.name), replicas: 2, readyAfter: '2s' });
  await (await refresh('asg/no-budget')).reaches('Refreshed');
  expect([web.batches, web.lowest, web.serving.map(({ node }) => node)]).toEqual([
    [1, 1],
    1,
    Array(2).fill(idsOf(pool)[0]),
  ]);
});

it('the pods of a kind that states no size keep their floor while their operator is slow', async () => {
  const [pool, space] = [await aPool('herd'), await world.space()];
  await defineKind(world.sandbox, 'example.com/v1', 'Herd');
  await space.apply({ apiVersion: 'example.com/v1', kind: 'Herd', metadata: { name: 'db' } });
  const { uid } = (await space.get('example.com/v1', 'Herd', 'db')).metadata;
  const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Herd', name: 'db', uid, controller: true }];
  for (const name of ['db-0', 'db-1', 'db-2'])
    await space.apply({ ...aPod(name, pool.name), metadata: { name, labels: { app: 'db' }, ownerReferences } });
  await eventually(() => expect(running(space).filter(({ serving }) => serving)).toHaveLength(3));
  const [instance] = pool.instances;
  const rollout = await refresh('asg/herd');
  await rollout.reaches('Draining');
  await isKeptWaiting(instance, 4);
  await runs(space, 'db', 'db');
  await rollout.signal('yolo');
  await rollout.reaches('Refreshed');
});

it("an instance stays until its disks are detached, but for a DaemonSet's", async () => {
  const [pool, space] = [await aPool('disks'), await world.space()];
  const [instance] = pool.instances;
  const attachment = (name) => ({
    apiVersion: 'storage.k8s.io/v1',
    kind: 'VolumeAttachment',
    metadata: { name },
    spec: { attacher: 'ebs.csi.aws.com', nodeName: instance.id, source: { persistentVolumeName: name } },
  });
  const storage = { accessModes: ['ReadWriteMany'], storageClassName: '' };
  await space.apply(
    {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'pv-logs' },
      spec: { ...storage, capacity: { storage: '1Gi' }, hostPath: { path: '/logs' } },
    },
    {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'logs' },
      spec: { ...storage, volumeName: 'pv-logs', resources: { requests: { storage: '1Gi' } } },
    },
    attachment('pv-logs'),
    attachment('pv-data'),
  );
  const volumes = [{ name: 'logs', persistentVolumeClaim: { claimName: 'logs' } }];
  await space.deploy('agent', { kind: 'DaemonSet', replicas: 1, pod: { ...onPool(pool.name), volumes } });
  const rollout = await refresh('asg/disks');
  await eventually(async () => expect((await rollout.status()).message).toContain('1 volume still attached (pv-data)'));
  await isKeptWaiting(instance);

  await space.delete('storage.k8s.io/v1', 'VolumeAttachment', 'pv-data');
  expect(await rollout.reaches('Refreshed')).not.toHaveProperty('warnings');
});
