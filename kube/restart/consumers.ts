import type { Reader } from '../../kube/api.js';
import { groupBy } from '../../model/collections.js';
import { isLive, type Pod } from '../../model/kube/pod.js';
import type { SourceId } from '../../model/kube/reference.js';
import { readsOfSource } from '../../model/policy/selection.js';
import { pinnedPods, type History } from '../../model/source/history.js';
import type { Consumer } from '../../model/source/rereading.js';
import { workloadKey, type WorkloadRef } from '../../model/workload/workload.js';
import { PODS } from '../resources.js';
import { ownerOf, readWorkload } from './owners.js';

export interface OwnedConsumer extends Consumer {
  workload?: WorkloadRef;
}

/** Which of these pods read the source, by reference or because their workload's annotations ask for it. */
export async function consumersAmong(reader: Reader, pods: readonly Pod[], source: SourceId): Promise<OwnedConsumer[]> {
  const consumers: OwnedConsumer[] = [];
  for (const siblings of groupBy(
    pods.filter(isLive),
    ({ owner }) => `${owner?.kind ?? ''}/${owner?.name ?? ''}`,
  ).values()) {
    const workload = siblings[0] && (await ownerOf(reader, siblings[0]));
    const isRestartable = workload && siblings.some(({ longRunning }) => longRunning) && workload.kind !== 'Node';
    const selection = isRestartable ? (await readWorkload(reader, workload))?.settings.selection : undefined;
    for (const pod of siblings) {
      const reads = readsOfSource(pod.reads, selection, source);
      if (reads.length > 0) consumers.push({ pod, reads, workload });
    }
  }
  return consumers;
}

export function distinctWorkloads(refs: readonly (WorkloadRef | undefined)[]): WorkloadRef[] {
  const byKey = new Map(refs.flatMap((ref) => (ref ? [[workloadKey(ref), ref] as const] : [])));
  return [...byKey.keys()].sort().flatMap((key) => byKey.get(key) ?? []);
}

export async function ownersOfPinned(reader: Reader, history: History): Promise<WorkloadRef[]> {
  const pinned = new Set(pinnedPods(history));
  const pods = (await reader.list(PODS, history.namespace)).filter(({ uid }) => pinned.has(uid));
  return distinctWorkloads(await Promise.all(pods.map((pod) => ownerOf(reader, pod))));
}
