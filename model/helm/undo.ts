/** After an undo the pods are healthy, and the release has not landed. */
import { SECOND } from '../duration.js';
import type { ObservedSource } from '../restart/observation.js';
import { undoneBy } from '../rollback/undo.js';
import { currentOf, UNDO_MANAGER } from '../source/revisions.js';

/** The undo that gave a source its present content, if one did. */
export function standingUndo({ id, source, history }: ObservedSource): { at: number; message: string } | undefined {
  const log = history?.revisionLog;
  if (!log || currentOf(log).writer !== UNDO_MANAGER) return undefined;
  const { at } = currentOf(log);
  // A hook makes its source anew. With the content that the undo restored, that is no new revision.
  const createdAt = source === 'unreadable' ? undefined : source?.createdAt;
  if (createdAt !== undefined && createdAt + SECOND > at) return undefined;
  return { at, message: undoneBy(log)?.note ?? `An edit of ${id} was undone.` };
}

/** The time of a deploy has no fractions, and a rollback can follow an undo within the second. */
export function isAfterDeploy(undo: { at: number }, deployedAt: number): boolean {
  return undo.at >= deployedAt + SECOND;
}
