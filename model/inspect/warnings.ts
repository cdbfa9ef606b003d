import { sortedUnique } from '../collections.js';
import { isScheduled, unprobedContainers } from '../kube/pod.js';
import type { RolloutState } from '../restart/step.js';
import { floorOf, forbidsDowntime } from '../restart/strategies/limits.js';
import { usesNativeUpdate } from '../restart/strategies/strategy.js';
import { isLoneDeployment, surgesEveryBatch, whyNoSurge } from '../restart/strategies/surge.js';
import { enumerate } from '../text.js';

/** What makes a restart of this workload less safe than it could be. */
export function warningsFor(state: RolloutState): string[] {
  const { workload, live } = state;
  const warnings: string[] = [];
  if (workload.missingRight)
    warnings.push(`Its annotations cannot be read without the right to ${workload.missingRight}.`);
  const unprobed = sortedUnique(live.flatMap(unprobedContainers));
  if (unprobed.length > 0) {
    warnings.push(
      `There is no readiness probe on ${unprobed.length > 1 ? 'the containers' : 'the container'} ${enumerate(unprobed)}, ` +
        'so a bad config is caught there only if it makes the process exit.',
    );
  }
  const cause = isLoneDeployment(workload) && !usesNativeUpdate(state) ? whyNoSurge(state) : undefined;
  if (cause) warnings.push(`Its only pod is stopped before the new one starts, since ${cause}.`);
  if (usesNativeUpdate(state) || surgesEveryBatch(state)) return warnings;
  if (forbidsDowntime(state) && !cause)
    warnings.push(
      'It declares that no pod may be unavailable, but it is not surged here, so one pod is down at a time.',
    );
  const scheduled = live.filter(isScheduled).length;
  if (scheduled < live.length && scheduled <= floorOf(state))
    warnings.push(`Only ${scheduled} of its pods have a node, so none can be spared and a rollout would halt.`);
  return warnings;
}
