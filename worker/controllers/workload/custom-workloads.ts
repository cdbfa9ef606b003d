import { PODS, RECORDS } from '../../../kube/resources.js';
import { ownerOf, readWorkload } from '../../../kube/restart/owners.js';
import { MINUTE } from '../../../model/duration.js';
import { isReplaceable } from '../../../model/kube/pod.js';
import { workloadOf } from '../../../model/restart/record/record.js';
import { sameContent } from '../../../model/source/source.js';
import { workloadKey, type WorkloadRef } from '../../../model/workload/workload.js';
import { workQueue, type ControllerContext } from '../context.js';
import { Usage, watchedWorkloads } from '../source/usage.js';

const READ_AGAIN = MINUTE;
/** One read does for a burst of edits. */
const GATHER = 500;

/** The worker may only `get` a custom kind, so it polls for the sources that its template and its annotations name. */
export function pollCustomWorkloads(context: ControllerContext, usage: Usage): void {
  const { cache, sources } = context;
  const known = new Map<string, WorkloadRef>();
  const queue = workQueue(context, 'custom-workloads', 2, async (key) => {
    const ref = known.get(key);
    if (!ref) return;
    const edit = usage.unread.get(key);
    const workload = await readWorkload(cache, ref);
    usage.note(ref, workload);
    if (!workload || usage.unread.get(key) === edit) usage.unread.delete(key);
    if (workload) queue.add(key, READ_AGAIN);
    else known.delete(key);
  });
  const watched = watchedWorkloads(cache);
  const meet = (ref: WorkloadRef | undefined): void => {
    if (!ref || known.has(workloadKey(ref))) return;
    if (watched.some(({ apiVersion, kind }) => apiVersion === ref.apiVersion && kind === ref.kind)) return;
    known.set(workloadKey(ref), ref);
    queue.add(workloadKey(ref));
  };

  cache.of(PODS).observe((pod, { before }) => {
    if (!before && isReplaceable(pod)) void ownerOf(cache, pod).then(meet);
  });
  // One that is scaled to 0 is known by its record.
  cache.of(RECORDS).observe((record, { before }) => {
    if (!before) meet(workloadOf(record));
  });
  for (const resource of Object.values(sources)) {
    cache.of(resource).subscribe(({ namespace, id }, { before, after }) => {
      if (sameContent(before?.content, after?.content) || usage.isUsed(namespace, id)) return;
      for (const [key, ref] of known) {
        if (ref.namespace !== namespace) continue;
        usage.unread.set(key, { namespace });
        queue.add(key, GATHER);
      }
    });
  }
}
