import { beginDrain, cachedNodes, type DrainTerms } from '../../kube/refresh/nodes.js';
import { NODES } from '../../kube/resources.js';
import { partition } from '../../model/collections.js';
import { formatDuration } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import type { Node } from '../../model/kube/node.js';
import { isLive, type Pod } from '../../model/kube/pod.js';
import { holdsUp, isOwn, RELEASED, type Drains } from '../../model/refresh/drain.js';
import { isWaiting, type Group } from '../../model/refresh/group.js';
import { byInstance, whyMasterGoesLater } from '../../model/refresh/joining.js';
import type { Account } from '../../model/refresh/plan.js';
import { count, describeTime } from '../../model/text.js';
import { deletePods, evictPods } from '../eviction.js';
import type { RefreshDependencies } from './dependencies.js';

export interface DrainOrders extends Omit<DrainTerms, 'since'> {
  account: Account;
  hook: string;
  /** The group is this cluster's. In any other, an instance that is no Node of ours is for someone else to drain. */
  isOurs: boolean;
  /** Begin no further drain, and keep the instances waiting. */
  hold: boolean;
  yolo: boolean;
  pastBudgets?: boolean;
}

export interface Drained {
  drains: Drains;
  /** A sentence on each node that still has pods. */
  pending: string[];
  /** A sentence on each node that was given up at its deadline. */
  warnings: string[];
}

/** A node, after all pods but our own have been asked to leave. */
interface Drain {
  id: string;
  node: Node;
  since: number;
  timeout: number;
  /** What is still in the way, besides our own pods. */
  obstacle?: string;
  own: Pod[];
}

/** One pass over the instances that wait behind the hook. */
export async function drainGroup(
  deps: RefreshDependencies,
  orders: DrainOrders,
  group: Group,
  before: Drains,
): Promise<Drained> {
  const aws = await deps.aws(orders.account);
  const result: Drained = { drains: {}, pending: [], warnings: [] };
  const keep = (id: string): Promise<void> => aws.lifecycle('heartbeat', group.name, orders.hook, id);
  const release = async (id: string): Promise<void> => {
    await aws.lifecycle('complete', group.name, orders.hook, id);
    result.drains[id] = RELEASED;
  };

  const nodes = cachedNodes(deps.cache);
  const drains: Drain[] = [];
  for (const { id } of group.instances.filter(isWaiting)) {
    const [node, since] = [nodes.get(id), before[id]];
    if (since !== undefined) result.drains[id] = since;
    if (since === RELEASED || (!node && since === undefined && !orders.isOurs)) continue;
    const begun = [...Object.keys(before), ...drains.map((drain) => drain.id)];
    const later = since === undefined && node?.ready && !orders.yolo && whyMasterGoesLater(id, group, begun);
    if (!node) await ((await isSurelyNoNode(deps, id)) ? release(id) : keep(id));
    else if (orders.hold && since === undefined) await keep(id);
    else if (later) await keep(id).then(() => result.pending.push(later));
    else drains.push({ id, node, ...(await drainNode(deps, orders, node, since ?? Date.now())) });
  }

  const now = Date.now();
  const [going, staying] = partition(drains, (drain) => !whatIsLeft(drain) || now >= drain.since + drain.timeout);
  for (const drain of staying) {
    await keep(drain.id);
    result.drains[drain.id] = drain.since;
    const deadline = describeTime(drain.since + drain.timeout);
    result.pending.push(`Draining ${drain.node.name} until ${deadline} at the latest: ${whatIsLeft(drain) ?? ''}.`);
  }
  // Nothing is evicted and no heartbeat is sent while our own pods move, so they wait for every node's others.
  const leaving = staying.some(({ obstacle }) => obstacle) ? going : drains;
  await remove(
    deps,
    orders,
    leaving.flatMap(({ own }) => own),
  ).catch(describeFailure);
  for (const drain of going) {
    await release(drain.id);
    const left = whatIsLeft(drain);
    if (left) result.warnings.push(`${drain.node.name} was not empty after ${formatDuration(drain.timeout)}: ${left}.`);
  }
  return result;
}

function whatIsLeft({ obstacle, own }: Drain): string | undefined {
  return obstacle ?? (own.length > 0 ? `${count(own.length, 'pod')} of Rollkeeper's own left` : undefined);
}

/** The cache may not have heard of a Node yet, and a release cannot be taken back. */
async function isSurelyNoNode({ api }: RefreshDependencies, id: string): Promise<boolean> {
  const nodes = await api.list(NODES, '').catch(describeFailure);
  return typeof nodes !== 'string' && !byInstance(nodes).has(id);
}

async function drainNode(
  deps: RefreshDependencies,
  orders: DrainOrders,
  node: Node,
  since: number,
): Promise<Omit<Drain, 'id' | 'node'>> {
  const begun = await beginDrain(deps.api, node, { ...orders, since }).catch(describeFailure);
  if (typeof begun === 'string') return { since, timeout: orders.timeout, obstacle: begun, own: [] };
  const { record, pods } = begun;
  const left = pods.filter((pod) => holdsUp(pod, record, Date.now()));
  const [own, others] = partition(left, (pod) => isOwn(pod, deps.systemNamespace));
  const drain = { since: record.since, timeout: record.timeout, own };
  if (others.length === 0) return drain;
  const refusal = await remove(deps, orders, others).catch(describeFailure);
  return { ...drain, obstacle: `${count(left.length, 'pod')} left${refusal ? `. ${refusal}` : ''}` };
}

/** Returns why a pod may not go, if one may not. */
async function remove(
  { api, meter }: RefreshDependencies,
  { yolo, pastBudgets }: DrainOrders,
  pods: Pod[],
): Promise<string | undefined> {
  const live = pods.filter(isLive);
  if (yolo) {
    await deletePods(api, live);
    meter.evicted('deleted', live.length);
    return undefined;
  }
  const { evicted, refusals } = await evictPods(api, live, { stopAtRefusal: false, pastBudgets });
  meter.evicted('evicted', evicted.length);
  meter.evicted('refused', refusals.length);
  return refusals[0]?.detail.replace(/\.$/, '');
}

/** Trouble with the cluster must not stop the heartbeats, or AWS would terminate the node undrained. */
function describeFailure(error: unknown): string {
  if (error instanceof PlainError) return error.message;
  throw error;
}
