/** The steps of a surge, and the first pod with which every workload begins. */
import { partition } from '../../collections.js';
import { isReleased, namesOf, type Pod } from '../../kube/pod.js';
import { count } from '../../text.js';
import { hasPendingTemplate } from '../../workload/workload.js';
import { isServing, releasedPods } from '../classify.js';
import { unprovenKeys } from '../health/evidence.js';
import { awaitHealth, awaitSparePod, hasSurplus, isSettled } from '../health/replacements.js';
import type { NextStep, RolloutState } from '../step.js';
import {
  aboveFloor,
  brokenPods,
  candidatesOf,
  describeCause,
  evict,
  inEvictionOrder,
  isWorthAWait,
  nextBatch,
} from './batch.js';
import { triedFirst } from './canary.js';
import { budgetsInTheWay, isLikelyRefused } from './denials.js';
import { strategyOf } from './limits.js';
import { describeRefusal } from './refusal.js';
import { surgesAsCanary, usesNativeUpdate } from './strategy.js';
import { allowsSurge, canSurge, surgesEveryBatch, surgeSize, whyNoSurge } from './surge.js';

/** No pod of its own has run this config, and a value may kill only one consumer of a source. */
export function needsFirstPod(state: RolloutState): boolean {
  // The first pod of a native update will do, unless that takes a pod which an extra one would spare.
  const isNative = usesNativeUpdate(state) && (surgesAsCanary(state) || !canSurge(state));
  if (isNative || hasPendingTemplate(state.workload, state.live)) return false;
  return triedFirst(state).some(({ history, keys }) => unprovenKeys([state], history.source, keys).length > 0);
}

/** Has this one pod replaced: by an extra pod beside it, where it serves and one can start. */
export function beginWith(state: RolloutState, pod: Pod, role: string): NextStep {
  if (isServing(state, pod) ? !isSettled(state) : isWorthAWait(state, pod)) return awaitHealth(state);
  if (isServing(state, pod) && canSurge(state)) return surge(state, [pod], ` as ${role}`);
  if (aboveFloor(state, [pod]).length === 0) return awaitSparePod(state);
  const why = allowsSurge(state.workload) && isServing(state, pod) ? whyNoSurge(state) : undefined;
  const message = `Replacing ${pod.name} as ${role} ${describeCause(state)}${why ? `. It goes before its replacement starts, since ${why}` : ''}.`;
  return { action: { do: 'evict', pods: [pod] }, reason: 'Replacing', message };
}

/** The step of a rollout whose replacements are all healthy, unless that is an ordinary batch of evictions. */
export function surgeOrBegin(state: RolloutState): NextStep | undefined {
  const isFirst = needsFirstPod(state);
  const goesInBatches = !isFirst && !surgesEveryBatch(state) && !usesNativeUpdate(state);
  if (goesInBatches) return undefined;
  const replaced = state.stale.filter(isReleased);
  if (replaced.length > 0) return evict(state, inEvictionOrder(replaced));
  // Beside a released pod that is not stale, only extra pods are.
  const spare = releasedPods(state).length > 0 ? aboveFloor(state, candidatesOf(state)) : brokenPods(state);
  if (spare.length > 0) return evict(state, spare);

  const serving = canSurge(state)
    ? [...new Set([...candidatesOf(state), ...inEvictionOrder(state.stale)])]
    : nextBatch(state);
  const [refused, free] = partition(serving, (pod) => isLikelyRefused(state, pod));
  const [first] = [...free, ...refused];
  if (!first) return undefined;
  return isFirst ? beginWith(state, first, 'its first pod') : surge(state, serving.slice(0, surgeSize(state)));
}

function surge(state: RolloutState, pods: Pod[], role = ''): NextStep {
  // A ReplicaSet that has a pod too many would start none in the place of these.
  if (hasSurplus(state)) return awaitHealth(state);
  const message = `Starting ${count(pods.length, 'extra pod')}${role} ${describeCause(state)}, beside ${namesOf(pods)}.`;
  const blocked = strategyOf(state) === 'surge' ? undefined : blockedByBudget(state, pods);
  return blocked ?? { action: { do: 'release', pods }, reason: 'Replacing', message };
}

/** Only an eviction is put to the API server, and the extra pod would let it through. So the budget's status decides. */
function blockedByBudget(state: RolloutState, pods: Pod[]): NextStep | undefined {
  const [pod] = pods;
  const [budget, other] = budgetsInTheWay(state, pods);
  if (!pod || !budget) return undefined;
  const detail = `The disruption budget ${budget.name} needs ${budget.needs} healthy pods and has ${budget.has} currently`;
  const refusal = describeRefusal(state, { pod, reason: other ? 'OverlappingBudgets' : 'DisruptionBudget', detail });
  return { action: { do: 'wait' }, ...refusal, about: ['pods', 'budgets', 'canary'] };
}
