import { log } from '@temporalio/activity';
import { emitEvent, type Notice } from '../../kube/events.js';
import { RECORDS } from '../../kube/resources.js';
import { messageOf } from '../../model/errors.js';
import { isOpen, recordManifest, type RestartRecord } from '../../model/record.js';
import { withHeldRevision, withRollout } from '../../model/restart/flapping.js';
import { disrupts, type Decision, type Situation } from '../../model/restart/verdict.js';
import { isOver, isWorrying, phaseOf, type State } from '../../model/status.js';
import { formatTime } from '../../model/text.js';
import type { Tools } from './tools.js';

/** Writes only a record that differs, and only over the version that was read. */
export async function saveRecord({ api }: Tools, before: RestartRecord, after: RestartRecord): Promise<RestartRecord> {
  const manifest = recordManifest(after);
  if (JSON.stringify(manifest) === JSON.stringify(recordManifest(before))) return before;
  return RECORDS.parse(await api.save(RECORDS, after, manifest));
}

/**
 * Puts a decision on the workload's record before it is acted on, and emits an Event when it is news.
 * The write fails if the record has changed since the look.
 */
export async function journal(tools: Tools, situation: Situation, decision: Decision): Promise<RestartRecord> {
  const { record, workload } = situation;
  const next = recordAfter(situation, decision);
  const saved = await saveRecord(tools, record, next);
  if (next.status && next.status !== record.status) {
    const { phase, reason, message } = next.status;
    log.info(message, { workload: `${workload.namespace}/${workload.kind}/${workload.name}`, phase, reason });
    if (isOver(phase)) tools.meter.ended('restart', reason, situation.now - situation.memory.startedAt);
    // An Event is a courtesy: nothing waits for it, and nothing fails with it.
    emitEvent(tools.api.with({ signal: undefined }), workload, notice(decision)).catch((error: unknown) => {
      log.warn(`Cannot emit an Event: ${messageOf(error)}`);
    });
  }
  return saved;
}

function recordAfter(situation: Situation, decision: Decision): RestartRecord {
  const { record, revision, now } = situation;
  const { step, reason, message } = decision;
  const phase = phaseOf(reason);
  const isQuiet = phase === 'Pending' || ((reason === 'UpToDate' || reason === 'Excluded') && !isOpen(record));
  if (isQuiet) return record;

  const noted = disrupts(step) ? withRollout(situation) : reason === 'Flapping' ? withHeldRevision(situation) : record;
  const since = record.status?.phase === phase ? record.status.since : formatTime(now);
  return {
    ...noted,
    active: noted.active && !isOver(phase),
    // A cancel is for one revision. Once another is under way, going back to the first is a new change.
    cancelled: noted.cancelled === revision ? revision : undefined,
    status: isNews(situation, decision) ? { phase, reason, message, revision, since } : record.status,
  };
}

/** Batches and their waits are one stretch of rolling, and a list of unready pods is the same trouble as it shifts. */
function isNews({ record: { status }, revision }: Situation, { reason, message }: State): boolean {
  const phase = phaseOf(reason);
  if (status?.phase !== phase) return true;
  if (phase === 'Held' || phase === 'Waiting') return status.message !== message;
  return status.revision !== revision || (phase !== 'Rolling' && status.reason !== reason);
}

function notice({ reason, message }: State): Notice {
  const phase = phaseOf(reason);
  return isWorrying(phase)
    ? { type: 'Warning', reason: `Rollout${phase}`, message: `${reason}: ${message}` }
    : { type: 'Normal', reason: phase === 'Rolling' ? 'RolloutStarted' : `Rollout${phase}`, message };
}
