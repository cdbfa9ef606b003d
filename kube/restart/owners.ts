import pMap from 'p-map';
import type { Reader } from '../../kube/api.js';
import { hasCode } from '../../kube/errors.js';
import { ARGO_ROLLOUTS, PODS, REPLICA_SETS, WORKLOADS, workloads } from '../../kube/resources.js';
import { sortedUnique } from '../../model/collections.js';
import { groupOf, type Owner } from '../../model/kube/object.js';
import type { Pod } from '../../model/kube/pod.js';
import {
  isReplicaSet,
  refOf,
  unreadableWorkload,
  withTemplateOf,
  workloadKey,
  type Workload,
  type WorkloadRef,
} from '../../model/workload/workload.js';

/** The workload that a pod belongs to: its controller, or that of its ReplicaSet. */
export async function ownerOf(reader: Reader, { owner, namespace }: Pod): Promise<WorkloadRef | undefined> {
  if (!owner) return undefined;
  const replicaSet = isReplicaSet(owner) ? await reader.get(REPLICA_SETS, namespace, owner.name) : undefined;
  return refOf(replicaSet?.owner ?? owner, namespace);
}

/** Pods that have no owner are left out. */
export async function groupByWorkload(
  reader: Reader,
  pods: readonly Pod[],
): Promise<{ workload: WorkloadRef; pods: Pod[] }[]> {
  const groups = new Map<string, { workload: WorkloadRef; pods: Pod[] }>();
  for (const pod of pods) {
    const workload = await ownerOf(reader, pod);
    if (!workload) continue;
    const group = groups.get(workloadKey(workload)) ?? { workload, pods: [] };
    group.pods.push(pod);
    groups.set(workloadKey(workload), group);
  }
  return [...groups.values()];
}

export async function readWorkload(reader: Reader, ref: WorkloadRef): Promise<Workload | undefined> {
  const { apiVersion, kind, namespace, name } = ref;
  const builtIn = WORKLOADS.find((one) => one.apiVersion === apiVersion && one.kind === kind);
  if (builtIn) return reader.get(builtIn, namespace, name);
  const custom = await reader.discovery.find(apiVersion, kind);
  if (!custom) return undefined;
  try {
    const workload = await reader.get(isArgoRollout(ref) ? ARGO_ROLLOUTS : workloads(custom), namespace, name);
    const templateRef = workload?.templateRef && { ...workload.templateRef, namespace };
    const holder = templateRef && !isArgoRollout(templateRef) && (await readWorkload(reader, templateRef));
    // A cluster-wide object may own pods in many namespaces, and a record speaks for those of its own alone.
    return workload && { ...(holder ? withTemplateOf(workload, holder) : workload), namespace };
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    return unreadableWorkload(ref, `get ${[custom.plural, groupOf(apiVersion)].filter(Boolean).join('.')}`);
  }
}

function isArgoRollout({ apiVersion, kind }: WorkloadRef): boolean {
  return apiVersion === ARGO_ROLLOUTS.apiVersion && kind === ARGO_ROLLOUTS.kind;
}

/** Selectors may overlap, so ownership decides. */
export async function podsOf(
  reader: Reader,
  workload: Workload,
  cache?: Reader,
): Promise<{ pods: Pod[]; replicaSets: Workload[] }> {
  const { namespace, selector } = workload;
  const isWorkload = (owner: Owner | undefined): boolean =>
    owner?.kind === workload.kind && owner.name === workload.name;
  const pods = await reader.list(PODS, namespace, selector);
  const between = sortedUnique(
    pods.flatMap(({ owner, release }) =>
      owner && isReplicaSet(owner) ? owner.name : (release?.replicaSet.name ?? []),
    ),
  );
  const find = async (name: string): Promise<Workload | undefined> =>
    (await cache?.get(REPLICA_SETS, namespace, name)) ?? reader.get(REPLICA_SETS, namespace, name);
  const replicaSets = (await pMap(between, find, { concurrency: 8 })).flatMap((one) =>
    one && isWorkload(one.owner) ? one : [],
  );
  const owned = new Set(replicaSets.map(({ name }) => name));
  return {
    pods: pods.filter(({ owner }) => isWorkload(owner) || (owner && isReplicaSet(owner) && owned.has(owner.name))),
    replicaSets,
  };
}
