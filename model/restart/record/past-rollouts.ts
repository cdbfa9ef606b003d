/** A record keeps its workload's latest rollouts, for `rollkeeper history`. */
import { isOver } from '../../status/status.js';
import { formatTime, truncate } from '../../text.js';
import { isOpen, type PastRollout, type RecordStatus, type RestartRecord } from './record.js';

export const MOST_PAST_ROLLOUTS = 10;
const LONGEST_MESSAGE = 300;

/** `after`, with the rollout in its history if that has just ended. A fix ends a halted one, and begins the next. */
export function withPastRollout(before: RestartRecord, after: RestartRecord): RestartRecord {
  const [was, is] = [before.status, after.status];
  const isMended = was && is && before.halt && was.revision !== is.revision;
  const isNewEnding = isOpen(before) || was?.revision !== is?.revision || was?.phase !== is?.phase;
  const outcome = isMended ? { ...was, ...before.halt, ...endOfHalt(was, is) } : is;
  if (outcome && (isMended || (isOver(outcome.phase) && isNewEnding))) {
    const history = [...(after.history ?? []), pastRollout(after, outcome, is?.updatedAt ?? 0)];
    const next = { ...after, history: history.slice(-MOST_PAST_ROLLOUTS), requests: undefined, halt: undefined };
    return { ...next, halt: haltOf(next) };
  }
  return { ...after, halt: haltOf(after), requests: isOpen(after) ? after.requests : undefined };
}

/** An edit that Rollkeeper undid has failed. Any other halt stays one. */
function endOfHalt(was: RecordStatus, is: RecordStatus): Partial<RecordStatus> {
  const isUndone = Object.keys(is.checkpoint?.undos ?? {}).some((source) => !was.checkpoint?.undos?.[source]);
  return isUndone ? { phase: 'Failed', reason: 'RolledBack' } : { phase: 'Halted' };
}

/** A halt is remembered until pods move again or are seen healthy. That the failing pod has gone shows neither. */
function haltOf({ status, halt }: RestartRecord): RestartRecord['halt'] {
  if (!status) return halt;
  if (status.phase !== 'Halted') return ['Replacing', 'Checking', 'Baking'].includes(status.reason) ? undefined : halt;
  return { reason: status.reason, message: truncate(status.message, LONGEST_MESSAGE) };
}

/** The rollout as it stands at `now`. */
export function pastRollout(record: RestartRecord, status: RecordStatus, now: number): PastRollout {
  const { history, requests, halt } = record;
  const { phase, reason, revision, progress, sources, causes, stagedChanges, checkpoint, since } = status;
  const lastEnd = Date.parse(history?.at(-1)?.endedAt ?? formatTime(0));
  return {
    startedAt: formatTime(Math.max(checkpoint?.startedAt ?? Date.parse(since), lastEnd)),
    endedAt: formatTime(now),
    phase,
    reason,
    halt: phase === 'Completed' ? undefined : halt?.reason,
    message: truncate(status.message, LONGEST_MESSAGE),
    revision,
    progress,
    sources,
    causes,
    requests,
    stagedChanges,
  };
}

/** Its pods were failing when it was cancelled, so the next rollout may be their repair. */
export function wasLeftHalted({ history }: RestartRecord): boolean {
  const last = history?.at(-1);
  return last?.phase === 'Cancelled' && last.halt !== undefined;
}

/** Those of the rollout that the record's status tells of. */
export function requestsOf(record: RestartRecord): PastRollout['requests'] {
  return isOpen(record) ? record.requests : record.history?.at(-1)?.requests;
}
