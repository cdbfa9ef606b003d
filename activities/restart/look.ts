import type { Reader } from '../../kube/api.js';
import { hasCode } from '../../kube/errors.js';
import { CONFIGS, HISTORIES, NAMESPACES, NODES, RECORDS, type Sources } from '../../kube/resources.js';
import { sortedUnique } from '../../model/collections.js';
import { historyName } from '../../model/history.js';
import { isTerminating, type Pod } from '../../model/pod.js';
import { mergePolicy, type Policy } from '../../model/policy.js';
import { blankRecord, recordName, type RestartRecord } from '../../model/record.js';
import { splitSource, type SourceId } from '../../model/reference.js';
import type { SourceView, View } from '../../model/restart/survey.js';
import { asksFor } from '../../model/selection.js';
import type { Workload, WorkloadRef } from '../../model/workload.js';
import { readOrder } from './order.js';
import { podsOf, readWorkload } from './owners.js';

/** Where and at what to look. */
export interface Lens {
  reader: Reader;
  /** Spares the reader the question of who owns a ReplicaSet. */
  cache?: Reader;
  sources: Sources;
  systemNamespace: string;
}

/** Reads all that bears on a workload's restart. Nothing comes back when the workload is gone. */
export async function look(lens: Lens, ref: WorkloadRef): Promise<View | undefined> {
  const view = await lookAlone(lens, ref);
  if (!view || view.workload.settings.after.length === 0) return view;
  return { ...view, order: await readOrder(lens, view.workload, (other) => lookAlone(lens, other)) };
}

async function lookAlone(lens: Lens, ref: WorkloadRef): Promise<View | undefined> {
  const { reader } = lens;
  // The workload is read before its pods: a finished update must never be seen beside the pods it replaced.
  const [workload, policy, namespace, stored] = await Promise.all([
    readWorkload(reader, ref),
    readPolicy(lens),
    reader.get(NAMESPACES, '', ref.namespace),
    reader.get(RECORDS, ref.namespace, recordName(ref)),
  ]);
  if (!workload || workload.deleting) return undefined;
  const pods = await podsOf(reader, workload, lens.cache);
  const [sources, deadNodes] = await Promise.all([readSources(lens, workload, pods), findDeadNodes(reader, pods)]);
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
  };
}

export async function readPolicy({ reader, systemNamespace }: Omit<Lens, 'sources'>): Promise<Policy> {
  return mergePolicy(await reader.list(CONFIGS, ''), systemNamespace);
}

/** What was remembered of an earlier workload of the same name does not apply to this one. */
function recordOf(workload: Workload, stored: RestartRecord | undefined): RestartRecord {
  const blank = blankRecord(workload, workload.uid);
  if (!stored) return blank;
  return stored.workload.uid === workload.uid ? stored : { ...blank, resourceVersion: stored.resourceVersion };
}

async function readSources(lens: Lens, workload: Workload, pods: Pod[]): Promise<SourceView[]> {
  const { namespace, settings } = workload;
  const { selection } = settings;
  const recorded = selection.named.length > 0 ? await lens.reader.list(HISTORIES, namespace) : [];
  const ids = sortedUnique([
    ...[workload, ...pods].flatMap(({ reads }) => reads.map(({ source }) => source)),
    ...selection.extra,
    ...recorded.map(({ source }) => source).filter((source) => asksFor(selection, source)),
  ]) as SourceId[];
  const watched = ids.filter((id) => lens.sources[splitSource(id).kind]);
  return Promise.all(watched.map((id) => readSource(lens, namespace, id)));
}

export async function readSource({ reader, sources }: Lens, namespace: string, id: SourceId): Promise<SourceView> {
  const { kind, name } = splitSource(id);
  const resource = sources[kind];
  const unreadable = (error: unknown): 'unreadable' => {
    if (kind === 'secret' && hasCode(error, 403)) return 'unreadable';
    throw error;
  };
  const [source, history] = await Promise.all([
    resource ? reader.get(resource, namespace, name).catch(unreadable) : ('unreadable' as const),
    reader.get(HISTORIES, namespace, historyName(id)),
  ]);
  return { id, source, history };
}

/** Kubernetes marks the pods of a dead node unready, so only the nodes of such pods are asked about. */
async function findDeadNodes(reader: Reader, pods: Pod[]): Promise<Set<string>> {
  const suspects = sortedUnique(
    pods.flatMap((pod) => (pod.readySince === undefined || isTerminating(pod) ? (pod.node ?? []) : [])),
  );
  const nodes = await Promise.all(suspects.map((name) => reader.get(NODES, '', name)));
  return new Set(nodes.flatMap((node) => (node?.dead ? [node.name] : [])));
}
