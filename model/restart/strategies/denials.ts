/** A refusal concerns the pod that was refused. The others go first, and the rollout blocks only on what is left. */
import { SECOND } from '../../duration.js';
import { covering, type Budget } from '../../kube/budget.js';
import type { Pod } from '../../kube/pod.js';
import { isServing } from '../classify.js';
import { isSkipped } from '../gates/skips.js';
import { healthTimeout, type RolloutState } from '../step.js';
import { surgesPastBudgets } from './surge.js';

/** How long a rollout keeps its place under the cap for an operator to begin moving a pod. */
export const HANDOVER = 15 * SECOND;

export function passesBudgets(state: RolloutState): boolean {
  return isSkipped(state, 'budget') || surgesPastBudgets(state);
}

/** The budgets that, by their status, stand in the way of these pods. */
export function budgetsInTheWay(state: RolloutState, pods: readonly Pod[]): Budget[] {
  const budgets = passesBudgets(state) ? [] : state.budgets;
  const overlap = pods.some((pod) => covering(budgets, [pod]).length > 1);
  return covering(budgets, pods).filter(({ allowed }) => overlap || allowed === 0);
}

export function isLikelyRefused(state: RolloutState, pod: Pod): boolean {
  if (state.checkpoint.denied?.some(({ uid }) => uid === pod.uid)) return true;
  return isServing(state, pod) && budgetsInTheWay(state, [pod]).length > 0;
}

/** An operator's webhook may deny an eviction and then move the pod itself, so such a pod can go at any moment. */
export function podsInOperatorsHands(state: RolloutState, within = healthTimeout(state)): Pod[] {
  const { checkpoint, stale, now } = state;
  const denials = checkpoint.denied?.filter(({ byWebhook, at }) => byWebhook && now < at + within) ?? [];
  return stale.filter((pod) => denials.some(({ uid }) => uid === pod.uid));
}
