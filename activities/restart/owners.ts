import pMap from 'p-map';
import type { Reader } from '../../kube/api.js';
import { hasCode } from '../../kube/errors.js';
import { PODS, REPLICA_SETS, WORKLOADS, workloads } from '../../kube/resources.js';
import { sortedUnique } from '../../model/collections.js';
import type { Owner } from '../../model/object.js';
import type { Pod } from '../../model/pod.js';
import { isReplicaSet, parseWorkload, refOf, type Workload, type WorkloadRef } from '../../model/workload.js';

/** The workload that a pod belongs to: its controller, or that of its ReplicaSet. */
export async function ownerOf(reader: Reader, { owner, namespace }: Pod): Promise<WorkloadRef | undefined> {
  if (!owner) return undefined;
  const replicaSet = isReplicaSet(owner) ? await reader.get(REPLICA_SETS, namespace, owner.name) : undefined;
  return refOf(replicaSet?.owner ?? owner, namespace);
}

export async function readWorkload(reader: Reader, ref: WorkloadRef): Promise<Workload | undefined> {
  const { apiVersion, kind, namespace, name } = ref;
  const builtIn = WORKLOADS.find((one) => one.apiVersion === apiVersion && one.kind === kind);
  if (builtIn) return reader.get(builtIn, namespace, name);
  const custom = await reader.discovery.find(apiVersion, kind);
  try {
    return custom && (await reader.get(workloads(custom), namespace, name));
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    // No role can name every kind of controller. Its pods alone say enough to restart them in halves.
    return parseWorkload(apiVersion, kind, { metadata: { namespace, name } });
  }
}

/** Selectors may overlap, so ownership decides. */
export async function podsOf(reader: Reader, workload: Workload, cache?: Reader): Promise<Pod[]> {
  const { namespace, selector } = workload;
  const isWorkload = (owner: Owner | undefined): boolean =>
    owner?.kind === workload.kind && owner.name === workload.name;
  const pods = await reader.list(PODS, namespace, selector);
  const between = sortedUnique(pods.flatMap(({ owner }) => (owner && isReplicaSet(owner) ? owner.name : [])));
  const find = async (name: string): Promise<Workload | undefined> =>
    (await cache?.get(REPLICA_SETS, namespace, name)) ?? reader.get(REPLICA_SETS, namespace, name);
  const replicaSets = await pMap(between, find, { concurrency: 8 });
  const owned = new Set(replicaSets.filter((one) => isWorkload(one?.owner)).map((one) => one?.name));
  return pods.filter(({ owner }) => isWorkload(owner) || (owner && isReplicaSet(owner) && owned.has(owner.name)));
}
