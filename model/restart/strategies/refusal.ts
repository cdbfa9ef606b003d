/** The API server has the last word on every disruption. These rules say what its "no" means, and when to ask again. */
import { backoff, type Backoff } from '../../backoff.js';
import { MINUTE, SECOND } from '../../duration.js';
import { fingerprint } from '../../fingerprint.js';
import { standingOf } from '../../kube/budget.js';
import type { Pod } from '../../kube/pod.js';
import { phaseOf, type Reason, type State } from '../../status/status.js';
import { truncate } from '../../text.js';
import { isServing } from '../classify.js';
import { howToSkip, isSkipped } from '../gates/skips.js';
import { podsOf, wait, type Action, type NextStep, type RolloutState } from '../step.js';
import { budgetsInTheWay, HANDOVER } from './denials.js';

/** This pod cannot go for now. `detail` names the budget, webhook or policy, or what a replacement would lack. */
export interface Refusal {
  pod: Pod;
  reason: 'DisruptionBudget' | 'OverlappingBudgets' | 'EvictionDenied' | 'Refused' | 'NoReplacement';
  detail: string;
}

const RETRY: Backoff = { first: 2 * SECOND, longest: MINUTE };
/** Nothing tells when a webhook changes its mind. */
const ASK_WEBHOOK_AGAIN: Backoff = { first: HANDOVER + SECOND, longest: 2 * MINUTE };
/** A change to the budget ends the wait, so this is only in case. */
const RETRY_SPENT_BUDGET = 15 * MINUTE;

export function describeRefusal(state: RolloutState, { pod, reason, detail }: Refusal): State {
  const skip = howToSkip(state, 'budget');
  if (reason === 'Refused') return { reason, message: detail };
  if (reason === 'NoReplacement') {
    const message = `${pod.name} is kept, since it could not come back: ${detail}.`;
    return {
      reason,
      message: `${message} The rollout goes on within a minute when that is mended, or when you delete the pod yourself.`,
    };
  }
  if (reason === 'EvictionDenied') {
    const message = `${pod.name} may not be evicted: ${truncate(detail, 400).replace(/\.$/, '')}.`;
    return {
      reason,
      message: `${message} The rollout goes on when the webhook allows it, or its operator moves the pod.`,
    };
  }
  if (reason === 'OverlappingBudgets') {
    const message = `More than one PodDisruptionBudget covers ${pod.name}, so Kubernetes refuses to evict it.`;
    return { reason, message: `${message} Leave only one. ${skip}` };
  }
  const remedy = !isServing(state, pod)
    ? `That keeps even the unready pod ${pod.name} from being replaced. Set unhealthyPodEvictionPolicy: AlwaysAllow`
    : 'Scale up, or relax the budget';
  return { reason, message: `${detail.replace(/\.$/, '')}. ${remedy}. ${skip}` };
}

/** The rollout once it remembers that these pods were refused. Of a serving pod, its budget's status tells. */
export function withDenials(state: RolloutState, refusals: readonly Refusal[]): RolloutState {
  const { checkpoint, now } = state;
  const known = checkpoint.denied ?? [];
  const added = refusals
    .filter(
      ({ pod, reason }) => (reason !== 'DisruptionBudget' && reason !== 'OverlappingBudgets') || !isServing(state, pod),
    )
    .filter(({ pod }) => known.every(({ uid }) => uid !== pod.uid))
    .map(({ pod, reason }) => ({ uid: pod.uid, at: now, byWebhook: reason === 'EvictionDenied' }));
  return added.length > 0 ? { ...state, checkpoint: { ...checkpoint, denied: [...known, ...added] } } : state;
}

/** The rollout once it remembers that this action was refused. */
export function withRefusal(state: RolloutState, action: Action, { reason, message }: State): RolloutState {
  const { checkpoint, now } = state;
  const retries = checkpoint.refusal?.reason === reason ? checkpoint.refusal.retries + 1 : 0;
  const retryAt = now + retryDelay(state, action, reason, retries);
  const refusal = { attempt: attemptOf(state, action), reason, message, retries, retryAt };
  return { ...state, checkpoint: { ...checkpoint, refusal } };
}

function retryDelay(state: RolloutState, action: Action, reason: Reason, retries: number): number {
  if (reason === 'EvictionDenied') return backoff(retries, ASK_WEBHOOK_AGAIN);
  const isBudgetSpent = phaseOf(reason) === 'Blocked' && budgetsInTheWay(state, podsOf(action)).length > 0;
  return isBudgetSpent ? RETRY_SPENT_BUDGET : backoff(retries, RETRY);
}

/** The last answer to this very action, if nothing that bears on it has changed since. */
export function lastRefusal(state: RolloutState, action: Action): NextStep | undefined {
  const { refusal } = state.checkpoint;
  return refusal?.attempt === attemptOf(state, action) ? wait(refusal.reason, refusal.message) : undefined;
}

function attemptOf(state: RolloutState, action: Action): string {
  const { revision, budgets } = state;
  const pods = podsOf(action);
  return fingerprint([
    revision,
    action.do,
    pods.map(({ uid }) => uid),
    isSkipped(state, 'budget') || standingOf(budgets, pods),
  ]);
}
