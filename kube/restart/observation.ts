import { sortedUnique } from '../../model/collections.js';
import type { DeployStep } from '../../model/kube/deploy-order.js';
import { isLive, isReleased, isTerminating, type Pod } from '../../model/kube/pod.js';
import { splitSource, type SourceId } from '../../model/kube/reference.js';
import { mergePolicy, type Policy } from '../../model/policy/policy.js';
import { asksFor } from '../../model/policy/selection.js';
import type { Observation, ObservedSource, Surroundings } from '../../model/restart/observation.js';
import { sourcesAhead } from '../../model/restart/gates/deploys.js';
import { blankRecord, recordName, type RestartRecord } from '../../model/restart/record/record.js';
import { allowsSurge } from '../../model/restart/strategies/surge.js';
import { historyName } from '../../model/source/history.js';
import type { Workload, WorkloadRef } from '../../model/workload/workload.js';
import type { Reader } from '../api.js';
import { hasCode, ignore } from '../errors.js';
import { BUDGETS, CLAIMS, CONFIGS, HISTORIES, JOB_STEPS, NAMESPACES, NODES, PODS, RECORDS } from '../resources.js';
import { readOrder } from './order.js';
import { podsOf, readWorkload } from './owners.js';
import type { Readers } from './readers.js';
import { readStaging } from './staged.js';

/** Reads all that bears on a workload's restart. Nothing comes back when the workload is gone. */
export async function observe(readers: Readers, ref: WorkloadRef): Promise<Observation | undefined> {
  const observed = await readAlone(readers, ref);
  if (!observed || observed.workload.settings.after.length === 0) return observed;
  return { ...observed, order: await readOrder(readers, observed.workload, (other) => readAlone(readers, other)) };
}

async function readAlone(readers: Readers, ref: WorkloadRef): Promise<Observation | undefined> {
  const { reader } = readers;
  // The workload is read before its pods: a finished update must never be seen beside the pods it replaced.
  const reads = [
    readPolicy(readers),
    readWorkload(reader, ref),
    reader.get(NAMESPACES, '', ref.namespace),
    reader.get(RECORDS, ref.namespace, recordName(ref)),
  ] as const;
  // Someone with no rights is refused by several. They hear of the first in this order, and not of the quickest.
  await Promise.allSettled(reads);
  const [policy, workload, namespace, stored] = await Promise.all(reads);
  if (!workload || workload.deleting) return undefined;
  const { pods, replicaSets } = await podsOf(reader, workload, readers.cache);
  const [sources, deadNodes, surroundings] = await Promise.all([
    readSources(readers, workload, pods),
    findDeadNodes(reader, pods),
    allowsSurge(workload) ? readSurroundings(reader, workload, pods) : undefined,
  ]);
  const record = recordOf(workload, stored);
  return {
    workload,
    pods,
    deadNodes,
    sources,
    policy,
    namespaceAnnotations: namespace?.annotations ?? {},
    record,
    order: {},
    budgets: (await readers.cache?.list(BUDGETS, ref.namespace)) ?? [],
    deploySteps:
      sourcesAhead({ workload, sources, pods, record }).length > 0
        ? await readDeploySteps(readers, ref.namespace)
        : undefined,
    staging: await readStaging(readers, policy, namespace?.labels, sources),
    surroundings,
    replicaSets,
  };
}

export async function readPolicy({ reader, systemNamespace }: Omit<Readers, 'sources'>): Promise<Policy> {
  return mergePolicy(await reader.list(CONFIGS, ''), systemNamespace);
}

/** What was remembered of an earlier workload of the same name does not apply to this one. */
function recordOf(workload: Workload, stored: RestartRecord | undefined): RestartRecord {
  const blank = blankRecord(workload, workload.uid);
  if (!stored) return blank;
  if (stored.workload.uid === workload.uid) return stored;
  // A record that someone made by hand, to ask for a first restart, names no UID.
  const pendingRequests = stored.workload.uid === undefined ? stored.pendingRequests : undefined;
  return { ...blank, resourceVersion: stored.resourceVersion, reported: stored.reported, pendingRequests };
}

async function readSources(readers: Readers, workload: Workload, pods: Pod[]): Promise<ObservedSource[]> {
  const { namespace, settings } = workload;
  const { selection } = settings;
  const recorded = selection.named.length > 0 ? await readers.reader.list(HISTORIES, namespace) : [];
  const ids = sortedUnique([
    ...[workload, ...pods].flatMap(({ reads }) => reads.map(({ source }) => source)),
    ...selection.extra,
    ...recorded.map(({ source }) => source).filter((source) => asksFor(selection, source)),
  ]) as SourceId[];
  const watched = ids.filter((id) => readers.sources[splitSource(id).kind]);
  return Promise.all(watched.map((id) => readSource(readers, namespace, id)));
}

export async function readSource(
  { reader, sources, watched }: Readers,
  namespace: string,
  id: SourceId,
): Promise<ObservedSource> {
  const { kind, name } = splitSource(id);
  const resource = sources[kind];
  const unreadable = (error: unknown): 'unreadable' => {
    if (kind !== 'configmap' && hasCode(error, 403)) return 'unreadable';
    throw error;
  };
  const [source, history] = await Promise.all([
    resource ? reader.get(resource, namespace, name).catch(unreadable) : ('unreadable' as const),
    reader.get(HISTORIES, namespace, historyName(id)),
  ]);
  // A SecretProviderClass has a history only once a pod has mounted it.
  const isWatched = kind === 'configmap' || (kind === 'secret' && watched !== undefined);
  if (watched?.includes(kind) ?? true) return { id, source, history, watched: isWatched };
  return { id, source, history: undefined, unwatched: history ? 'no longer' : 'never' };
}

/** Jobs are not watched, since few rollouts ever ask for them. */
async function readDeploySteps({ reader, cache = reader }: Readers, namespace: string): Promise<DeployStep[]> {
  const [jobs = [], pods] = await Promise.all([
    reader.list(JOB_STEPS, namespace).catch(ignore(403)),
    cache.list(PODS, namespace),
  ]);
  const hooks = pods.filter(({ owner, longRunning }) => !owner && !longRunning);
  return [
    ...jobs.filter(({ isOwned }) => !isOwned),
    ...hooks.map((pod): DeployStep => ({ ...pod, kind: 'Pod', isRunning: isLive(pod) })),
  ];
}

/** Kubernetes marks the pods of a dead node unready, so only the nodes of such pods are asked about. */
async function findDeadNodes(reader: Reader, pods: Pod[]): Promise<Set<string>> {
  const suspects = sortedUnique(
    pods.flatMap((pod) => (pod.readySince === undefined || isTerminating(pod) ? (pod.node ?? []) : [])),
  );
  const nodes = await Promise.all(suspects.map((name) => reader.get(NODES, '', name).catch(ignore(403))));
  return new Set(nodes.flatMap((node) => (node?.dead ? [node.name] : [])));
}

/** What the reader may not see is taken to be no obstacle. If it is one, the surge shows that. */
async function readSurroundings(reader: Reader, { namespace, claims }: Workload, pods: Pod[]): Promise<Surroundings> {
  const found = await Promise.all(claims.map((name) => reader.get(CLAIMS, namespace, name).catch(ignore(403))));
  const name = pods.find(isReleased)?.node;
  const isAwaitingRoom = name !== undefined && pods.some(({ unschedulable }) => unschedulable);
  const node = isAwaitingRoom ? await reader.get(NODES, '', name).catch(ignore(403)) : undefined;
  return {
    exclusiveClaims: found.flatMap((claim) => (claim?.exclusive ? claim.name : [])),
    cordoned: node?.cordoned ?? false,
  };
}
