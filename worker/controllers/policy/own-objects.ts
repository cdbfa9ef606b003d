import { MINUTE } from '../../../model/duration.js';
import type { SourceKind } from '../../../model/kube/reference.js';
import type { ControllerContext } from '../context.js';
import type { WorkQueue } from '../queue.js';

/** For a worker that does not watch the object's kind, or its own namespace. */
const CHECK_EVERY = 10 * MINUTE;

/** Adds the name of one of the worker's own objects to the queue whenever it may have been deleted, or edited. */
export function keepOwnObject(
  context: ControllerContext,
  kind: SourceKind,
  name: string,
  queue: WorkQueue,
  { onEdit = false } = {},
): void {
  const { cache, sources, systemNamespace } = context;
  setInterval(() => queue.add(name), CHECK_EVERY).unref();
  if (!sources[kind]) return;
  cache.of(sources[kind]).subscribe((object, { after }) => {
    if ((!after || onEdit) && object.namespace === systemNamespace && object.name === name) queue.add(name);
  });
}
