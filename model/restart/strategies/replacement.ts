/** Whether a pod would come back if it were evicted. A running pod outlives much that a new one needs. */
import type { Claim } from '../../kube/claim.js';
import type { Selector } from '../../kube/labels.js';
import type { Node } from '../../kube/node.js';
import { accepts } from '../../kube/placement.js';
import type { Pod } from '../../kube/pod.js';
import type { Quota } from '../../kube/quota.js';
import { enumerate, truncate } from '../../text.js';
import { isServing } from '../classify.js';
import type { RolloutState } from '../step.js';

/** What the cluster shows of one pod's needs. What may not be read is taken to be no obstacle. */
export interface Prerequisites {
  claims: Claim[];
  /** For each of its volumes that is tied to some nodes, those. */
  volumeNodes: Selector[][];
  /** The objects that it names and that are gone, as `serviceaccount/web`. */
  missing: string[];
  quotas: Quota[];
  nodes: readonly Node[];
}

export function whyNoReplacement(state: RolloutState, pod: Pod, found: Prerequisites): string | undefined {
  const deleted = found.claims.find(({ deleting }) => deleting);
  if (deleted) return `its claim ${deleted.name} has been deleted, and goes with its data when the pod does`;
  // A pod that serves nothing is no loss.
  if (!isServing(state, pod)) return undefined;
  const lost = found.claims.find((claim) => claim.lost);
  if (lost) return `its claim ${lost.name} has lost its volume`;
  if (found.missing.length > 0) return `it needs ${enumerate(found.missing)}, which no longer exists`;
  const quota = found.quotas.find(({ overdrawn }) => overdrawn.length > 0);
  if (quota) return `the namespace is over the quota ${quota.name} in ${enumerate(quota.overdrawn)}`;
  const { cannotCreate } = state.workload;
  if (cannotCreate) return `its controller cannot create pods (${truncate(cannotCreate, 300)})`;
  return whyNoNode(state, pod, found);
}

function whyNoNode(
  { workload }: RolloutState,
  { node, needs }: Pod,
  { nodes, volumeNodes }: Prerequisites,
): string | undefined {
  const own = nodes.find(({ name }) => name === node);
  if (!own || !needs.placement || workload.namesNode) return undefined;
  const placement = { ...needs.placement, demands: [...needs.placement.demands, ...volumeNodes] };
  if ([own, ...nodes].some((one) => accepts(one, placement))) return undefined;
  const change = own.cordoned ? 'is cordoned' : 'has labels or taints that no longer fit it';
  return `its node ${own.name} ${change}, and no other node would take it${volumeNodes.length > 0 ? ' with its volumes' : ''}`;
}
