import pRetry from 'p-retry';
import { NODES } from '../../../kube/resources.js';
import { IMAGE } from '../kubelet.js';
import type { Sandbox } from '../sandbox.js';
import type { Group, GroupOptions } from './group.js';

export interface NodePool extends Group {
  /** Whether an instance that is launched now becomes a Node. AWS never notices if it does not. */
  joins: boolean;
  join(id: string, image?: string): Promise<unknown>;
}

/** A group whose instances are Nodes of the sandbox. They take only the pods that `onPool` sends there. */
export function addNodePool({ aws, kubelet, api }: Sandbox, name: string, options: GroupOptions): NodePool {
  // The API server may be restarting, or the sandbox stopping.
  const quietly = (change: () => Promise<unknown>): Promise<unknown> =>
    pRetry(change, { retries: 200, factor: 1, minTimeout: 500, unref: true }).catch(() => undefined);
  const taints = [{ key: 'pool', value: name, effect: 'NoSchedule' }];
  const join = (id: string, image?: string): Promise<unknown> =>
    quietly(() =>
      kubelet.addNode(id, {
        labels: { pool: name, [IMAGE]: image },
        spec: { providerID: `aws:///eu-west-1a/${id}`, taints },
      }),
    );
  const group = aws.addGroup(name, {
    ...options,
    onLaunch: join,
    onTerminate: (id) => quietly(() => api.delete(NODES, { namespace: '', name: id }, { preconditions: {} })),
  });
  const pool: NodePool = Object.assign(group, { joins: true, join });
  pool.options.onLaunch = (id, image) => pool.joins && join(id, image);
  return pool;
}

/** For a pod's spec. */
export function onPool(name: string): object {
  return { nodeSelector: { pool: name }, tolerations: [{ key: 'pool', value: name }] };
}
