import { expect } from 'expect';
import { NODES, PODS } from '../../kube/resources.js';
import { eventually } from './process.js';

export const begins = ({ updates }) => eventually(() => expect(updates[0]?.status).toBe('InProgress'));

/** Does what EKS does in an update: it launches a node, drains the old one and terminates that. */
export async function carryOutUpdate({ api }, nodegroup, image, app = undefined) {
  await begins(nodegroup);
  const { group, updates } = nodegroup;
  const [old] = group.instances;
  group.image = image;
  const fresh = group.launch();
  await eventually(async () => expect(await api.get(NODES, '', fresh)).toBeDefined());
  await eventually(() => api.merge(NODES, { name: old.id }, { spec: { unschedulable: true } }));
  for (const pod of app?.pods ?? []) await eventually(() => api.delete(PODS, pod, { preconditions: {} }));
  group.terminate(old);
  updates[0].status = 'Successful';
}
