/** The instances that wait behind a termination lifecycle hook: they are kept, drained and let go. */
import { cachedNodes } from '../../../kube/refresh/nodes.js';
import { NODES } from '../../../kube/resources.js';
import { partition } from '../../../model/collections.js';
import { formatDuration } from '../../../model/duration.js';
import type { Node } from '../../../model/kube/node.js';
import { isWaiting, type Group } from '../../../model/refresh/group.js';
import { byInstance, whyMasterGoesLater } from '../../../model/refresh/joining.js';
import { RELEASED, type Account, type Drains, type NodeTrial } from '../../../model/refresh/plan.js';
import { describeTime } from '../../../model/text.js';
import type { AwsError } from '../aws-error.js';
import type { RefreshDependencies } from '../dependencies.js';
import { describeFailure, drainNode, removePods, whatIsLeft, type Drain, type DrainOrders } from '../drain.js';

export interface HookOrders extends Omit<DrainOrders, 'isDoomed'> {
  account: Account;
  hook: string;
  /** The group is this cluster's. In any other, an instance that is no Node of ours is for someone else to drain. */
  isOurs: boolean;
  /** How many more drains may begin. The other instances are kept waiting. */
  mayBegin: number;
  /** Those that are kept in any case. */
  spared?: readonly string[];
  /** Whether a node stays, although it is drained, until its pods have passed. */
  awaitsTrial?(node: Node): boolean;
}

export interface Drained {
  drains: Drains;
  /** A sentence on each node that still has pods. */
  pending: string[];
  warnings: string[];
  /** Whether an instance is kept for the sake of a wait that is not its drain's. */
  isHolding: boolean;
  /** By node, the pods that had to leave it, and whether all of them have. */
  moved: NodeTrial['moved'];
  haveLeft: boolean;
  /** What AWS first failed with. The pass went on, since pods that have moved must be judged all the same. */
  error?: AwsError;
}

/** One pass over the instances that wait. */
export async function drainGroup(
  deps: RefreshDependencies,
  terms: HookOrders,
  group: Group,
  before: Drains,
): Promise<Drained> {
  const orders = { ...terms, isDoomed: true };
  const aws = await deps.aws(orders.account);
  const result: Drained = { drains: {}, pending: [], warnings: [], isHolding: false, moved: {}, haveLeft: true };
  const noteError = (error: AwsError): void => void (result.error ??= error);
  const keep = (id: string): Promise<void> => aws.lifecycle('heartbeat', group.name, orders.hook, id).catch(noteError);
  const release = (id: string): Promise<void> =>
    aws.lifecycle('complete', group.name, orders.hook, id).then(() => void (result.drains[id] = RELEASED), noteError);

  const nodes = cachedNodes(deps.cache);
  const drains: (Drain & { id: string })[] = [];
  for (const { id } of group.instances.filter(isWaiting)) {
    const [node, since] = [nodes.get(id), before[id]];
    if (since !== undefined) result.drains[id] = since;
    if (since === RELEASED || (!node && since === undefined && !orders.isOurs)) continue;
    const fresh = drains.map((drain) => drain.id).filter((other) => !(other in before));
    const begun = [...Object.keys(before), ...fresh];
    const later = since === undefined && node?.ready && !orders.yolo && whyMasterGoesLater(id, group, begun);
    const isHeld = since === undefined && (fresh.length >= orders.mayBegin || orders.spared?.includes(id));
    if (!node) await ((await isSurelyNoNode(deps, id)) ? release(id) : keep(id));
    else if (isHeld) await keep(id).then(() => (result.isHolding = true));
    else if (later) await keep(id).then(() => result.pending.push(later));
    else drains.push({ id, ...(await drainNode(deps, node, orders, since ?? Date.now())) });
  }

  const now = Date.now();
  const isOnTrial = ({ node }: Drain): boolean => orders.awaitsTrial?.(node) ?? false;
  const isDone = (drain: Drain): boolean => !whatIsLeft(drain) && !isOnTrial(drain);
  const [going, staying] = partition(drains, (drain) => isDone(drain) || now >= drain.since + drain.timeout);
  for (const { node, moved, warnings } of drains) {
    if (moved) result.moved[node.name] = moved;
    result.warnings.push(...warnings);
  }
  result.haveLeft = !staying.some(({ obstacle }) => obstacle);
  for (const drain of staying) {
    await keep(drain.id);
    result.drains[drain.id] = drain.since;
    const deadline = describeTime(drain.since + drain.timeout);
    if (isOnTrial(drain) && !drain.obstacle) result.isHolding = true;
    else
      result.pending.push(`Draining ${drain.node.name} until ${deadline} at the latest: ${whatIsLeft(drain) ?? ''}.`);
  }
  // Nothing is evicted, judged or kept while our own pods move, so they wait for all else.
  const leaving = result.haveLeft && !staying.some(isOnTrial) ? drains : going;
  const own = leaving.flatMap((drain) => drain.own);
  await removePods(deps, orders, own).catch(describeFailure);
  for (const drain of going) {
    result.drains[drain.id] = drain.since;
    await release(drain.id);
    const left = whatIsLeft(drain);
    if (left) result.warnings.push(`${drain.node.name} was not empty after ${formatDuration(drain.timeout)}: ${left}.`);
  }
  return result;
}

/** The cache may not have heard of a Node yet, and a release cannot be taken back. */
async function isSurelyNoNode({ api }: RefreshDependencies, id: string): Promise<boolean> {
  const nodes = await api.list(NODES, '').catch(describeFailure);
  return typeof nodes !== 'string' && !byInstance(nodes).has(id);
}
