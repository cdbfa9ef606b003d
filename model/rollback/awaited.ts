/** What an undo means to someone who waits for an edit. Afterwards the pods are healthy, and the edit has not landed. */
import type { History } from '../source/history.js';
import { UNDO_MANAGER, type Revision, type RevisionLog } from '../source/revisions.js';
import { changedKeys, type Content } from '../source/source.js';
import { describeWithdrawal } from '../source/versions.js';
import { enumerate, formatTime } from '../text.js';
import { undoneBy } from './undo.js';

/** Tells that pods are given other content than the source holds, if they are. */
export function describeWithdrawn(history: History): string | undefined {
  const { source, versions, revisionLog } = history;
  if (!versions?.withdrawal) return undefined;
  return (
    describeUntried(history) ??
    (revisionLog && undoneBy(revisionLog)?.note) ??
    describeWithdrawal(source, versions.withdrawal)
  );
}

/** Content that has failed before is withdrawn with no rollout, so no record tells of it. */
export function describeUntried({ source, versions, revisionLog }: History, since = 0): string | undefined {
  const [withdrawal, revisions] = [versions?.withdrawal, revisionLog?.revisions ?? []];
  const held = revisions.find(({ number }) => number === withdrawal?.revision);
  if (!withdrawal || withdrawal.at < since || held?.verdict !== 'KnownBad' || !held.failure) return undefined;
  const first = revisions.find(({ digest, number }) => digest === held.digest && number < held.number);
  const cause = `it repeats ${first ? `revision ${first.number}` : 'content'}, on which ${held.failure.workload} failed`;
  return `Withdrew revision ${held.number} of ${source}, untried: ${cause}. ${describeWithdrawal(source, withdrawal)}`;
}

/** Tells of the latest undo of this revision or a later one, by Rollkeeper or by hand. */
export function describeUndoSince(source: string, { revisions }: RevisionLog, first: number): string | undefined {
  return revisions
    .flatMap((next, index) => {
      const previous = revisions[index - 1];
      if (!previous || next.number <= first) return [];
      if (previous.verdict === 'Undone' && previous.note) return previous.note;
      if (next.writer !== UNDO_MANAGER) return [];
      return `Revision ${next.number - 1} of ${source} was undone at ${formatTime(next.at)}.`;
    })
    .at(-1);
}

/** The revision that the latest undo took back. */
export function lastUndone({ revisions }: RevisionLog): Revision | undefined {
  return revisions[revisions.findLastIndex(({ writer }) => writer === UNDO_MANAGER) - 1];
}

/**
 * Only a manifest can show that an undo from before the wait took back the caller's own edit. A key that it leaves
 * out tells that only if it has all the rest of the undone edit too, since a fix may well leave that key out.
 */
export function describeUndoOf(
  wanted: Content,
  live: Content,
  undone: Content,
  { source, edits, revisionLog }: History,
): string | undefined {
  const restored = changedKeys(undone, live).filter((key) => edits.get(key)?.writer === UNDO_MANAGER);
  const keys = restored.filter((key) => wanted.get(key) === undone.get(key));
  if (keys.length === 0 || (keys.length < restored.length && !keys.some((key) => wanted.has(key)))) return undefined;
  const undo = revisionLog && describeUndoSince(source, revisionLog, 0);
  return `The manifest of ${source} has other values for ${enumerate(keys)}, which an undo has restored. ${undo ?? ''}`.trim();
}
