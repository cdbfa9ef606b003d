/** What the workload that is a change's canary does until that has passed. */
import { formatDuration } from '../../duration.js';
import type { Pod } from '../../kube/pod.js';
import { isPinned, type History } from '../../source/history.js';
import { canaryStatusOf } from '../../source/trial.js';
import { unreplacedPods } from '../classify.js';
import { awaitChecks } from '../health/checks.js';
import { awaitsChecks, soakOf } from '../health/readings.js';
import { awaitHealth, isSettled } from '../health/replacements.js';
import { wait, type NextStep, type RolloutState } from '../step.js';
import { ownCanaries } from './canary.js';
import { beginWith } from './extra-pods.js';
import { surgesAsCanary } from './strategy.js';

export function actAsCanary(state: RolloutState): NextStep | undefined {
  const canaries = ownCanaries(state);
  if (canaries.length === 0 || surgesAsCanary(state)) return undefined;
  const pod = canaryPod(state, canaries);
  if (pod) return beginWith(state, pod, 'the canary');
  if (!isSettled(state)) return awaitHealth(state);
  const soak = soakOf(state);
  const soaking = `The canary pod is available${soak > 0 ? `, and must stay so for ${formatDuration(soak)}` : ''}.`;
  return awaitChecks(state) ?? wait('AwaitingCanary', soaking);
}

/** Checks judge no stale pod, so a canary that another edit has overtaken is replaced again. */
function canaryPod(state: RolloutState, canaries: History[]): Pod | undefined {
  const stale = unreplacedPods(state);
  const chosen = stale.find(({ uid }) => canaries.some((history) => canaryStatusOf(history).canary?.pod === uid));
  if (chosen || state.analysis.newPods.length > 0 || !awaitsChecks(state) || !isSettled(state)) return chosen;
  return stale.find(({ uid }) => canaries.some((history) => !isPinned(history, uid)));
}
