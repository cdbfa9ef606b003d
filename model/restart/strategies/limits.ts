/** How many pods may be down at once. The workload's annotation has the last word, and its own spec the next. */
import { podsIn, type Amount } from '../../kube/amount.js';
import type { Strategy } from '../../policy/settings.js';
import type { Observation } from '../observation.js';
import type { RolloutState } from '../step.js';

const HALF: Amount = { amount: 50, percent: true };

export function strategyOf({ workload, policy }: Observation): Strategy {
  return workload.settings.strategy ?? policy.strategy;
}

/** Rounded down, and at least one. */
export function batchSize(desired: number, limit: Amount = HALF): number {
  return Math.max(1, podsIn(limit, desired));
}

function maxUnavailable({ workload, policy, checkpoint: { desired } }: RolloutState): number {
  if (workload.settings.maxUnavailable) return batchSize(desired, workload.settings.maxUnavailable);
  const defaults = policy.maxUnavailable.length > 0 ? policy.maxUnavailable : [HALF];
  return Math.max(1, Math.min(workload.maxUnavailable ?? Infinity, ...defaults.map((one) => batchSize(desired, one))));
}

/** Its spec says that no pod may be down, which only a surge can keep to. */
export function forbidsDowntime({ workload }: Observation): boolean {
  return workload.maxUnavailable === 0 && !workload.settings.maxUnavailable;
}

/** How many pods must go on serving. */
export function floorOf(state: RolloutState): number {
  return state.checkpoint.desired - maxUnavailable(state);
}

/** An ordered StatefulSet re-creates one pod at a time, and its members may need one another to get ready. */
export function largestBatch(state: RolloutState): number {
  return state.workload.ordered ? 1 : maxUnavailable(state);
}
