/** An undo of a versioned source writes nothing to it. The history moves on to other content, as if it had been edited. */
import { SECOND } from '../duration.js';
import { isSourceId, type SourceId } from '../kube/reference.js';
import { isWithdrawnAtOnce } from '../rollback/comeback.js';
import { lastEditOf, type History } from '../source/history.js';
import { recordChange } from '../source/pinning.js';
import { repin, type Consumer } from '../source/rereading.js';
import { amend, currentOf, lastGoodOf, UNDO_MANAGER, type RevisionLog } from '../source/revisions.js';
import type { Content, Source } from '../source/source.js';
import { asRecorded } from '../source/summarized.js';
import { fingerprintOfContent, type Withdrawal } from '../source/versions.js';
import { revisionOf } from './versions.js';

export function withUndoRequest(history: History, digest: string): History {
  const { versions, changes } = history;
  return { ...history, versions: versions && { ...versions, undo: { digest, change: changes } } };
}

/** Any edit of the source is a new candidate. */
export function withoutWithdrawal(history: History): History {
  return history.versions ? { ...history, versions: { ...history.versions, withdrawal: undefined } } : history;
}

/** The digest of the content that the history is to move on to, if any. `historyOf` finds that of another source. */
export function dueUndo(history: History, historyOf: (source: SourceId) => History | undefined): string | undefined {
  const { versions, changes, revisionLog } = history;
  const { undo, withdrawal } = versions ?? {};
  if (undo?.change === changes) return undo.digest;
  if (revisionLog && isWithdrawnAtOnce(history)) return lastGoodOf(revisionLog)?.digest;
  // Half of a change may never have run anywhere, so a fix to one of its sources brings back the others.
  const isEditedSince = (other: History | undefined): boolean =>
    other !== undefined &&
    (other.versions?.isOn ? !other.versions.withdrawal : other.writer !== UNDO_MANAGER) &&
    lastEditOf(other) + SECOND > (withdrawal?.at ?? 0);
  return withdrawal?.together.filter(isSourceId).map(historyOf).some(isEditedSince) ? withdrawal.digest : undefined;
}

/** To ask for content that has failed is to ask for another try. */
export function withAnotherTry(log: RevisionLog, digest: string): RevisionLog {
  return amend(log, (one) =>
    one.digest === digest && one.failure ? { failure: { ...one.failure, cleared: true } } : {},
  );
}

export interface Undo {
  source: Source;
  log: RevisionLog;
  digest: string;
  content: Content;
  now: number;
}

export function recordUndo(history: History, undo: Undo, consumers: readonly Consumer[]): History {
  const { source, log, digest, now } = undo;
  const { versions, revisionLog } = history;
  if (!versions || !revisionLog) return history;
  const { number, digest: own, at, failure } = currentOf(log);
  const held = versions.withdrawal ?? {
    revision: number,
    digest: own,
    writtenAt: at,
    fingerprint: fingerprintOfContent(source.content),
    keys: {},
    together: failure?.together.map((other) => other.source) ?? [],
  };
  const served = { digest, revision: revisionOf(history, digest) ?? number };
  const withdrawal: Withdrawal | undefined = digest === held.digest ? undefined : { ...held, served, at: now };
  const running = new Set(consumers.map(({ pod }) => pod.uid));
  const isAsked = withdrawal !== undefined || versions.undo !== undefined;
  const writer = isAsked ? UNDO_MANAGER : log.revisions.find((one) => one.number === held.revision)?.writer;
  // No pod has read the new content by itself, so nothing is in doubt, and no restart has to be dated.
  const settled = repin(history, consumers, source.createdAt);
  const next = recordChange(
    { ...settled, versions: { ...versions, undo: undefined, withdrawal: withdrawal ?? versions.withdrawal } },
    {
      content: asRecorded(history, undo.content),
      writer,
      recordedAt: now - (now % SECOND),
      observed: { running, touched: new Set() },
      sourceCreatedAt: source.createdAt,
    },
    consumers,
  );
  return { ...next, versions: { ...versions, undo: undefined, withdrawal } };
}
