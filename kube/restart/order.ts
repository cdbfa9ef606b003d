import { WORKLOADS } from '../../kube/resources.js';
import { nameOf } from '../../model/kube/object.js';
import { classifyPods } from '../../model/restart/classify.js';
import { isAheadOfHistory, type Observation, type Order } from '../../model/restart/observation.js';
import { isOpen } from '../../model/restart/record/record.js';
import { hasPendingTemplate, type Workload, type WorkloadRef } from '../../model/workload/workload.js';
import type { Readers } from './readers.js';

/** Follows `autoapply.io/after`. `lookAt` reads one workload, without following its annotation in turn. */
export async function readOrder(
  readers: Readers,
  workload: Workload,
  read: (ref: WorkloadRef) => Promise<Observation | undefined>,
): Promise<Order> {
  const cycle = await findCycle(readers, [workload], new Set());
  if (cycle) return { problem: `These wait for one another: ${cycle.map(nameOf).join(', ')}.` };
  for (const name of workload.settings.after) {
    const earlier = await find(readers, workload.namespace, name);
    const observed = earlier && (await read(earlier));
    if (!observed) return { problem: `There is no ${name} in namespace ${workload.namespace}.` };
    const state = whyBusy(observed);
    if (state) return { busy: `${name}, which ${state}` };
  }
  return {};
}

function whyBusy(observed: Observation): string | undefined {
  const { record, stale, live, revision, sources } = classifyPods(observed, Date.now());
  if (record.status?.phase === 'Halted') return 'has halted';
  if (stale.length > 0 && record.cancelled === revision) return 'is stale, as its rollout was cancelled';
  const isBusy = stale.length > 0 || isOpen(record) || sources.some(isAheadOfHistory);
  const isUpdating = observed.workload.updates !== 'OnDelete' && hasPendingTemplate(observed.workload, live);
  return isBusy || isUpdating ? 'is stale or rolling' : undefined;
}

async function find({ reader }: Readers, namespace: string, target: string): Promise<Workload | undefined> {
  const [kind, name = ''] = target.split('/');
  const resource = WORKLOADS.find((one) => one.kind.toLowerCase() === kind);
  return resource && reader.get(resource, namespace, name);
}

/** A chain of annotations that leads back to the first workload of the path. */
async function findCycle(
  readers: Readers,
  path: [Workload, ...Workload[]],
  seen: Set<string>,
): Promise<Workload[] | undefined> {
  for (const name of path.at(-1)?.settings.after ?? []) {
    if (name === nameOf(path[0])) return path;
    const next = seen.has(name) ? undefined : await find(readers, path[0].namespace, name);
    const cycle = next && (await findCycle(readers, [...path, next], seen.add(name)));
    if (cycle) return cycle;
  }
  return undefined;
}
