import { retryConflicts } from '../../kube/api.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { readPolicy } from '../../kube/restart/observation.js';
import { saveRecord } from '../../kube/restart/store.js';
import { renameInTemplate } from '../../kube/restart/workload-writes.js';
import { findRenameFailures, readStates } from '../../kube/rollback/failures.js';
import type { SourceId } from '../../model/kube/reference.js';
import { renameToUndo } from '../../model/rollback/renames.js';
import type { Meter } from '../meter.js';
import { tellOnSource } from '../source-event.js';
import type { UndoReport } from './record-undo.js';

/** Points the workloads that failed on a source of a new name back at the one that they read before. */
export async function undoRenames(
  context: ClusterContext & { meter: Meter },
  namespace: string,
  source: SourceId,
): Promise<UndoReport | undefined> {
  const messages: string[] = [];
  for (const ref of findRenameFailures(context, namespace, source))
    await retryConflicts(async () => {
      const [state] = await readStates(context, context.live, [ref]);
      const undo = state && renameToUndo(state);
      if (!undo) return;
      const { workload, stored, now } = state;
      // On the record first, so that it is not done again when a deploy tool puts the template back.
      const undone = { template: workload.template, at: now, sources: [...undo.renames.keys()], message: undo.message };
      await saveRecord(context.api, stored, { ...stored, undone });
      await renameInTemplate(context.api, workload, undo.renames);
      messages.push(undo.message);
    });
  const [message] = messages;
  if (message === undefined) return undefined;
  context.meter.undid('restored');
  await tellOnSource(context, namespace, source, { type: 'Warning', reason: 'Undone', message });
  const policy = await readPolicy({ ...context, reader: context.cache });
  return { message, hasWebhooks: policy.webhooks.length > 0 };
}
