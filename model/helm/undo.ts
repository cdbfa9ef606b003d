/** After an undo the pods are healthy, and the release has not landed. */
import { SECOND } from '../duration.js';
import { undoneBy } from '../rollback/undo.js';
import type { History } from '../source/history.js';
import { currentOf, UNDO_MANAGER } from '../source/revisions.js';

/** The undo that gave a source its present content, if one did. */
export function standingUndo({ source, revisionLog }: History): { at: number; message: string } | undefined {
  if (!revisionLog || currentOf(revisionLog).writer !== UNDO_MANAGER) return undefined;
  return { at: currentOf(revisionLog).at, message: undoneBy(revisionLog)?.note ?? `An edit of ${source} was undone.` };
}

/** The time of a deploy has no fractions, and a rollback can follow an undo within the second. */
export function isAfterDeploy(undo: { at: number }, deployedAt: number): boolean {
  return undo.at >= deployedAt + SECOND;
}
