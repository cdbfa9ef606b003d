/**
 * A surge starts new pods before it stops old ones. The old pods are released from their ReplicaSet, which then makes
 * others, so nothing is written to the Deployment.
 */
import { batchSize } from '../../kube/amount.js';
import { SECOND } from '../../duration.js';
import { fingerprint } from '../../fingerprint.js';
import { nameOf } from '../../kube/object.js';
import { isReleased, isScheduled } from '../../kube/pod.js';
import { adapterFor } from '../../workload/adapters/index.js';
import type { Workload } from '../../workload/workload.js';
import { releasedPods, type Classification } from '../classify.js';
import type { Observation } from '../observation.js';
import { healthTimeout, type RolloutState } from '../step.js';
import { readsSnapshots } from '../versioned.js';
import { forbidsDowntime, strategyOf } from './limits.js';

/** Time for the scheduler, or a quota, to get over a passing shortage. */
export const CONFLICT_TIMEOUT = 15 * SECOND;

/** A Deployment that says `Recreate` or `maxSurge: 0` must never have a pod too many. */
export function allowsSurge(workload: Workload): boolean {
  const { updatesByReplicaSet = false } = adapterFor(workload);
  return updatesByReplicaSet && workload.updates === 'RollingUpdate' && workload.maxSurge !== 0;
}

export function isLoneDeployment(workload: Workload): boolean {
  return allowsSurge(workload) && workload.desired === 1;
}

export function hasNoPodToSpare(state: Observation): boolean {
  return state.workload.desired === 1 || forbidsDowntime(state);
}

/** Why an extra pod cannot run beside the others, if that is known. */
export function whyNoSurge(state: Classification): string | undefined {
  const { workload, surroundings, record, revision } = state;
  // Several pods that already share a claim, and whose own update only surges, can share it with one more.
  const [claim] = (workload.desired === 1 || !forbidsDowntime(state) ? surroundings?.exclusiveClaims : []) ?? [];
  if (claim !== undefined) return `its claim ${claim} serves one pod or node at a time`;
  if (workload.holdsPortOfOnlyNode) return 'it holds a port of the only node that it may run on';
  return record.surgeFailed === revision ? 'an extra pod found no room' : undefined;
}

export function canSurge(state: Classification): boolean {
  return allowsSurge(state.workload) && strategyOf(state) !== 'evict' && !whyNoSurge(state);
}

export function surgesEveryBatch(state: Classification): boolean {
  const strategy = strategyOf(state);
  return canSurge(state) && (strategy === 'surge' || (strategy === 'auto' && hasNoPodToSpare(state)));
}

/** Its budget can never spare a pod, and a surge takes none away. An operator's budget is the operator's word. */
export function surgesPastBudgets(state: Classification): boolean {
  return surgesEveryBatch(state) && (forbidsDowntime(state) || (state.workload.desired === 1 && !state.workload.owner));
}

export function surgeSize({ workload, checkpoint }: RolloutState): number {
  return Math.min(workload.maxSurge ?? Infinity, batchSize(checkpoint.desired));
}

/** A surge is for one template and scale, and for one config. */
export function purposeOfSurge(state: Classification): string {
  return `${shapeOf(state)}-${state.revision}`;
}

/** A scale-up makes pods on the new config, and so needs no extra one. With versioned config it makes none. */
export function shapeOf(state: Classification): string {
  const { template, templateAnnotation, desired } = state.workload;
  return fingerprint([template, templateAnnotation, readsSnapshots(state) ? undefined : desired]);
}

/** Whether it is clear that the extra pods will find room only when old ones have gone. */
export function isSurgeStuck(state: RolloutState): boolean {
  const { workload, surroundings, upToDate, checkpoint, now } = state;
  const isLastResort = hasNoPodToSpare(state);
  // On a cordoned node, the room that the old pod leaves is of no use.
  if (releasedPods(state).length === 0 || (isLastResort && surroundings?.cordoned)) return false;
  const waited = now - (checkpoint.health?.at ?? now);
  const shortages = new Set(upToDate.map(({ unschedulable }) => unschedulable));
  if (waited < Math.min(CONFLICT_TIMEOUT, healthTimeout(state)) || isSurgeUnderWay(state)) return false;
  if (workload.overQuota || shortages.has('conflict')) return true;
  // An autoscaler may be adding a node, which takes minutes. That is worth the wait where an eviction means downtime.
  return shortages.has('capacity') && (!isLastResort || waited >= healthTimeout(state));
}

/** The extra pods have nodes, so a shortage is that of pods which were missing before. */
function isSurgeUnderWay({ live, checkpoint }: RolloutState): boolean {
  return live.filter(isScheduled).length - live.filter(isReleased).length >= checkpoint.desired - checkpoint.shortfall;
}

export function evictInstead(workload: Workload): string {
  return `kubectl annotate ${nameOf(workload)} -n ${workload.namespace} --overwrite autoapply.io/strategy=evict`;
}
