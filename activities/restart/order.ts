import { WORKLOADS } from '../../kube/resources.js';
import { nameOf } from '../../model/object.js';
import { isOpen } from '../../model/record.js';
import { isAheadOfHistory } from '../../model/restart/holds.js';
import { survey, type Order, type View } from '../../model/restart/survey.js';
import { hasPendingTemplate, type Workload, type WorkloadRef } from '../../model/workload.js';
import type { Lens } from './look.js';

/** Follows `autoapply.io/after`. `lookAt` reads one workload, without following its annotation in turn. */
export async function readOrder(
  lens: Lens,
  workload: Workload,
  lookAt: (ref: WorkloadRef) => Promise<View | undefined>,
): Promise<Order> {
  const cycle = await findCycle(lens, [workload], new Set());
  if (cycle) return { problem: `These wait for one another: ${cycle.map(nameOf).join(', ')}.` };
  for (const name of workload.settings.after) {
    const earlier = await find(lens, workload.namespace, name);
    const view = earlier && (await lookAt(earlier));
    if (!view) return { problem: `There is no ${name} in namespace ${workload.namespace}.` };
    const state = whyBusy(view);
    if (state) return { busy: `${name}, which ${state}` };
  }
  return {};
}

function whyBusy(view: View): string | undefined {
  const { record, stale, live, revision, sources } = survey(view, Date.now());
  if (record.status?.phase === 'Halted') return 'has halted';
  if (stale.length > 0 && record.cancelled === revision) return 'is stale, as its rollout was cancelled';
  const isBusy = stale.length > 0 || isOpen(record) || sources.some(isAheadOfHistory);
  const isUpdating = view.workload.updates !== 'OnDelete' && hasPendingTemplate(view.workload, live);
  return isBusy || isUpdating ? 'is stale or rolling' : undefined;
}

async function find({ reader }: Lens, namespace: string, target: string): Promise<Workload | undefined> {
  const [kind, name = ''] = target.split('/');
  const resource = WORKLOADS.find((one) => one.kind.toLowerCase() === kind);
  return resource && reader.get(resource, namespace, name);
}

/** A chain of annotations that leads back to the first workload of the path. */
async function findCycle(
  lens: Lens,
  path: [Workload, ...Workload[]],
  seen: Set<string>,
): Promise<Workload[] | undefined> {
  for (const name of path.at(-1)?.settings.after ?? []) {
    if (name === nameOf(path[0])) return path;
    const next = seen.has(name) ? undefined : await find(lens, path[0].namespace, name);
    const cycle = next && (await findCycle(lens, [...path, next], seen.add(name)));
    if (cycle) return cycle;
  }
  return undefined;
}
