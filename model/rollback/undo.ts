/** An automatic undo, as it passes through Temporal. It names keys and revisions, and holds no value. */
import { sortedUnique } from '../collections.js';
import { SECOND } from '../duration.js';
import type { Strings } from '../kube/object.js';
import type { SourceId } from '../kube/reference.js';
import { lastEditOf, type History } from '../source/history.js';
import type { ObservedEdit } from '../source/pinning.js';
import { currentOf, isBad, UNDO_MANAGER, type Revision, type RevisionLog } from '../source/revisions.js';
import type { Source } from '../source/source.js';
import { isRecorded, standsForWhole } from '../source/summarized.js';
import { command } from '../status/status.js';
import { enumerate, formatTime } from '../text.js';

/** The undo of one source. */
export interface Restoration {
  namespace: string;
  source: SourceId;
  /** Of the source, when the undo was decided. */
  uid: string;
  resourceVersion: string;
  /** The same, whatever verdicts `--report-health` writes meanwhile. A plan of 0.2.0 does not say. */
  version?: string;
  failed: Revision;
  good: Revision;
  /** The Helm release that made the edit. */
  release?: string;
  /** Its pods read snapshots, so it is withdrawn and not written to. */
  isVersioned?: boolean;
  /** Set when other edits since the good revision are to stay. */
  keys?: string[];
  /** All that it takes back. A plan of 0.2.0 does not say. */
  takenBack?: TakenBack;
  /** The value of the annotation that shows this undo to have been made. */
  mark: string;
}

export interface TakenBack {
  keys: string[];
  /** Those of them that the edits had removed. */
  returned: string[];
  /** The revisions before the last whose edits go too. */
  earlier: Pick<Revision, 'number' | 'writer'>[];
}

/** A message must fit in an Event and a status. */
const MOST_NAMED = 40;

export function takenBack(
  log: RevisionLog,
  to: Revision,
  keys: string[],
  isInSource: (key: string) => boolean,
): TakenBack {
  const earlier = log.revisions
    .slice(0, -1)
    .filter((one) => one.number > to.number && one.keys.some((key) => keys.includes(key) || standsForWhole(key)))
    .map(({ number, writer }) => ({ number, writer }));
  return { keys, returned: keys.filter((key) => !isInSource(key)), earlier };
}

export function nameKeys(keys: readonly string[]): string {
  return enumerate(keys, MOST_NAMED);
}

/** What the keys alone do not tell, as sentences to follow them. */
export function describeTakenBack({ earlier, returned }: Omit<TakenBack, 'keys'>): string {
  const revisions = earlier.map(({ number, writer }) => `revision ${number}${writer ? `, written by ${writer}` : ''}`);
  return [
    revisions.length > 0 ? ` That also takes back ${revisions.join(' and ')}.` : '',
    returned.length > 0 ? ` It brings back ${nameKeys(returned)}, which had been removed.` : '',
  ].join('');
}

export interface UndoPlan {
  symptom: string;
  restorations: Restoration[];
}

export type RestoreResult =
  | { result: 'restored' }
  /** A newer write wins. */
  | { result: 'overtaken' }
  /** An earlier attempt may have been made and written over, so no other is. */
  | { result: 'inDoubt' }
  | { result: 'refused'; cause: string };

export interface Attempt {
  restoration: Restoration;
  outcome: RestoreResult;
}

export function describeUndo(symptom: string, attempts: readonly Attempt[]): string {
  const together = attempts.length > 1 ? ' and these sources changed together' : '';
  const commands = attempts
    .filter(({ outcome }) => outcome.result === 'inDoubt' || outcome.result === 'refused')
    .map(({ restoration }) => command('undo', restoration.source, restoration.namespace));
  const advice =
    commands.length > 0
      ? `To undo it by hand: ${commands.join(' && ')}`
      : `Correct the edit where it comes from${attempts.every(({ restoration }) => restoration.isVersioned) ? '' : ', or it may be applied again'}.`;
  const restored = attempts.filter(({ outcome }) => outcome.result === 'restored');
  const releases = sortedUnique(restored.flatMap(({ restoration }) => restoration.release ?? []));
  const cause = `The cause: ${symptom}${together}.`;
  return [...attempts.map(describeAttempt), cause, ...releases.map(describeRelease), advice].join(' ');
}

/** A hook has no annotation that names its release. */
export function releaseBehind({ writer }: Revision, annotations: Strings): string | undefined {
  return writer?.toLowerCase().startsWith('helm') ? (annotations['meta.helm.sh/release-name'] ?? '') : undefined;
}

export function describeRelease(name: string): string {
  return `The Helm release ${name && `${name} `}holds the bad value, and brings it back, until it is rolled back or upgraded with a fix. With --atomic, Helm rolls it back by itself.`;
}

function describeAttempt({ restoration, outcome }: Attempt): string {
  const { source, failed, good, keys, takenBack: all = { keys: failed.keys, returned: [], earlier: [] } } = restoration;
  const edit = `revision ${failed.number} of ${source}${failed.writer ? `, written by ${failed.writer}` : ''}`;
  switch (outcome.result) {
    case 'restored':
      if (restoration.isVersioned)
        return `Withdrew ${edit} (${nameKeys(all.keys)}). Until its next edit, the cluster runs other content than the source has: pods get revision ${good.number}.${describeTakenBack(all)}`;
      return keys
        ? `Undid part of ${edit}: restored ${nameKeys(keys)} from revision ${good.number}, and kept the other edits.${describeTakenBack(all)}`
        : `Undid ${edit}: restored revision ${good.number} (${nameKeys(all.keys)}).${describeTakenBack(all)}`;
    case 'overtaken':
      return `Did not undo ${edit}: it has been written to since.`;
    case 'inDoubt':
      return `Did not undo ${edit}: it was written to while the undo was interrupted.`;
    case 'refused':
      return `Cannot undo ${edit}: ${outcome.cause}.`;
  }
}

export function markOfUndo(failed: Revision, good: Revision, now: number): string {
  return `revision ${failed.number}, back to ${good.number}, at ${formatTime(now)}`;
}

/** The revision that was undone, if the current one is the undo. */
export function undoneBy(log: RevisionLog): Revision | undefined {
  const previous = log.revisions.at(-2);
  return previous?.verdict === 'Undone' && currentOf(log).writer === UNDO_MANAGER ? previous : undefined;
}

/** What was said of the undo, if the current revision is one that was made since then. */
export function undoSince(log: RevisionLog | undefined, since: number): string | undefined {
  // The API server dates a write to the second.
  return log && currentOf(log).at + SECOND > since ? undoneBy(log)?.note : undefined;
}

/** What the status of an open change says of its rollback: why there is none, or that the current revision is one. */
export function rollbackNotes(log: RevisionLog | undefined): string[] {
  return log ? [undoneBy(log)?.note, currentOf(log).note].filter((note) => note !== undefined) : [];
}

/**
 * Content that has failed, and has been written again while nobody watched, may have been undone and put back. A pod
 * that is healthy now may have started in between.
 */
export function unseenUndo(history: History, source: Source | undefined): ObservedEdit | undefined {
  const current = history.revisionLog && currentOf(history.revisionLog);
  const isRewritten = (source?.valuesWrittenAt ?? 0) > lastEditOf(history) && isRecorded(history, source?.content);
  if (!current || !isBad(current) || !isRewritten) return undefined;
  const touched = [...history.edits].filter(([, { at }]) => at >= current.at).map(([key]) => key);
  return touched.length > 0 ? { running: new Set(), touched: new Set(touched), firstWrittenAt: current.at } : undefined;
}
