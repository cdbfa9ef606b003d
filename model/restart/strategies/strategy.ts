import { whyExcluded } from '../../policy/policy.js';
import type { Classification } from '../classify.js';
import { followsUpdate } from '../others-updates.js';
import { forbidsDowntime, strategyOf } from './limits.js';
import { allowsSurge, hasNoPodToSpare } from './surge.js';

/** Whether the workload's own rolling update replaces the pods: one that others began, or one that Rollkeeper starts. */
export function usesNativeUpdate(state: Classification): boolean {
  const { workload, live, policy } = state;
  if (followsUpdate(state)) return true;
  const strategy = strategyOf(state);
  // The update must reach every pod, and no pod that is excluded.
  const reachesAll = workload.updates !== undefined && workload.updates !== 'OnDelete' && workload.partition === 0;
  if (strategy === 'evict' || !reachesAll || live.some((pod) => whyExcluded(pod, policy))) return false;
  return strategy === 'rollout' || isOurUpdate(state) || (forbidsDowntime(state) && !allowsSurge(workload));
}

/** Rollkeeper has written its annotation, and some pod is yet to get it. */
export function isOurUpdate({ workload, record, live }: Classification): boolean {
  const { templateAnnotation } = workload;
  const isWritten = record.active && record.stamp !== undefined && record.stamp.value === templateAnnotation;
  return isWritten && live.some((pod) => pod.templateAnnotation !== templateAnnotation);
}

/** It has no pod to spare for a canary, or no say in which go. So the first pod of its native update serves as one. */
export function surgesAsCanary(state: Classification): boolean {
  return followsUpdate(state) || (usesNativeUpdate(state) && hasNoPodToSpare(state));
}
