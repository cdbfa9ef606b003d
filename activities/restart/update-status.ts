import { log } from '@temporalio/activity';
import { isEqual } from 'es-toolkit';
import { emitEvent, type Notice } from '../../kube/events.js';
import { saveRecord } from '../../kube/restart/store.js';
import { messageOf } from '../../model/errors.js';
import { withPastRollout } from '../../model/restart/record/past-rollouts.js';
import type { RecordStatus, RestartRecord } from '../../model/restart/record/record.js';
import { didNothing } from '../../model/restart/record/status.js';
import { describeCauses } from '../../model/status/cause.js';
import { isOver, isWorrying } from '../../model/status/status.js';
import type { Dependencies } from './dependencies.js';

/**
 * The one function that changes a restart's status. The log, Events and metrics tell of what it has written.
 * It fails with a conflict if the record is no longer `before`.
 */
export async function updateStatus(
  { api, meter }: Dependencies,
  before: RestartRecord,
  after: RestartRecord,
): Promise<RestartRecord> {
  const saved = await saveRecord(api, before, withPastRollout(before, after));
  const { status, namespace, workload } = saved;
  const past = saved.history?.at(-1);
  if (past?.reason === 'RolledBack' && !isEqual(past, before.history?.at(-1)))
    meter.ended('restart', past.reason, Date.parse(past.endedAt) - Date.parse(past.startedAt));
  if (!status || !isNews(before.status, status)) return saved;

  const { phase, reason, message, checkpoint } = status;
  log.info(message, { workload: `${namespace}/${workload.kind}/${workload.name}`, phase, reason });
  if (isOver(phase) && checkpoint) meter.ended('restart', reason, Date.now() - checkpoint.startedAt);
  if (isAboutCanary(before, status)) return saved;
  // An Event is a courtesy: nothing waits for it, and nothing fails with it.
  emitEvent(api.with({ signal: undefined }), { ...workload, namespace }, noticeOf(status)).catch((error: unknown) => {
    log.warn(`Cannot emit an Event: ${messageOf(error)}`);
  });
  return saved;
}

/** What became of a canary is told once, and not by each consumer that waits for it, nor as a second start. */
function isAboutCanary({ active, status: was }: RestartRecord, { phase, reason, revision }: RecordStatus): boolean {
  const hasWaited =
    active && was?.revision === revision && (was.reason === 'AwaitingCanary' || was.reason === 'Starting');
  return reason === 'CanaryFailed' || reason === 'AwaitingCanary' || (phase === 'Rolling' && hasWaited);
}

/** Batches and their waits are one stretch of rolling, and a list of unready pods is the same trouble as it shifts. */
function isNews(before: RecordStatus | undefined, { phase, reason, message, revision }: RecordStatus): boolean {
  if (phase === 'Pending' || (didNothing(reason) && before?.phase === 'Pending')) return false;
  if (before?.phase !== phase) return true;
  if (phase === 'Held' || phase === 'Waiting') return before.message !== message;
  return before.revision !== revision || (phase !== 'Rolling' && before.reason !== reason);
}

function noticeOf({ phase, reason, run, causes, ...status }: RecordStatus): Notice {
  // The cause goes first, since a message may end in a command to paste.
  const message = `${describeCauses(causes)} ${status.message}`.trim();
  // Each edit of a config that flaps passes through Pending, and comes back to the same hold.
  const id = phase === 'Held' ? run : undefined;
  return isWorrying(phase)
    ? { type: 'Warning', reason: `Rollout${phase}`, message: `${reason}: ${message}`, id }
    : { type: 'Normal', reason: phase === 'Rolling' ? 'RolloutStarted' : `Rollout${phase}`, message };
}
