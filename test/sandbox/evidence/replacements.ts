import { expect, test } from '@jest/globals';
import { NODES } from '../../../kube/resources.js';
import { eventually } from '../../support/process.js';
import { object } from '../../support/sets.js';
import { deploy, world } from './world.js';

const mounting = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
const own = (space) => ({ key: 'own', value: space.name, effect: 'NoSchedule' });
const cordon = ({ api, name }, unschedulable) => api.merge(NODES, { namespace: '', name }, { spec: { unschedulable } });

function bindClaim(space, volume = {}) {
  const spec = { accessModes: ['ReadWriteMany'], storageClassName: space.name };
  const size = { storage: '1Gi' };
  return space.apply(
    object('v1', 'PersistentVolume', space.name, {
      spec: { ...spec, capacity: size, csi: { driver: 'disks', volumeHandle: space.name }, ...volume },
    }),
    object('v1', 'PersistentVolumeClaim', 'data', { spec: { ...spec, resources: { requests: size } } }),
  );
}

const account = object('v1', 'ServiceAccount', 'web');
const priority = ({ name }) => object('scheduling.k8s.io/v1', 'PriorityClass', name, { value: 10 });

/** Each gives the pod's spec, then takes away what a new pod needs, and brings it back. */
const CASES = {
  'serviceaccount/web, which no longer exists': {
    prepare: (space) => space.apply(account).then(() => ({ serviceAccountName: 'web' })),
    spoil: (space) => space.delete('v1', 'ServiceAccount', 'web'),
    mend: (space) => space.apply(account),
  },
  'priorityclass/test-': {
    prepare: (space) => space.apply(priority(space)).then(() => ({ priorityClassName: space.name })),
    spoil: (space) => space.delete('scheduling.k8s.io/v1', 'PriorityClass', space.name),
    mend: (space) => space.apply(priority(space)),
  },
  'over the quota few in pods': {
    prepare: () => ({}),
    async spoil(space) {
      await space.apply(object('v1', 'ResourceQuota', 'few', { spec: { hard: { pods: '1' } } }));
      await eventually(async () => expect((await space.get('v1', 'ResourceQuota', 'few')).status.used.pods).toBe('2'));
    },
    mend: (space) => space.delete('v1', 'ResourceQuota', 'few'),
  },
  'is cordoned, and no other node would take it with its volumes': {
    async prepare(space) {
      await world.sandbox.kubelet.addNode(space.name, { spec: { taints: [own(space)] } });
      const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [space.name] }];
      await bindClaim(space, { nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } } });
      return { ...mounting, tolerations: [own(space)] };
    },
    spoil: (space) => cordon(space, true),
    mend: (space) => cordon(space, false),
  },
  'its claim data has been deleted': {
    prepare: (space) => bindClaim(space).then(() => mounting),
    spoil: (space) => space.delete('v1', 'PersistentVolumeClaim', 'data'),
  },
};

test.concurrent.each(Object.entries(CASES))(
  'no pod is evicted while the hold says: %s',
  async (cause, { prepare, spoil, mend }) => {
    const space = await world.space();
    const app = await deploy({ pod: await prepare(space) }, space);
    await spoil(space);
    await app.edit('2');
    expect(await app.reaches('NoReplacement', 'AwaitingReplacements')).toMatchObject({
      phase: 'Held',
      message: expect.stringContaining(cause),
    });
    expect(app.removed).toEqual([]);
    if (!mend) return;
    await mend(space);
    await app.runs('2');
  },
);

test.concurrent("a StatefulSet's own update is not started while its claim is being deleted", async () => {
  const space = await world.space();
  await bindClaim(space);
  const app = await deploy(
    { kind: 'StatefulSet', pod: mounting, annotations: { 'autoapply.io/strategy': 'rollout' } },
    space,
  );
  await space.delete('v1', 'PersistentVolumeClaim', 'data');
  await app.edit('2');
  expect((await app.reaches('NoReplacement', 'AwaitingReplacements')).reason).toBe('NoReplacement');
  expect([app.removed, (await app.live()).metadata.generation]).toEqual([[], 1]);
});
