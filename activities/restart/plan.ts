import { webhooksFor, type Policy } from '../../model/policy/policy.js';
import { neverPauses } from '../../model/restart/gates/holds.js';
import { requestsOf } from '../../model/restart/record/past-rollouts.js';
import { backupOf, type RecordBackup, type RestartRecord } from '../../model/restart/record/record.js';
import type { NextStep, RolloutState } from '../../model/restart/step.js';
import type { State, Status } from '../../model/status/status.js';

/** The next step as the workflow gets it: without the pods, so that its history does not grow with them. */
export interface RestartPlan {
  next: 'evict' | 'check' | 'watch' | 'wait' | 'retry' | 'replan' | 'finish';
  /** For the timeline. */
  title: string;
  /** Names the batch that is due, so that a step which runs again after a crash takes no further one. */
  batch?: string;
  /** Names the check that is due. */
  check?: string;
  /** What the record now says, or why it could not be written. */
  status?: State & Partial<Pick<Status, 'progress' | 'causes' | 'requests'>> & { revision?: string };
  backup?: RecordBackup;
  /** Set when there is a webhook: how long a block must last to be told of. */
  blockedAfter?: number;
}

const NEXT: Record<NextStep['action']['do'], RestartPlan['next']> = {
  evict: 'watch',
  annotate: 'watch',
  delete: 'replan',
  watch: 'watch',
  queue: 'wait',
  wait: 'wait',
  finish: 'finish',
};

/** What follows once a step is on the record and, if it is an action, has been taken. */
export function planAfter(state: RolloutState, step: NextStep, record: RestartRecord, title: string): RestartPlan {
  const { reason, message, until } = step;
  const { progress, causes } = record.status?.reason === reason ? record.status : {};
  const requests = progress && requestsOf(record);
  return {
    next: NEXT[step.action.do],
    title,
    status: { reason, message, until, progress, causes, requests, revision: state.revision },
    backup: backupOf(record),
    blockedAfter: blockedAfterOf(state.policy, state.workload.namespace),
  };
}

export function nameOfDueBatch(state: RolloutState): string {
  const { revision, checkpoint } = state;
  return neverPauses(state) ? `since ${checkpoint.gatheringSince}` : `${revision}/${checkpoint.batch?.number ?? 0}`;
}

export function blockedAfterOf(policy: Policy, namespace: string): number | undefined {
  const waits = webhooksFor(policy, namespace).map(({ blockedAfter }) => blockedAfter);
  return waits.length > 0 ? Math.min(...waits) : undefined;
}
