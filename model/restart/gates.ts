/** What a workload waits for on account of others, or of the time. Yolo skips all of it. */
import { formatDuration } from '../duration.js';
import type { History } from '../history.js';
import { nameOf } from '../object.js';
import { command } from '../status.js';
import { currentTrial, type Canary } from '../trial.js';
import { whyClosed } from '../windows.js';
import type { WorkloadRef } from '../workload.js';
import { describeCause } from './batch.js';
import { awaitHealth, isSettled } from './health.js';
import { usesStamp } from './stamping.js';
import type { Survey } from './survey.js';
import { wait, type Decision, type Situation } from './verdict.js';

function yolo({ workload }: Survey, target = nameOf(workload)): string {
  return command('yolo', target, workload.namespace);
}

export function awaitPredecessor(situation: Situation): Decision | undefined {
  const { problem, busy } = situation.order;
  if (problem) return wait('InvalidOrder', `${problem} Correct autoapply.io/after on ${nameOf(situation.workload)}.`);
  return busy === undefined
    ? undefined
    : wait('AwaitingPredecessor', `It goes after ${busy}. Go ahead with: ${yolo(situation)}`);
}

/** Windows say when a rollout may begin. One that has begun goes on, and can be mended, at any time. */
export function awaitWindow(situation: Situation): Decision | undefined {
  const { workload, policy, record, requested, now } = situation;
  if (record.active || requested) return undefined;
  const { windows } = workload.settings;
  const closed = whyClosed(windows ? [windows] : policy.windows, now, yolo(situation));
  return closed && { step: { do: 'wait' }, ...closed };
}

export function isCanary({ kind, name }: Canary, workload: WorkloadRef): boolean {
  return kind === workload.kind && name === workload.name;
}

/** The changes behind this rollout that no canary has proven yet. */
export function unproven({ policy, causes }: Survey): History[] {
  return policy.canary ? causes.map(({ history }) => history).filter((history) => !currentTrial(history).passed) : [];
}

/** The unproven changes whose canary this workload is. */
export function ownTrials(facts: Survey): History[] {
  return unproven(facts).filter((history) => {
    const { canary } = currentTrial(history);
    return canary && isCanary(canary, facts.workload);
  });
}

export function awaitCanary(situation: Situation): Decision | undefined {
  const own = ownTrials(situation);
  if (own.length > 0) return actAsCanary(situation, own);
  const trials = unproven(situation).map((history) => ({ source: history.source, ...currentTrial(history) }));
  const trial = trials.find(({ canary }) => canary?.failure) ?? trials[0];
  if (!trial) return undefined;
  const { source, canary } = trial;
  const skip = `Go ahead everywhere with: ${yolo(situation, source)}`;
  if (!canary?.failure)
    return wait(
      'AwaitingCanary',
      `The change to ${source} is first tried on one pod${canary ? ` of ${nameOf(canary)}` : ''}. ${skip}`,
    );
  return wait(
    'CanaryFailed',
    `The canary for ${source}, in ${nameOf(canary)}, ${canary.failure}. Fix or undo the change, and it starts over.`,
  );
}

function actAsCanary(situation: Situation, trials: History[]): Decision | undefined {
  const { workload, stale, policy } = situation;
  // A native update of a single replica is a canary by itself.
  if (usesStamp(situation) && workload.desired === 1) return undefined;
  const pod = stale.find(({ uid }) => trials.some((history) => currentTrial(history).canary?.pod === uid));
  if (pod)
    return {
      step: { do: 'evict', pods: [pod] },
      reason: 'Replacing',
      message: `Replacing ${pod.name} as the canary ${describeCause(situation)}.`,
    };
  if (!isSettled(situation)) return awaitHealth(situation);
  return wait(
    'AwaitingCanary',
    `The canary pod is available, and must stay so for ${formatDuration(policy.canarySoak)}.`,
  );
}

export function queued(situation: Situation): Decision {
  const limit = `maxConcurrentRollouts is ${situation.policy.maxConcurrent}, and that many workloads are being restarted`;
  return wait('Queued', `Waiting for its turn: ${limit}. Go ahead with: ${yolo(situation)}`);
}
