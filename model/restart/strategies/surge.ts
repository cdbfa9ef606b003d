/** A Deployment of one replica is restarted by a surge, unless the new pod needs something that the old one holds. */
import { SECOND } from '../../duration.js';
import { nameOf } from '../../kube/object.js';
import type { Pod } from '../../kube/pod.js';
import { adapterFor } from '../../workload/adapters/index.js';
import type { Workload } from '../../workload/workload.js';
import type { Classification } from '../classify.js';
import type { RolloutState } from '../step.js';

/** Time for the scheduler, or a quota, to get over a passing shortage. */
export const CONFLICT_TIMEOUT = 15 * SECOND;

export function isLoneDeployment(workload: Workload): boolean {
  const { updatesByReplicaSet = false } = adapterFor(workload);
  return updatesByReplicaSet && workload.desired === 1 && workload.updates === 'RollingUpdate';
}

/** Why a second pod cannot run beside the first, if that is known. */
export function whyNoSurge({ workload, surroundings, record, revision }: Classification): string | undefined {
  const [claim] = surroundings?.exclusiveClaims ?? [];
  if (claim !== undefined) return `its claim ${claim} serves one pod or node at a time`;
  if (workload.holdsPortOfOnlyNode) return 'it holds a port of the only node that it may run on';
  return record.surgeFailed === revision ? 'a second pod found no room' : undefined;
}

export function oldestPod({ live }: Classification): Pod | undefined {
  return live.toSorted((a, b) => a.createdAt - b.createdAt)[0];
}

/** The new pod that stands beside the one old pod. */
export function surgePod({ workload, record, stale, upToDate }: Classification): Pod | undefined {
  const isSurging = isLoneDeployment(workload) && record.stamp !== undefined && stale.length > 0;
  return isSurging ? upToDate.find(({ templateAnnotation }) => templateAnnotation === record.stamp?.value) : undefined;
}

/** What keeps the surge from starting, once it is clear that only the old pod's going will end that. */
export function whySurgeIsStuck(state: RolloutState, healthTimeout: number): string | undefined {
  const { workload, surroundings, now } = state;
  // On a cordoned node, the room that the old pod leaves is of no use.
  if (!isLoneDeployment(workload) || surroundings?.cordoned) return undefined;
  const briefly = Math.min(CONFLICT_TIMEOUT, healthTimeout);
  const waited = now - (state.checkpoint.health?.at ?? now);
  if (workload.overQuota && waited >= briefly) return 'the quota has no room for a second pod';
  const pod = surgePod(state);
  if (pod?.unschedulable === 'conflict' && waited >= briefly) return `${pod.name} cannot be scheduled beside it`;
  // An autoscaler may be adding a node, which takes minutes.
  if (pod?.unschedulable === 'capacity' && waited >= healthTimeout) return `no node has room for ${pod.name}`;
  return undefined;
}

export function evictInstead(workload: Workload): string {
  return `kubectl annotate ${nameOf(workload)} -n ${workload.namespace} --overwrite autoapply.io/strategy=evict`;
}
