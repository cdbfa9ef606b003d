/** Config that came under a new name is undone in the pod template, since no source has been edited. */
import { nameOf } from '../kube/object.js';
import type { SourceId } from '../kube/reference.js';
import { rollbackMode } from '../policy/rollback-mode.js';
import type { RestartRecord } from '../restart/record/record.js';
import { isDown, type RolloutState } from '../restart/step.js';
import { enumerate } from '../text.js';
import { doubtOf, failedFor, isFailure, symptomOf } from './blame.js';

export interface RenameUndo {
  /** By each source that failed, the one whose place it took. */
  renames: Map<SourceId, SourceId>;
  message: string;
}

/** It takes no look at the workload, and is true of more records than are undone. */
export function mayUndoRename({ status, update }: RestartRecord, source: SourceId): boolean {
  return isFailure(status?.reason) && update?.isConfigOnly === true && update.added[0]?.source === source;
}

/** Once for a template, and only when the new names are all that changed and the old sources are still there. */
export function renameToUndo(state: RolloutState): RenameUndo | undefined {
  const { workload, record, causes, sources, policy, namespaceAnnotations } = state;
  const { update, undone } = record;
  if (update?.template !== workload.template || !update.isConfigOnly || update.edited.length + causes.length > 0)
    return undefined;
  // An undo that is later than the update has been cut short.
  if (undone?.template === workload.template && undone.at < update.at) return undefined;
  const reason = failedFor(state);
  const hasWitness = reason !== 'CheckFailed' && state.upToDate.some((pod) => !isDown(state, pod));
  if (!reason || hasWitness || doubtOf(state, reason, [])) return undefined;

  const renames = new Map<SourceId, SourceId>();
  for (const { source: id, replaces } of update.added) {
    if (workload.reads.every(({ source }) => source !== id)) continue;
    const { source } = sources.find((one) => one.id === id) ?? {};
    const annotations = source === 'unreadable' ? undefined : source?.annotations;
    if (!replaces || replaces === id || rollbackMode(policy, namespaceAnnotations, annotations) !== 'Auto')
      return undefined;
    if (!sources.some((one) => one.id === replaces && one.source)) return undefined;
    renames.set(id, replaces);
  }
  const pairs = enumerate(
    [...renames].map(([failed, good]) => `${good} in place of ${failed}`),
    10,
  );
  const message =
    `Undid the update of ${nameOf(workload)}: its template reads ${pairs} again. The cause: ${symptomOf(state, reason)}. ` +
    'Correct the edit where it comes from, or it may be applied again.';
  return renames.size > 0 ? { renames, message } : undefined;
}
