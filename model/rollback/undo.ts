/** An automatic undo, as it passes through Temporal. It names keys and revisions, and holds no value. */
import { SECOND } from '../duration.js';
import type { SourceId } from '../kube/reference.js';
import { command, phaseOf, type State } from '../status/status.js';
import { enumerate } from '../text.js';
import { UNDO_MANAGER } from './restore.js';
import { currentOf, type Revision, type RevisionLog } from './revisions.js';

/** The undo of one source. */
export interface Restoration {
  namespace: string;
  source: SourceId;
  /** Of the source, when the undo was decided. */
  uid: string;
  resourceVersion: string;
  failed: Revision;
  good: Revision;
  /** Set when other edits since the good revision are to stay. */
  keys?: string[];
  /** The value of the annotation that shows this undo to have been made. */
  mark: string;
}

export interface UndoPlan {
  symptom: string;
  restorations: Restoration[];
}

export type Outcome =
  | { result: 'restored' }
  /** A newer write wins. */
  | { result: 'overtaken' }
  /** An earlier attempt may have been made and written over, so no other is. */
  | { result: 'inDoubt' }
  | { result: 'refused'; cause: string };

export interface Attempt {
  restoration: Restoration;
  outcome: Outcome;
}

export function describeUndo(symptom: string, attempts: readonly Attempt[]): string {
  const together = attempts.length > 1 ? ' and these sources changed together' : '';
  const commands = attempts
    .filter(({ outcome }) => outcome.result === 'inDoubt' || outcome.result === 'refused')
    .map(({ restoration }) => command('undo', restoration.source, restoration.namespace));
  const advice =
    commands.length > 0
      ? `To undo it by hand: ${commands.join(' && ')}`
      : 'Correct the edit where it comes from, or it may be applied again.';
  return [...attempts.map(describeAttempt), `The cause: ${symptom}${together}.`, advice].join(' ');
}

function describeAttempt({ restoration: { source, failed, good, keys }, outcome }: Attempt): string {
  const edit = `revision ${failed.number} of ${source}${failed.writer ? `, written by ${failed.writer}` : ''}`;
  switch (outcome.result) {
    case 'restored':
      return keys
        ? `Undid part of ${edit}: restored ${enumerate(keys)} from revision ${good.number}, and kept the other edits.`
        : `Undid ${edit}: restored revision ${good.number} (${enumerate(failed.keys)}).`;
    case 'overtaken':
      return `Did not undo ${edit}: it has been written to since.`;
    case 'inDoubt':
      return `Did not undo ${edit}: it was written to while the undo was interrupted.`;
    case 'refused':
      return `Cannot undo ${edit}: ${outcome.cause}.`;
  }
}

/** The revision that was undone, if the current one is the undo. */
export function undoneBy(log: RevisionLog): Revision | undefined {
  const previous = log.revisions.at(-2);
  return previous?.verdict === 'Undone' && currentOf(log).writer === UNDO_MANAGER ? previous : undefined;
}

/** A change that began at `since` and was undone has not landed, however healthy its workloads are now. */
export function withRollback(state: State, log: RevisionLog | undefined, since: number): State {
  // The API server dates a write to the second.
  const undone = log && currentOf(log).at + SECOND > since ? undoneBy(log) : undefined;
  if (!undone || phaseOf(state.reason) !== 'Completed') return state;
  return { reason: 'RolledBack', message: undone.note ?? state.message };
}

/** What the status of an open change says of its rollback: why there is none, or that the current revision is one. */
export function rollbackNotes(log: RevisionLog | undefined): string[] {
  return log ? [undoneBy(log)?.note, currentOf(log).note].filter((note) => note !== undefined) : [];
}
