/** What a workload waits for on account of others, or of the time. Yolo skips all of it but a freeze. */
import { formatDuration } from '../../duration.js';
import { nameOf } from '../../kube/object.js';
import type { Pod } from '../../kube/pod.js';
import { canaryFor } from '../../policy/canary.js';
import { whyFrozen } from '../../policy/freezes.js';
import { whyClosed } from '../../policy/windows.js';
import { isPinned, type History } from '../../source/history.js';
import { canaryStatusOf, isCanary } from '../../source/trial.js';
import { command } from '../../status/status.js';
import type { Classification } from '../classify.js';
import { awaitChecks } from '../health/checks.js';
import { awaitsChecks, soakOf } from '../health/readings.js';
import { awaitHealth, isFailing, isSettled } from '../health/replacements.js';
import { wasLeftHalted } from '../record/past-rollouts.js';
import { wait, type Action, type NextStep, type RolloutState } from '../step.js';
import { aboveFloor, describeCause } from '../strategies/batch.js';
import { surgesAsCanary } from '../strategies/strategy.js';
import { howToSkip, isSkipped } from './skips.js';

export function awaitOwnUpdate({ workload }: RolloutState): NextStep | undefined {
  if (workload.busy === undefined) return undefined;
  return wait(
    'WorkloadUpdating',
    `${nameOf(workload)} ${workload.busy}. What is still stale after that will be restarted.`,
  );
}

/** The config may be why the update was aborted, and the stable pods are the last that are known to work. */
export function holdAborted({ workload, requested }: RolloutState): NextStep | undefined {
  if (!workload.aborted || requested) return undefined;
  return wait(
    'UpdateAborted',
    `The last update of ${nameOf(workload)} was aborted, and this config may be why. Its stable pods are kept until the ` +
      `update is retried or taken back. If the config is sound: ${command('restart', nameOf(workload), workload.namespace)}`,
  );
}

export function awaitPredecessor(state: RolloutState): NextStep | undefined {
  if (isSkipped(state, 'order')) return undefined;
  const { problem, busy } = state.order;
  if (problem) return wait('InvalidOrder', `${problem} Correct autoapply.io/after on ${nameOf(state.workload)}.`);
  return busy === undefined
    ? undefined
    : wait('AwaitingPredecessor', `It goes after ${busy}. ${howToSkip(state, 'order')}`);
}

/** Windows say when a rollout may begin. One that has begun goes on, and can be mended, at any time. */
export function awaitWindow(state: RolloutState): NextStep | undefined {
  const { workload, policy, record, requested, now } = state;
  if (record.active || requested || isSkipped(state, 'window')) return undefined;
  const { windows } = workload.settings;
  const closed = whyClosed(windows ? [windows] : policy.windows, now, howToSkip(state, 'window'));
  return closed && { action: { do: 'wait' }, ...closed };
}

/** A rollout that has begun goes on, and one that halted can be mended, even after its cancel. */
export function awaitThaw(state: RolloutState): NextStep | undefined {
  const { workload, policy, record, stale, now } = state;
  const isRepair = wasLeftHalted(record) && stale.some((pod) => isFailing(state, pod));
  if (record.active || isRepair || isSkipped(state, 'freeze')) return undefined;
  const frozen = whyFrozen(policy.freezes, now, { target: nameOf(workload), namespace: workload.namespace });
  // Whoever overrides the freeze may not be the one who asked for the yolo.
  const warning = state.yolo ? 'Yolo will delete all stale pods at once when the freeze ends or is overridden. ' : '';
  return frozen && { action: { do: 'wait' }, ...frozen, message: warning + frozen.message };
}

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

export function awaitCanary(state: RolloutState): NextStep | undefined {
  const own = ownCanaries(state);
  if (own.length > 0) return actAsCanary(state, own);
  const canaries = unproven(state).map((history) => ({ source: history.source, ...canaryStatusOf(history) }));
  const trial = canaries.find(({ canary }) => canary?.failure) ?? canaries[0];
  if (!trial) return undefined;
  const { source, canary } = trial;
  if (!canary?.failure)
    return wait(
      'AwaitingCanary',
      `The change to ${source} is first tried on one pod${canary ? ` of ${nameOf(canary)}` : ''}. ${howToSkip(state, 'canary')}`,
    );
  return wait(
    'CanaryFailed',
    `The canary for ${source}, in ${nameOf(canary)}, ${canary.failure}. Fix or undo the change, and it starts over.`,
  );
}

function actAsCanary(state: RolloutState, canaries: History[]): NextStep | undefined {
  if (surgesAsCanary(state)) return undefined;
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

/** Yolo passes the cap, and taking a failed surge back costs no serving pod. */
export function needsAdmission(state: RolloutState, action: Action): boolean {
  const { policy, record } = state;
  const isExempt = action.do === 'delete' || (action.do === 'annotate' && action.surgeFailed);
  return policy.maxConcurrent > 0 && !record.admitted && !isExempt && !isSkipped(state, 'queue');
}

export function queued(state: RolloutState): NextStep {
  const limit = `maxConcurrentRollouts is ${state.policy.maxConcurrent}, and that many workloads are being restarted`;
  return wait('Queued', `Waiting for its turn: ${limit}. ${howToSkip(state, 'queue')}`);
}
