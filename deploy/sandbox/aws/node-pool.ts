import { NODES } from '../../../kube/resources.js';
import type { Sandbox } from '../sandbox.js';
import type { Group, GroupOptions } from './group.js';

/** A group whose instances are Nodes of the sandbox. They take only the pods that `onPool` sends there. */
export function addNodePool({ aws, kubelet, api }: Sandbox, name: string, options: GroupOptions): Group {
  // The sandbox may be stopping.
  const quietly = (change: Promise<unknown>): Promise<unknown> => change.catch(() => undefined);
  const taints = [{ key: 'pool', value: name, effect: 'NoSchedule' }];
  return aws.addGroup(name, {
    ...options,
    onLaunch: (id) =>
      quietly(kubelet.addNode(id, { labels: { pool: name }, spec: { providerID: `aws:///eu-west-1a/${id}`, taints } })),
    onTerminate: (id) => quietly(api.delete(NODES, { namespace: '', name: id }, { preconditions: {} })),
  });
}

/** For a pod's spec. */
export function onPool(name: string): object {
  return { nodeSelector: { pool: name }, tolerations: [{ key: 'pool', value: name }] };
}
