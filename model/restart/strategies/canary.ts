/** A workload's side of a canary. The change's workflow chooses and judges it. */
import { formatDuration } from '../../duration.js';
import type { Pod } from '../../kube/pod.js';
import { canaryFor } from '../../policy/canary.js';
import { isPinned, type History } from '../../source/history.js';
import { canaryStatusOf, isCanary } from '../../source/trial.js';
import type { Classification } from '../classify.js';
import { isSkipped } from '../gates/skips.js';
import { awaitChecks } from '../health/checks.js';
import { awaitsChecks, soakOf } from '../health/readings.js';
import { awaitHealth, isSettled } from '../health/replacements.js';
import { wait, type NextStep, type RolloutState } from '../step.js';
import { aboveFloor, describeCause } from './batch.js';
import { surgesAsCanary } from './strategy.js';

/** The changes behind this rollout that no canary has proven yet. */
export function unproven(state: Classification): History[] {
  if (isSkipped(state, 'canary')) return [];
  return state.causes
    .map(({ history }) => history)
    .filter((history) => canaryFor(state, history.source).enabled && !canaryStatusOf(history).passed);
}

/** The unproven changes whose canary this workload is. */
export function ownCanaries(state: Classification): History[] {
  return unproven(state).filter((history) => {
    const { canary } = canaryStatusOf(history);
    return canary && isCanary(canary, state.workload);
  });
}

export function actAsCanary(state: RolloutState): NextStep | undefined {
  const canaries = ownCanaries(state);
  if (canaries.length === 0 || surgesAsCanary(state)) return undefined;
  const pod = canaryPod(state, canaries);
  if (pod && aboveFloor(state, [pod]).length === 0) return awaitHealth(state);
  if (pod)
    return {
      action: { do: 'evict', pods: [pod] },
      reason: 'Replacing',
      message: `Replacing ${pod.name} as the canary ${describeCause(state)}.`,
    };
  if (!isSettled(state)) return awaitHealth(state);
  const soak = soakOf(state);
  const soaking = `The canary pod is available${soak > 0 ? `, and must stay so for ${formatDuration(soak)}` : ''}.`;
  return awaitChecks(state) ?? wait('AwaitingCanary', soaking);
}

/** Checks judge no stale pod, so a canary that another edit has overtaken is replaced again. */
function canaryPod(state: RolloutState, canaries: History[]): Pod | undefined {
  const { stale, analysis } = state;
  const chosen = stale.find(({ uid }) => canaries.some((history) => canaryStatusOf(history).canary?.pod === uid));
  if (chosen || analysis.newPods.length > 0 || !awaitsChecks(state) || !isSettled(state)) return chosen;
  return stale.find(({ uid }) => canaries.some((history) => !isPinned(history, uid)));
}
