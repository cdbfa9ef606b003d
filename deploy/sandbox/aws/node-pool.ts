import { NODES } from '../../../kube/resources.js';
import type { Sandbox } from '../sandbox.js';
import type { Group, GroupOptions } from './group.js';

export interface NodePool extends Group {
  /** Whether an instance that is launched now becomes a Node. With a bad image it does not, and AWS never notices. */
  joins: boolean;
  join(id: string): Promise<unknown>;
}

/** A group whose instances are Nodes of the sandbox. They take only the pods that `onPool` sends there. */
export function addNodePool({ aws, kubelet, api }: Sandbox, name: string, options: GroupOptions): NodePool {
  // The sandbox may be stopping.
  const quietly = (change: Promise<unknown>): Promise<unknown> => change.catch(() => undefined);
  const taints = [{ key: 'pool', value: name, effect: 'NoSchedule' }];
  const join = (id: string): Promise<unknown> =>
    quietly(kubelet.addNode(id, { labels: { pool: name }, spec: { providerID: `aws:///eu-west-1a/${id}`, taints } }));
  const group = aws.addGroup(name, {
    ...options,
    onLaunch: join,
    onTerminate: (id) => quietly(api.delete(NODES, { namespace: '', name: id }, { preconditions: {} })),
  });
  const pool: NodePool = Object.assign(group, { joins: true, join });
  pool.options.onLaunch = (id) => pool.joins && join(id);
  return pool;
}

/** For a pod's spec. */
export function onPool(name: string): object {
  return { nodeSelector: { pool: name }, tolerations: [{ key: 'pool', value: name }] };
}
