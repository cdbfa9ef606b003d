import { expect, test } from '@jest/globals';
import { PODS } from '../../kube/resources.js';
import { condition, leisurely, whole } from './support/cluster.js';
import { useWorld } from './support/world.js';

const world = useWorld('workloads');
const names = (pods) => pods.map(({ name }) => name);
const isUnschedulable = (pod) => condition(pod, 'PodScheduled')?.reason === 'Unschedulable';

test.concurrent.each([
  ['StatefulSet', 'draining-set', 1],
  ['Deployment', 'draining', 2],
])(
  'a preStop hook that outlasts the health timeout does not halt a %s, whose status names the pod',
  async (kind, name, replicas) => {
    const app = await world.deploy(name, {
      kind,
      replicas,
      annotations: { 'autoapply.io/health-timeout': '60s' },
      preStop: 80,
      pod: { terminationGracePeriodSeconds: 120 },
    });
    await app.edit('two');
    await leisurely(async () => expect((await app.status()).message).toContain(app.removed.at(-1).name));
    expect(await app.served([app.removed.at(-1)])).toEqual(['one']);

    await app.reaches('Completed/Restarted');
    const running = (await world.api.list(whole(PODS), world.namespace)).filter(
      ({ status }) => status.phase === 'Running',
    );
    // Only a StatefulSet's replacement has to wait for the old pod.
    if (kind === 'StatefulSet')
      expect(names(running.filter(({ uid }) => app.first.some((pod) => pod.uid === uid)))).toEqual([]);
    expect(await world.events(name)).not.toContain('RolloutHalted');
    await app.serves('two');
    await app.remove();
  },
);

test.concurrent('an OrderedReady StatefulSet goes one by one, highest first', async () => {
  const app = await world.deploy('ordered', { kind: 'StatefulSet', replicas: 4 });
  await app.edit('two');
  await app.serves('two');
  expect(names(app.removed)).toEqual(['ordered-3', 'ordered-2', 'ordered-1', 'ordered-0']);
  expect(app.lowest).toBe(3);
  await app.remove();
});

test.concurrent('where only the leader is Ready, the halt says so, and yolo finishes the rollout', async () => {
  const app = await world.deploy('elected', {
    kind: 'StatefulSet',
    serving: 1,
    spec: { podManagementPolicy: 'Parallel' },
    setup: '[ "$HOSTNAME" = elected-0 ] || rm ready',
    annotations: { 'autoapply.io/health-timeout': '60s' },
  });
  await app.edit('two');
  const { message } = await app.reaches('Halted/HealthTimeout');
  expect(message).toContain('leader');
  expect(message).toContain('rollkeeper yolo');
  await leisurely(async () => expect(await app.served(app.pods)).toEqual(['one', 'two']));

  await world.client.signal(app.target, 'yolo');
  await app.reaches('Completed/Rushed');
  await leisurely(async () => expect(await app.served(app.pods)).toEqual(['two', 'two']));
  await app.remove();
});

test.concurrent('a pod that was unschedulable before the edit counts against the half, and the rest roll', async () => {
  const accessModes = ['ReadWriteOnce'];
  for (const ordinal of [0, 1, 2, 3]) await world.claim(`data-stuck-${ordinal}`, accessModes, ordinal !== 1);
  const claim = { metadata: { name: 'data' }, spec: { accessModes, resources: { requests: { storage: '1Mi' } } } };
  const spec = { podManagementPolicy: 'Parallel', volumeClaimTemplates: [claim] };
  const app = await world.deploy('stuck', {
    kind: 'StatefulSet',
    replicas: 4,
    serving: 3,
    spec,
    annotations: { 'autoapply.io/max-unavailable': '50%' },
  });
  expect(names(app.pods.filter(isUnschedulable))).toEqual(['stuck-1']);
  await app.edit('two');
  await leisurely(async () => {
    expect(app.serving.filter((pod) => app.replacements.includes(pod))).toHaveLength(3);
    expect(await app.served()).toEqual(['two', 'two', 'two']);
  });
  expect(app.lowest).toBe(2);
  await app.remove();
});

test.concurrent('one replica with a hostPort has its surge withdrawn, and is then evicted', async () => {
  // Unlike a nodeSelector for one host, an affinity does not tell Rollkeeper beforehand that a surge cannot fit.
  const matchExpressions = Object.entries(world.oneNode).map(([key, name]) => ({
    key,
    operator: 'In',
    values: [name],
  }));
  const required = { nodeSelectorTerms: [{ matchExpressions }] };
  const app = await world.deploy('port', {
    replicas: 1,
    container: { ports: [{ containerPort: 8080, hostPort: 18080 }] },
    pod: { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } } },
  });
  await app.edit('two');
  await app.serves('two');
  const [surge, old] = app.removed;
  expect([isUnschedulable(surge), old.uid]).toEqual([true, app.first[0].uid]);
  expect(await world.events('port')).not.toContain('RolloutHalted');
  await app.remove();
});

test.concurrent('one replica with a ReadWriteOncePod claim is evicted, with no surge', async () => {
  await world.claim('notes', ['ReadWriteOncePod']);
  const app = await world.deploy('notes', {
    replicas: 1,
    container: { volumeMounts: [{ name: 'files', mountPath: '/files', readOnly: true }] },
    pod: { volumes: [{ name: 'files', persistentVolumeClaim: { claimName: 'notes' } }] },
  });
  await app.edit('two');
  await app.serves('two');
  expect([app.seen.size, (await app.object()).metadata.generation]).toEqual([2, 1]);
  await app.remove();
});

test.concurrent('a StatefulSet with ordinals.start and a partition completes', async () => {
  const app = await world.deploy('offset', {
    kind: 'StatefulSet',
    spec: { ordinals: { start: 5 }, updateStrategy: { rollingUpdate: { partition: 1 } } },
  });
  // A staged update, which leaves the pod below the partition on its old template for good.
  await world.request('PATCH', 'apps/v1', 'StatefulSet', 'offset', {
    headers: { 'content-type': 'application/merge-patch+json' },
    body: { spec: { template: { metadata: { labels: { staged: 'yes' } } } } },
  });
  await leisurely(() => expect(app.serving.map(({ labels }) => labels.staged)).toEqual([undefined, 'yes']));
  await app.edit('two');
  await app.serves('two');
  expect(names(app.removed)).toEqual(['offset-6', 'offset-6', 'offset-5']);
  await app.remove();
});
