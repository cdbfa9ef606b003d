import { nameOf } from '../kube/object.js';
import { command } from '../status/status.js';
import { count } from '../text.js';
import { hasPendingTemplate } from '../workload/workload.js';
import { releasedPods } from './classify.js';
import { conclude, lostHistory } from './conclusion.js';
import { keepDamping } from './gates/flapping.js';
import { withUndoAdvice } from './gates/known-bad.js';
import { isCancelledInAllStages } from './gates/stages.js';
import { stopAtGate } from './gates/table.js';
import { needsAdmission, queued } from './gates/turns.js';
import { awaitChecks, replaceFailedPods } from './health/checks.js';
import { awaitHealth, awaitSparePod, halt, isSettled, replaceableUnreadyPods } from './health/replacements.js';
import { followsUpdate } from './others-updates.js';
import { disrupts, finish, wait, type NextStep, type RolloutState } from './step.js';
import { describeCause, evict, nextBatch } from './strategies/batch.js';
import { actAsCanary } from './strategies/canary-step.js';
import { isLikelyRefused } from './strategies/denials.js';
import { needsFirstPod, surgeOrBegin } from './strategies/extra-pods.js';
import { followNativeUpdate, withdrawUpdate } from './strategies/native-update.js';
import { lastRefusal } from './strategies/refusal.js';
import { usesNativeUpdate } from './strategies/strategy.js';
import { withWithdrawals } from './versioned.js';

/** What a rollout should do next. */
export function decide(state: RolloutState): NextStep {
  const next = withWithdrawals(state, withUndoAdvice(state, choose(state)));
  if (state.record.paused && next.action.do !== 'finish') return paused(state);
  if (!disrupts(next.action)) return next;
  const refused = lastRefusal(state, next.action);
  if (refused && state.now < (state.checkpoint.refusal?.retryAt ?? 0)) return refused;
  return needsAdmission(state, next.action) ? { ...(refused ?? queued(state)), action: { do: 'queue' } } : next;
}

function paused({ workload }: RolloutState): NextStep {
  const resume = command('resume', nameOf(workload), workload.namespace);
  return { ...wait('PauseRequested', `Paused by request. Go on with: ${resume}`), title: 'Paused', about: [] };
}

function choose(state: RolloutState): NextStep {
  const { workload, record, stale, policy, yolo } = state;
  if (record.cancelled === state.revision) return cancelled(state);
  if (stale.length === 0) return lostHistory(state) ?? conclude(state);

  if (workload.desired === 0)
    return wait('NativeRollout', `${nameOf(workload)} is to have no pods, so none would be replaced.`);
  const held = stopAtGate(state);
  if (held) return keepDamping(state, held);
  if (yolo || policy.yolo) return rush(state);
  return withdrawUpdate(state) ?? actAsCanary(state) ?? roll(state);
}

/** The replacement of a superseded pod would be made from the old template again. */
function rush(state: RolloutState): NextStep {
  const pods = state.stale.filter((pod) => !state.superseded.includes(pod));
  if (pods.length === 0)
    return wait('NativeRollout', `Yolo: the update of ${nameOf(state.workload)} is not held back.`);
  const message = `Yolo: deleting ${count(pods.length, 'pod')} at once ${describeCause(state)}.`;
  return { action: { do: 'delete', pods }, reason: 'Replacing', message };
}

function roll(state: RolloutState): NextStep {
  const { workload, live, record } = state;
  const isOnFirstPod = releasedPods(state).length > 0 || needsFirstPod(state);
  const native = usesNativeUpdate(state) && !isOnFirstPod ? followNativeUpdate(state) : undefined;
  if (native) return native;

  const unready = replaceableUnreadyPods(state);
  const allowed = unready.filter((pod) => !isLikelyRefused(state, pod));
  const updating = hasPendingTemplate(workload, live);
  const settled = isSettled(state);
  // Mend first: no serving pod is risked while the last attempt is still broken.
  if (allowed.length > 0 && (record.active || updating || !settled)) return evict(state, allowed);
  if (unready.length > 0 && (updating || !settled)) return evict(state, unready);
  if (updating) {
    const message = `${nameOf(workload)} is in a rolling update of its own. What is still stale after it will be restarted.`;
    return halt(state) ?? wait('NativeRollout', message);
  }
  if (!settled) return awaitHealth(state);
  const first = replaceFailedPods(state) ?? awaitChecks(state) ?? surgeOrBegin(state);
  if (first) return first;

  const batch = nextBatch(state);
  return batch.length > 0 ? evict(state, batch) : awaitSparePod(state);
}

function cancelled(state: RolloutState): NextStep {
  const { stale, record, revision } = state;
  const native =
    record.stamp?.revision === revision || followsUpdate(state)
      ? ' Its rolling update is left in place, and a raised minReadySeconds keeps it from shipping pods that crash.'
      : '';
  const end = isCancelledInAllStages(state) ? 'its change is resumed in all stages' : 'the next change or restart';
  const message = `Cancelled with ${count(stale.length, 'stale pod')} left, until ${end}.${native}`;
  return finish('CancelRequested', message);
}
