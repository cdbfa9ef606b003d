import { PODS } from '../../../kube/resources.js';
import { consumersAmong } from '../../../kube/restart/consumers.js';
import type { Pod } from '../../../model/kube/pod.js';
import { DIGEST_FORMAT, type History } from '../../../model/source/history.js';
import { withInheritedPins } from '../../../model/source/immutable.js';
import { hasRestarted, repin } from '../../../model/source/rereading.js';
import { isRecorded } from '../../../model/source/summarized.js';
import type { ControllerContext } from '../context.js';
import type { SourceRef } from './recorder.js';
import { Usage } from './usage.js';

/** Moves the pins of pods whose containers have started since an edit: in place, or on a node that has kept old content. */
export async function withRestartedPods(
  { cache }: ControllerContext,
  usage: Usage,
  { namespace, id, name, resource }: SourceRef,
  history: History,
): Promise<History> {
  const source = cache.of(resource).get(namespace, name);
  // A history that trails its source is about to be written anyway.
  if (history.format !== DIGEST_FORMAT || history.edits.size === 0 || !source || !isRecorded(history, source.content))
    return history;
  const consumers = await consumersAmong(cache, usage.candidates(namespace, id).filter(hasRestarted), id);
  const pods = history.replacedAt === undefined ? [] : cache.of(PODS).list(namespace);
  const readers = pods.filter(({ reads }) => reads.some((read) => read.source === id));
  return withInheritedPins(repin(history, consumers, source.createdAt), readers);
}

/** Whether this change of a pod may have changed what it holds of the source. */
export function mayHaveReread(history: History | undefined, before: Pod | undefined, after: Pod): boolean {
  const startsOf = ({ containers }: Pod): string =>
    containers.map(({ restarts, startedAt }) => [restarts, startedAt]).join();
  if (hasRestarted(after) && (!before || startsOf(before) !== startsOf(after))) return true;
  return history?.replacedAt !== undefined && after.node !== before?.node;
}
