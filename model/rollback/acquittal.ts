/** A failure may have had another cause, such as an outage. What the pods do afterwards shows that. */
import type { Pod } from '../kube/pod.js';
import type { SourceId } from '../kube/reference.js';
import { isAheadOfHistory } from '../restart/observation.js';
import { isProven } from '../restart/health/evidence.js';
import { isSettled } from '../restart/health/replacements.js';
import { isCrashing } from '../restart/health/soak.js';
import { healthOf, type RolloutState } from '../restart/step.js';
import type { History } from '../source/history.js';
import { amend, currentOf, hasComeBack, UNDO_MANAGER, type Revision, type RevisionLog } from '../source/revisions.js';

/** The blamed revision on which the pods of its workload may yet have something to say. */
export function openCase(log: RevisionLog): Revision | undefined {
  const current = currentOf(log);
  const isTakenBack = current.verdict === 'Good' || current.writer === UNDO_MANAGER;
  const blamed = hasComeBack(current) ? current : isTakenBack ? log.revisions.at(-2) : undefined;
  return blamed?.failure && !blamed.failure.cleared ? blamed : undefined;
}

/** The log with that revision cleared, if this state of its workload speaks for it. */
export function withAcquittal({ source }: History, log: RevisionLog, state: RolloutState | undefined): RevisionLog {
  const [blamed, current] = [openCase(log), currentOf(log)];
  if (!blamed || !state) return log;
  const isCleared = blamed === current ? runsAfterAll(state, source, current) : failsWithoutIt(state, current);
  if (!isCleared) return log;
  const why =
    blamed === current ? 'its pods have recovered on it' : `the pods failed on revision ${current.number} too`;
  return amend(log, ({ digest, failure, note }) =>
    digest === blamed.digest && failure
      ? {
          failure: { ...failure, cleared: true },
          note: `${note ?? ''} It is not held as known bad, since ${why}.`.trim(),
        }
      : {},
  );
}

/** The undo has mended nothing. */
function failsWithoutIt(state: RolloutState, restored: Revision): boolean {
  const { checkpoint, stored, revision, upToDate } = state;
  if (checkpoint.startedAt > restored.at) return false;
  const hasTimedOut = stored.status?.reason === 'HealthTimeout' && stored.status.revision === revision;
  return upToDate.some((pod) => {
    const { fault, failsByItself } = healthOf(state, pod);
    const hasFailedToo = fault === 'CheckFailed' || (fault === 'NotReady' && hasTimedOut);
    return failsByItself && (fault === 'CrashLoop' || (hasFailedToo && pod.createdAt >= restored.at));
  });
}

/** The content was put back before its pods had gone. No check is read on those, and their crashes date from before. */
function runsAfterAll(state: RolloutState, source: SourceId, { keys }: Revision): boolean {
  const { analysis, upToDate, sources, now } = state;
  // They may have recovered on an edit that no history tells of yet, such as the undo itself.
  if (sources.some(isAheadOfHistory)) return false;
  if (analysis.open.length > 0 || upToDate.length === 0 || !isSettled(state)) return false;
  const isOverItsCrashes = (pod: Pod): boolean => !isCrashing({ changedAt: 0, stale: [] }, pod, now);
  return upToDate.every(isOverItsCrashes) && isProven([state], source, keys);
}
