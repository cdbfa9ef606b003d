import { whyExcluded } from '../../policy/policy.js';
import type { Classification } from '../classify.js';
import { forbidsDowntime, strategyOf } from './limits.js';
import { isLoneDeployment, whyNoSurge } from './surge.js';

/** Whether to restart through the workload's own rolling update, by annotating its pod template. */
export function usesNativeUpdate(state: Classification): boolean {
  const { workload, live, policy } = state;
  const strategy = strategyOf(state);
  // The update must reach every pod, and no pod that is excluded.
  const reachesAll = workload.updates !== undefined && workload.updates !== 'OnDelete' && workload.partition === 0;
  if (strategy === 'evict' || !reachesAll || live.some((pod) => whyExcluded(pod, policy))) return false;
  if (strategy === 'rollout') return true;
  if (!isLoneDeployment(workload)) return forbidsDowntime(state);
  // An operator may revert the annotation, so its Deployment is surged only if it asks for no downtime.
  return (!workload.owner || forbidsDowntime(state)) && !whyNoSurge(state);
}

/** It has no pod to spare for a canary, so the first pod of its native update serves as one. */
export function surgesAsCanary(state: Classification): boolean {
  return usesNativeUpdate(state) && (state.workload.desired === 1 || forbidsDowntime(state));
}
