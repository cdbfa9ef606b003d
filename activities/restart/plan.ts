import { webhooksFor, type Policy } from '../../model/policy/policy.js';
import { neverPauses } from '../../model/restart/gates/holds.js';
import { requestsOf } from '../../model/restart/record/past-rollouts.js';
import { backupOf, type RecordBackup, type RestartRecord } from '../../model/restart/record/record.js';
import type { NextStep, RolloutState } from '../../model/restart/step.js';
import type { Wait } from '../../model/restart/wait.js';
import type { Coverage } from '../../model/status/control.js';
import type { State, Status } from '../../model/status/status.js';

/** The next step as the workflow gets it: without the pods, so that its history does not grow with them. */
export interface RestartPlan {
  /** Its name keeps a step that runs again after a crash from taking a further batch. */
  batch?: { name: string; title: string };
  /** There are released pods to put back. */
  isSurgeOver?: boolean;
  check?: { id: string; title: string };
  /** With no `timeout`, only news ends it. With none of these and no ending, the workflow plans again. */
  wait?: { title: string; timeout?: number };
  isDone?: boolean;
  /** What a check has just read. */
  reading?: string;
  /** The API server stood in the way. */
  hasFailed?: boolean;
  /** What the record now says, or why it could not be written. */
  status?: State &
    Partial<Pick<Status, 'progress' | 'causes' | 'requests' | 'stage'>> & { revision?: string; changes?: Coverage };
  backup?: RecordBackup;
  /** Set when there is a webhook: how long a block must last to be told of. */
  blockedAfter?: number;
}

/** What follows once a step is on the record and, if it is an action, has been taken. */
export function planAfter(state: RolloutState, step: NextStep, record: RestartRecord, wait: Wait): RestartPlan {
  const { action, reason, message, until } = step;
  const { progress, causes, changes, stage } = record.status?.reason === reason ? record.status : {};
  const requests = progress && requestsOf(record);
  // A span, since Temporal's clock need not agree with ours.
  const timeout = wait.until === Infinity ? undefined : wait.until - Date.now();
  return {
    isDone: action.do === 'finish',
    wait: action.do === 'finish' || action.do === 'delete' ? undefined : { title: wait.title, timeout },
    status: { reason, message, until, progress, causes, requests, stage, revision: state.revision, changes },
    backup: backupOf(record),
    blockedAfter: blockedAfterOf(state.policy, state.workload.namespace, stage),
  };
}

export function nameOfDueBatch(state: RolloutState): string {
  const { revision, checkpoint } = state;
  return neverPauses(state) ? `since ${checkpoint.gatheringSince}` : `${revision}/${checkpoint.batch?.number ?? 0}`;
}

export function blockedAfterOf(policy: Policy, namespace: string, stage?: string): number | undefined {
  const waits = webhooksFor(policy, namespace, stage).map(({ blockedAfter }) => blockedAfter);
  return waits.length > 0 ? Math.min(...waits) : undefined;
}
