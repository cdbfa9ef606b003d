/** The drain of one node, a pass at a time. */
import pLimit from 'p-limit';
import { beginDrain, findAttachedVolumes, type DrainTerms } from '../../kube/refresh/nodes.js';
import { groupByWorkload } from '../../kube/restart/owners.js';
import { partition } from '../../model/collections.js';
import { PlainError } from '../../model/errors.js';
import type { Node } from '../../model/kube/node.js';
import { nameOf } from '../../model/kube/object.js';
import { isFinished, isLive, isReplaceable, type Pod } from '../../model/kube/pod.js';
import {
  asksToStay,
  describePleas,
  holdsUp,
  isOwn,
  takeTurns,
  type Allowance,
  type NodePod,
} from '../../model/refresh/drain.js';
import type { Moved } from '../../model/refresh/plan.js';
import { aboveFloor, inEvictionOrder } from '../../model/restart/strategies/batch.js';
import { floorOf } from '../../model/restart/strategies/limits.js';
import { count, enumerate } from '../../model/text.js';
import { workloadKey, type WorkloadRef } from '../../model/workload/workload.js';
import { deletePods, evictPods } from '../eviction.js';
import type { RefreshDependencies } from './dependencies.js';
import { readWorkloadState } from './workloads.js';

export interface DrainOrders extends Omit<DrainTerms, 'since'> {
  /** The node goes at the end of the timeout, whatever is still on it. */
  isDoomed: boolean;
  yolo: boolean;
  pastBudgets?: boolean;
}

type Rights = Pick<DrainOrders, 'yolo' | 'pastBudgets'>;

/** A node, after a pass. */
export interface Drain {
  node: Node;
  since: number;
  timeout: number;
  /** Absent when the cluster did not answer. */
  moved?: Moved[];
  /** What keeps pods there, besides our own. */
  obstacle?: string;
  /** They go last, by `removePods`, since nothing happens while they move. */
  own: Pod[];
  /** Those that are still attached, once no pod is left to go. */
  volumes: string[];
  warnings: string[];
}

/** Two drains that looked at a workload at once would each take all that it can spare. */
const inTurn = pLimit(1);

/** Trouble with the cluster is an obstacle, and no error: it must not stop the heartbeats that keep a node. */
export async function drainNode(
  deps: RefreshDependencies,
  node: Node,
  orders: DrainOrders,
  since: number,
): Promise<Drain> {
  const drain: Drain = { node, since, timeout: orders.timeout, own: [], volumes: [], warnings: [] };
  try {
    const { record, pods } = await beginDrain(deps, node, { ...orders, since });
    const [left, staying] = partition(pods, (pod) => holdsUp(pod, record, Date.now()));
    const [own, others] = partition(left, (pod) => isOwn(pod, deps.systemNamespace));
    Object.assign(drain, { since: record.since, timeout: record.timeout, moved: record.moved, own });
    if (others.length > 0) {
      const allowance = { since: record.since, timeout: orders.isDoomed ? record.timeout : undefined };
      const { causes, warnings } = await evictInTurn(deps, orders, others, allowance, record.moved);
      return { ...drain, warnings, obstacle: [`${count(left.length, 'pod')} left`, ...causes].join('. ') };
    }
    if (own.length > 0 || orders.yolo) return drain;
    const running = staying.filter((pod) => !isFinished(pod));
    return { ...drain, volumes: await findAttachedVolumes(deps.api, node, running) };
  } catch (error) {
    return { ...drain, obstacle: describeFailure(error) };
  }
}

export function whatIsLeft({ obstacle, own, volumes }: Drain): string | undefined {
  if (obstacle !== undefined) return obstacle;
  if (own.length > 0) return `${count(own.length, 'pod')} of Rollkeeper's own left`;
  return volumes.length > 0 ? `${count(volumes.length, 'volume')} still attached (${enumerate(volumes)})` : undefined;
}

async function evictInTurn(
  deps: RefreshDependencies,
  orders: DrainOrders,
  pods: NodePod[],
  allowance: Allowance,
  moved: readonly Moved[],
): Promise<{ causes: string[]; warnings: string[] }> {
  if (orders.yolo) return removePods(deps, orders, pods).then(() => ({ causes: [], warnings: [] }));
  const now = Date.now();
  const { lastCall, due, staying } = takeTurns(pods, allowance, now);
  const [managed, loose] = partition(due, isReplaceable);
  const { removed, refusal } = await removePods(deps, orders, [...lastCall, ...loose]);
  const pleas = staying.length > 0 ? `Waiting for ${describePleas(staying)}` : undefined;
  const causes = [pleas, refusal, ...(await evictAboveFloors(deps, orders, managed, moved))];
  const cutShort = lastCall.filter((pod) => asksToStay(pod, now) && removed.includes(pod));
  return {
    causes: causes.filter((cause) => cause !== undefined).slice(0, 3),
    warnings: cutShort.length > 0 ? [`The drain's time ran out, so it evicted ${describePleas(cutShort)}.`] : [],
  };
}

/** Evicts as many of these pods as restarts of their workloads could. Returns why the others may not go. */
export async function evictAboveFloors(
  deps: RefreshDependencies,
  orders: Rights,
  pods: Pod[],
  moved: readonly Moved[],
): Promise<string[]> {
  const causes = [];
  for (const { workload: ref, pods: its } of await groupByWorkload(deps.cache, pods)) {
    const { size } = moved.find(({ workload }) => workloadKey(workload) === workloadKey(ref)) ?? {};
    causes.push(await inTurn(() => evictAboveFloor(deps, orders, { ref, size }, its)));
  }
  return causes.filter((cause) => cause !== undefined);
}

async function evictAboveFloor(
  deps: RefreshDependencies,
  orders: Rights,
  { ref, size }: { ref: WorkloadRef; size?: number },
  pods: Pod[],
): Promise<string | undefined> {
  const state = await readWorkloadState(deps, deps.live, ref, size);
  if (!state) return (await removePods(deps, orders, pods)).refusal;
  const [counted, uncounted] = partition(pods, (pod) => state.pods.some(({ uid }) => uid === pod.uid));
  const waiting = state.live.filter((pod) => counted.some(({ uid }) => uid === pod.uid));
  const spare = aboveFloor(state, inEvictionOrder(waiting));
  const { refusal } = await removePods(deps, orders, [...spare, ...uncounted]);
  if (refusal !== undefined || spare.length === waiting.length) return refusal;
  return `${nameOf(ref)} in ${ref.namespace} must keep ${floorOf(state)} of ${state.checkpoint.desired} pods healthy`;
}

/** `refusal` says why a pod may not go, if one may not. */
export async function removePods(
  { api, meter }: RefreshDependencies,
  { yolo, pastBudgets }: Rights,
  pods: readonly Pod[],
): Promise<{ removed: Pod[]; refusal?: string }> {
  const live = pods.filter(isLive);
  if (yolo) {
    await deletePods(api, live);
    meter.evicted('deleted', live.length);
    return { removed: live };
  }
  const { evicted, refusals } = await evictPods(api, live, { stopAtRefusal: false, pastBudgets });
  meter.evicted('evicted', evicted.length);
  meter.evicted('refused', refusals.length);
  return { removed: evicted, refusal: refusals[0]?.detail.replace(/\.$/, '') };
}

export function describeFailure(error: unknown): string {
  if (error instanceof PlainError) return error.message;
  throw error;
}
