/** A record's conditions follow from the rest of it, so they are never news by themselves. */
import { standardStatus, type StandardStatus, type Standing } from '../../status/conditions.js';
import { isOpen, type RestartRecord } from './record.js';

/** For the write that goes over `before`. A record has no status subresource, so that very write raises its generation. */
export function conditionsOf(after: RestartRecord, before: RestartRecord, now: number): StandardStatus {
  const past = before.resourceVersion ? before.reported : undefined;
  const generation = (past?.generation ?? 0) + 1;
  return standardStatus(['Ready', 'Reconciling', 'Stalled'], standingOf(after), { generation, past, now });
}

function standingOf(record: RestartRecord): Standing {
  const { status, pendingRequests, update } = record;
  if (pendingRequests?.length)
    return { holds: ['Reconciling'], reason: 'Starting', message: 'A request has yet to be taken up.' };
  if (update && !isOpen(record))
    return { holds: ['Reconciling'], reason: 'Starting', message: 'An update has brought new config.' };
  if (!status) return { holds: ['Ready'], reason: 'UpToDate', message: 'No rollout has begun.' };
  const { phase, reason, message } = status;
  const hasStopped = ['Halted', 'Failed', 'Cancelled'].includes(phase) || reason === 'KnownBad';
  return { holds: [hasStopped ? 'Stalled' : phase === 'Completed' ? 'Ready' : 'Reconciling'], reason, message };
}

/** An earlier release wrote it, or someone has changed it in a way that asks for nothing. No rollout will write it. */
export function hasOutdatedConditions(record: RestartRecord): boolean {
  const { reported, pendingRequests } = record;
  return reported?.observedGeneration !== reported?.generation && !isOpen(record) && !pendingRequests?.length;
}
