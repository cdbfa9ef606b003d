/** How many pods may be down at once. The workload's annotation has the last word, and its own spec the next. */
import { batchSize } from '../../kube/amount.js';
import { allowed, batchOfPolicy } from '../../policy/enforce.js';
import type { Strategy } from '../../policy/settings.js';
import type { Observation } from '../observation.js';
import type { RolloutState } from '../step.js';

export function strategyOf({ workload, policy }: Observation): Strategy {
  return allowed(policy, 'strategy', workload.settings.strategy) ?? policy.strategy;
}

function maxUnavailable({ workload, policy, checkpoint: { desired } }: RolloutState): number {
  const asked = workload.settings.maxUnavailable;
  const limit = asked && allowed(policy, 'maxUnavailable', { ...asked, replicas: desired });
  if (limit) return batchSize(desired, limit);
  return Math.max(1, Math.min(workload.maxUnavailable ?? Infinity, batchOfPolicy(policy, desired)));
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
