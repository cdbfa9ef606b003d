/** What a refresh writes on Nodes, and reads of what is on them. */
import pMap from 'p-map';
import { z } from 'zod';
import { DO_NOT_DISRUPT, MARKS_ANNOTATION, NODE_POOL_LABEL, QUARANTINED, type Node } from '../../model/kube/node.js';
import { metadataSchema, type Named } from '../../model/kube/object.js';
import { isLive, isReplaceable, type Pod } from '../../model/kube/pod.js';
import {
  DRAIN_ANNOTATION,
  isExpectedToWork,
  isOwn,
  mustLeave,
  parseDrainRecord,
  parseNodePod,
  type DrainRecord,
  type NodePod,
} from '../../model/refresh/drain.js';
import { instanceOf } from '../../model/refresh/group.js';
import { byInstance, type Nodes } from '../../model/refresh/joining.js';
import type { Moved } from '../../model/refresh/plan.js';
import { commaList, formatTime } from '../../model/text.js';
import type { Api, Reader } from '../api.js';
import type { Cache } from '../cache.js';
import { ignore } from '../errors.js';
import { CLAIMS, NODES, PODS, resource, VOLUME_ATTACHMENTS } from '../resources.js';
import type { ClusterContext } from '../restart/context.js';
import { groupByWorkload } from '../restart/owners.js';

const NO_BALANCERS = 'node.kubernetes.io/exclude-from-external-load-balancers';
const NODE_PODS = { ...PODS, parse: parseNodePod };

const MARKED_NODES = resource(
  NODES,
  z
    .object({ metadata: metadataSchema, spec: z.object({ unschedulable: z.boolean().default(false) }).prefault({}) })
    .transform(({ metadata, spec }) => ({ ...metadata, cordoned: spec.unschedulable })),
);

type Context = Pick<ClusterContext, 'api' | 'cache' | 'systemNamespace'>;

export function cachedNodes(cache: Cache): Nodes {
  return byInstance(cache.of(NODES).list());
}

/** A group whose Nodes are not known passes for another cluster's, and is neither drained nor judged. No cache may decide that. */
export async function liveNodes(live: Reader): Promise<Nodes> {
  return byInstance(await live.list(NODES, ''));
}

export function cachedPodsOn(cache: Cache, nodes: readonly Named[]): Pod[] {
  const names = new Set(nodes.map(({ name }) => name));
  return cache
    .of(PODS)
    .list()
    .filter(({ node = '' }) => names.has(node));
}

export async function readPodsOn(api: Api, nodes: readonly Named[]): Promise<NodePod[]> {
  const read = ({ name }: Named): Promise<{ items: NodePod[] }> =>
    api.listAll(NODE_PODS, '', { fieldSelector: `spec.nodeName=${name}` });
  return (await pMap(nodes, read, { concurrency: 4 })).flatMap(({ items }) => items);
}

/**
 * Has a Node take no new pods and no traffic of load balancers, and keeps Karpenter from removing it once it is empty.
 * What was not so before is noted on it, for `reopenNode`. Returns the record of its drain, if it has one.
 */
async function closeNode(api: Api, name: string): Promise<DrainRecord | undefined> {
  const node = await api.get(MARKED_NODES, '', name);
  if (!node) return undefined;
  const { labels, annotations, resourceVersion } = node;
  const marks = [
    !node.cordoned && 'cordon',
    !(NO_BALANCERS in labels) && NO_BALANCERS,
    NODE_POOL_LABEL in labels && !(DO_NOT_DISRUPT in annotations) && DO_NOT_DISRUPT,
  ].filter((mark) => mark !== false);
  if (marks.length > 0) {
    const noted = [...new Set([...commaList(annotations[MARKS_ANNOTATION]), ...marks])].join();
    const metadata = {
      resourceVersion,
      labels: marks.includes(NO_BALANCERS) ? { [NO_BALANCERS]: 'true' } : {},
      annotations: { [MARKS_ANNOTATION]: noted, ...(marks.includes(DO_NOT_DISRUPT) && { [DO_NOT_DISRUPT]: 'true' }) },
    };
    await api.merge(NODES, node, { metadata, spec: { unschedulable: true } }).catch(ignore(404));
  }
  return parseDrainRecord(annotations[DRAIN_ANNOTATION]);
}

/** Takes back what a drain has written, and nothing else. */
export async function reopenNode(api: Api, name: string): Promise<void> {
  const node = await api.get(MARKED_NODES, '', name);
  if (!node) return;
  const marks = commaList(node.annotations[MARKS_ANNOTATION]);
  const cleared = (mark: string): null | undefined => (marks.includes(mark) ? null : undefined);
  const metadata = {
    labels: { [NO_BALANCERS]: cleared(NO_BALANCERS) },
    annotations: { [MARKS_ANNOTATION]: null, [DRAIN_ANNOTATION]: null, [DO_NOT_DISRUPT]: cleared(DO_NOT_DISRUPT) },
  };
  await api.merge(NODES, node, { metadata, spec: { unschedulable: cleared('cordon') } }).catch(ignore(404));
}

/** Cordons a new node, and keeps Karpenter from removing it: it shows what went wrong, and when the image changes. */
export async function quarantineNode(api: Api, name: string): Promise<void> {
  const node = await api.get(MARKED_NODES, '', name);
  if (!node || (node.cordoned && QUARANTINED in node.annotations)) return;
  const kept = NODE_POOL_LABEL in node.labels && { [DO_NOT_DISRUPT]: 'true' };
  const metadata = { annotations: { [QUARANTINED]: formatTime(Date.now()), ...kept } };
  await api.merge(NODES, node, { metadata, spec: { unschedulable: true } }).catch(ignore(404));
}

export interface DrainTerms {
  since: number;
  timeout: number;
  /** The timeout is a request's, and counts even for a drain that has begun on the worker's. */
  overrides: boolean;
}

/** Closes a Node and records its drain, unless that has been done. Returns the record and the pods there now. */
export async function beginDrain(
  context: Context,
  node: Node,
  { since, timeout, overrides }: DrainTerms,
): Promise<{ record: DrainRecord; pods: NodePod[] }> {
  const { api } = context;
  const stored = await closeNode(api, node.name);
  const pods = await readPodsOn(api, [node]);
  const instance = instanceOf(node);
  const begun = stored?.instance === instance ? stored : undefined;
  if (begun && (!overrides || begun.timeout === timeout)) return { record: begun, pods };

  const uids = pods.filter(mustLeave).map(({ uid }) => uid);
  const moved = await findMoved(
    context,
    pods.filter((pod) => isExpectedToWork(pod, node)),
    since,
  );
  const record = { instance, since, pods: uids, moved, ...begun, timeout };
  const annotations = { [DRAIN_ANNOTATION]: JSON.stringify(record) };
  await api.merge(NODES, node, { metadata: { annotations } }).catch(ignore(404));
  return { record, pods };
}

/** The workloads whose pods will have to work elsewhere. */
export async function findMoved(
  { cache, systemNamespace }: Context,
  pods: readonly Pod[],
  since: number,
): Promise<Moved[]> {
  const moving = pods.filter(
    (pod) => isLive(pod) && mustLeave(pod) && isReplaceable(pod) && !isOwn(pod, systemNamespace),
  );
  return (await groupByWorkload(cache, moving)).map(({ workload, pods: its }) => {
    const owners = new Set(its.map(({ owner }) => owner?.uid));
    const siblings = cache
      .of(PODS)
      .list(workload.namespace)
      .filter((pod) => isLive(pod) && owners.has(pod.owner?.uid));
    return { workload, pods: its.length, since, size: siblings.length };
  });
}

/** The volumes that are still attached to a Node, but for those of the pods that stay on it to the end. */
export async function findAttachedVolumes(api: Api, node: Node, staying: readonly Pod[]): Promise<string[]> {
  const attached = (await api.list(VOLUME_ATTACHMENTS, '')).filter((one) => one.node === node.name);
  if (attached.length === 0) return [];
  const claims = staying.flatMap(({ namespace, needs }) => needs.claims.map((name) => ({ namespace, name })));
  const inUse = await pMap(claims, async ({ namespace, name }) => (await api.get(CLAIMS, namespace, name))?.volume);
  return attached.map(({ volume }) => volume).filter((volume) => !inUse.includes(volume));
}
