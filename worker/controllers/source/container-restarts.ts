import { ignore } from '../../../kube/errors.js';
import { HISTORIES, PODS } from '../../../kube/resources.js';
import { consumersAmong } from '../../../kube/restart/consumers.js';
import type { Pod } from '../../../model/kube/pod.js';
import { splitSource, type SourceId } from '../../../model/kube/reference.js';
import { DIGEST_FORMAT, historyManifest, historyName } from '../../../model/source/history.js';
import { withInheritedPins } from '../../../model/source/immutable.js';
import { hasRestarted, repin } from '../../../model/source/rereading.js';
import { isRecorded } from '../../../model/source/summarized.js';
import { workQueue, type ControllerContext } from '../context.js';
import type { Usage } from './usage.js';

/** Moves the pins of pods whose containers have started since an edit: in place, or on a node that has kept old content. */
export function followRestarts(context: ControllerContext, usage: Usage): void {
  const { api, cache, sources } = context;
  const queue = workQueue(context, 'repinner', 2, async (key) => {
    const namespace = key.slice(0, key.indexOf('/'));
    const id = key.slice(namespace.length + 1) as SourceId;
    const { kind, name } = splitSource(id);
    if (kind === 'secretproviderclass') return;
    const history = cache.of(HISTORIES).get(namespace, historyName(id));
    const source = sources[kind] && cache.of(sources[kind]).get(namespace, name);
    // A history that trails its source is about to be written anyway.
    if (history?.format !== DIGEST_FORMAT || !source || !isRecorded(history, source.content)) return;
    const consumers = await consumersAmong(cache, usage.candidates(namespace, id).filter(hasRestarted), id);
    const readers =
      history.replacedAt === undefined
        ? []
        : cache
            .of(PODS)
            .list(namespace)
            .filter(({ reads }) => reads.some((read) => read.source === id));
    const next = withInheritedPins(repin(history, consumers, source.createdAt), readers);
    if (next !== history) await api.save(HISTORIES, next, historyManifest(next)).catch(ignore(409));
  });

  const startsOf = ({ containers }: Pod): string =>
    containers.map(({ restarts, startedAt }) => [restarts, startedAt]).join();
  cache.of(PODS).subscribe((_, { before, after }) => {
    if (!after) return;
    const hasReread = hasRestarted(after) && (!before || startsOf(before) !== startsOf(after));
    const isPlaced = after.node !== before?.node;
    for (const { source } of hasReread || isPlaced ? after.reads : []) {
      if (hasReread || cache.of(HISTORIES).get(after.namespace, historyName(source))?.replacedAt !== undefined)
        queue.add(`${after.namespace}/${source}`);
    }
  });
  cache.of(HISTORIES).observe(({ namespace, source, edits }) => {
    if (edits.size > 0) queue.add(`${namespace}/${source}`);
  });
}
