import pMap from 'p-map';
import { ignore } from '../../kube/errors.js';
import { PODS } from '../../kube/resources.js';
import { consumersAmong, distinctWorkloads } from '../../kube/restart/consumers.js';
import { observe, readSource } from '../../kube/restart/observation.js';
import type { Unready } from '../../model/apply/readiness.js';
import { identityOf, type Identity } from '../../model/apply/result.js';
import { fieldsAt } from '../../model/apply/set.js';
import { whyUnrecorded } from '../../model/inspect/backlog.js';
import { nameOf } from '../../model/kube/object.js';
import { isSourceId, splitSource, type SourceId } from '../../model/kube/reference.js';
import type { Fields } from '../../model/manifest/objects.js';
import { valueAt } from '../../model/manifest/patch.js';
import { isOpen } from '../../model/restart/record/record.js';
import { rolloutState } from '../../model/restart/state.js';
import type { RolloutState } from '../../model/restart/step.js';
import { UNDONE } from '../../model/source/revisions.js';
import type { Run } from './run.js';

/**
 * Why pods may still run a source's earlier content, which can name what is about to be pruned. Only the restarts that
 * the worker would make count, and not those of the workloads that are `leaving`.
 */
export async function whyUnrestarted(
  { worker }: Run,
  source: Identity,
  leaving: ReadonlySet<string>,
): Promise<Unready | undefined> {
  const [id, { namespace }, readers] = [nameOf(source), source, { ...worker, reader: worker.live }];
  if (!isSourceId(id)) return undefined;
  // The worker has no rights in a namespace that it does not watch.
  const snapshot = await readSource(readers, namespace, id).catch(ignore(403));
  if (!snapshot?.history) return undefined;
  const unrecorded = whyUnrecorded(snapshot);
  if (unrecorded) return { message: unrecorded.message };

  const consumers = await consumersAmong(readers.reader, await readers.reader.list(PODS, namespace), id);
  const staying = distinctWorkloads(consumers.map(({ workload }) => workload)).filter(
    (workload) => !leaving.has(identityOf(workload)),
  );
  const snapshots = await pMap(staying, (workload) => observe(readers, workload), { concurrency: 4 });
  const obstacles = snapshots.flatMap(
    (one) => (one && whyBehind(rolloutState(one, { now: Date.now(), timing: worker.timing }), id)) ?? [],
  );
  return obstacles.find(({ isFinal }) => isFinal) ?? obstacles[0];
}

function whyBehind({ workload, stored, causes, revision }: RolloutState, id: SourceId): Unready | undefined {
  const status = isOpen(stored) ? stored.status : undefined;
  if (!status?.sources?.includes(id) && !causes.some(({ history }) => history.source === id)) return undefined;
  const lead = `The pods of ${nameOf(workload)} have yet to be restarted for it`;
  if (status?.phase === 'Halted' && status.revision === revision)
    return { message: `${lead}: Halted (${status.reason}). Fix the config, and apply again.`, isFinal: true };
  const detail = status ? `${status.phase} (${status.reason})` : 'no rollout is under way';
  return { message: `${lead}: ${detail}. To prune without them, add --skip-wait ${splitSource(id).kind}.` };
}

/** After an undo no pod is behind, and yet they all run the earlier content. The mark outlasts later edits. */
export function whyUndone(manifest: Fields, live: Fields): Unready | undefined {
  const differs = (field: string): boolean =>
    Object.entries(fieldsAt(manifest, field)).some(
      ([key, value]) => (value ?? '') !== (valueAt(live, [field, key]) ?? ''),
    );
  const isUndone =
    valueAt(live, ['metadata', 'annotations', UNDONE]) !== undefined && ['data', 'binaryData'].some(differs);
  return isUndone ? { message: 'Its edit has been undone.', isFinal: true } : undefined;
}
