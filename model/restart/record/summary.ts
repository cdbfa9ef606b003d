/** Rollouts and changes as their records alone show them. */
import { nameOf } from '../../kube/object.js';
import { describeRequest } from '../../status/control.js';
import type { Status } from '../../status/status.js';
import { requestsOf } from './past-rollouts.js';
import type { RestartRecord } from './record.js';
import { ownRequests } from './requests.js';

export interface DatedStatus extends Status {
  startedAt: string;
}

const NO_PROGRESS = { done: 0, total: 0 };

export function statusOfRecord(record: RestartRecord): DatedStatus | undefined {
  const { namespace, workload, status, pendingRequests = [] } = record;
  const subject = { target: nameOf(workload), namespace };
  const untaken = pendingRequests.map((request) => `No worker has yet taken up: ${describeRequest(request)}`);
  const warnings = untaken.length > 0 ? untaken : undefined;
  const restart = ownRequests(record).find(({ control }) => control === 'restart');
  if (restart) {
    const state = { phase: 'Pending', reason: 'Starting', message: 'A restart was requested.' } as const;
    return { ...subject, ...state, progress: NO_PROGRESS, warnings, startedAt: restart.at };
  }
  if (!status) return undefined;
  const { phase, reason, message, until, progress = NO_PROGRESS, causes, stage, checkpoint, since } = status;
  const startedAt = new Date(checkpoint?.startedAt ?? since).toISOString();
  const requests = requestsOf(record);
  return { ...subject, phase, reason, message, until, progress, causes, stage, requests, warnings, startedAt };
}
