/** The tests of the gates at which a workload waits for others, or for the time. */
import { nameOf } from '../../kube/object.js';
import type { SourceId } from '../../kube/reference.js';
import { whyFrozen } from '../../policy/freezes.js';
import { whyClosed } from '../../policy/windows.js';
import { canaryStatusOf, type Canary } from '../../source/trial.js';
import { command } from '../../status/status.js';
import { isFailing } from '../health/replacements.js';
import { wasLeftHalted } from '../record/past-rollouts.js';
import { wait, type Action, type NextStep, type Obstacle, type RolloutState } from '../step.js';
import { ownCanaries, unproven } from '../strategies/canary.js';
import { neverPauses } from './holds.js';
import { howToSkip, isSkipped } from './skips.js';

export function ownUpdate({ workload }: RolloutState): Obstacle | undefined {
  return workload.busy && `${nameOf(workload)} ${workload.busy}. What is still stale after that will be restarted.`;
}

/** The config may be why the update was aborted, and the stable pods are the last that are known to work. */
export function abortedUpdate({ workload }: RolloutState): Obstacle | undefined {
  if (!workload.aborted) return undefined;
  return (
    `The last update of ${nameOf(workload)} was aborted, and this config may be why. Its stable pods are kept until the ` +
    `update is retried or taken back. If the config is sound: ${command('restart', nameOf(workload), workload.namespace)}`
  );
}

export function invalidOrder({ order, workload }: RolloutState): Obstacle | undefined {
  return order.problem && `${order.problem} Correct autoapply.io/after on ${nameOf(workload)}.`;
}

export function busyPredecessor(state: RolloutState): Obstacle | undefined {
  return state.order.busy && `It goes after ${state.order.busy}. ${howToSkip(state, 'order')}`;
}

/** What someone else's update has left stale is a restart that has yet to begin, unless those pods are failing. */
function hasBegun(state: RolloutState): boolean {
  const { record, stale } = state;
  return record.active && (!record.update?.isAlone || stale.some((pod) => isFailing(state, pod)));
}

/** Windows say when a rollout may begin. One that has begun goes on, and can be mended, at any time. */
export function closedWindow(state: RolloutState): Obstacle | undefined {
  const { workload, policy, now } = state;
  const { windows } = workload.settings;
  const schedules = [
    ...(windows ? [windows] : []),
    ...(!windows || policy.enforced.includes('windows') ? policy.windows : []),
  ];
  return hasBegun(state) ? undefined : whyClosed(schedules, now, howToSkip(state, 'window'));
}

/** A rollout that has begun goes on, and one that halted can be mended, even after its cancel. */
export function freeze(state: RolloutState): Obstacle | undefined {
  const { workload, policy, record, stale, now } = state;
  const isRepair = wasLeftHalted(record) && stale.some((pod) => isFailing(state, pod));
  if (hasBegun(state) || isRepair) return undefined;
  const frozen = whyFrozen(policy.freezes, now, { target: nameOf(workload), namespace: workload.namespace });
  // Whoever overrides the freeze may not be the one who asked for the yolo.
  const warning = state.yolo ? 'Yolo will delete all stale pods at once when the freeze ends or is overridden. ' : '';
  return frozen && { ...frozen, message: warning + frozen.message };
}

export function failedCanary(state: RolloutState): Obstacle | undefined {
  const { source, canary } = othersCanaries(state).find((trial) => trial.canary?.failure) ?? {};
  if (!canary) return undefined;
  return `The canary for ${source}, in ${nameOf(canary)}, ${canary.failure}. Fix or undo the change, and it starts over.`;
}

export function pendingCanary(state: RolloutState): Obstacle | undefined {
  const [trial] = othersCanaries(state);
  if (!trial) return undefined;
  const pod = trial.canary ? `one pod of ${nameOf(trial.canary)}` : 'one pod';
  return `The change to ${trial.source} is first tried on ${pod}. ${howToSkip(state, 'canary')}`;
}

/** A workload that is a canary itself waits for no other. Under edits that never pause, none could pass. */
function othersCanaries(state: RolloutState): { source: SourceId; canary?: Canary }[] {
  if (ownCanaries(state).length > 0 || neverPauses(state)) return [];
  return unproven(state).map((history) => ({ source: history.source, canary: canaryStatusOf(history).canary }));
}

/** Yolo passes the cap. */
export function needsAdmission(state: RolloutState, action: Action): boolean {
  const { policy, record } = state;

  return policy.maxConcurrent > 0 && !record.admitted && action.do !== 'delete' && !isSkipped(state, 'queue');
}

/** What the record says in place of `Queued` while there is room. */
export const ABOUT_TO_BEGIN = { reason: 'Starting', message: 'About to begin.' } as const;

export function queued(state: RolloutState): NextStep {
  const limit = `maxConcurrentRollouts is ${state.policy.maxConcurrent}, and that many workloads are being restarted`;
  return wait('Queued', `Waiting for its turn: ${limit}. ${howToSkip(state, 'queue')}`);
}
