import { ignore } from '../../kube/errors.js';
import { NODES, PODS } from '../../kube/resources.js';
import { formatDuration } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import type { Node } from '../../model/node.js';
import { isFinished, isLive, isMirror, type Pod } from '../../model/pod.js';
import { instanceOf, type Group } from '../../model/refresh/group.js';
import type { GroupTask, Running } from '../../model/refresh/plan.js';
import { count, describeTime } from '../../model/text.js';
import { deletePods, evictPods } from '../eviction.js';
import type { RefreshTools } from './tools.js';

export interface Drained {
  drains: Running['drains'];
  /** A sentence on each node that still has pods. */
  pending: string[];
  /** A sentence on each node that was given up at its deadline. */
  warnings: string[];
}

/** One pass over the instances that wait behind the hook. Those that are no Node of ours are left to others. */
export async function drainGroup(
  tools: RefreshTools,
  { account, drainTimeout, group: { drainHook } }: GroupTask,
  group: Group,
  before: Running['drains'],
  rushed: boolean,
): Promise<Drained> {
  const result: Drained = { drains: {}, pending: [], warnings: [] };
  if (drainHook === undefined) return result;
  const aws = await tools.aws(account);
  const nodes = new Map(
    tools.cache
      .of(NODES)
      .list()
      .map((node) => [instanceOf(node), node]),
  );
  for (const { id } of group.instances.filter(({ state }) => state === 'Terminating:Wait')) {
    const node = nodes.get(id);
    if (!node && before[id] === undefined) continue;
    const since = (result.drains[id] = before[id] ?? Date.now());
    if (since === 0) continue;

    const obstacle = node && (await drainNode(tools, node, rushed).catch(describeFailure));
    const deadline = since + drainTimeout;
    if (node && obstacle && Date.now() < deadline) {
      await aws.lifecycle('heartbeat', group.name, drainHook, id);
      result.pending.push(`Draining ${node.name} until ${describeTime(deadline)} at the latest: ${obstacle}.`);
      continue;
    }
    await aws.lifecycle('complete', group.name, drainHook, id);
    result.drains[id] = 0;
    if (node && obstacle)
      result.warnings.push(`${node.name} was not empty after ${formatDuration(drainTimeout)}: ${obstacle}.`);
  }
  return result;
}

/** Says what is still in the way, if anything is. */
async function drainNode({ api, meter }: RefreshTools, node: Node, rushed: boolean): Promise<string | undefined> {
  if (!node.cordoned) await api.merge(NODES, node, { spec: { unschedulable: true } }).catch(ignore(404));
  const { items } = await api.snapshot(PODS, '', { fieldSelector: `spec.nodeName=${node.name}` });
  const pods = items.filter(mustLeave);
  if (pods.length === 0) return undefined;
  const live = pods.filter(isLive);
  const left = `${count(pods.length, 'pod')} left`;
  if (rushed) {
    await deletePods(api, live);
    meter.evicted('deleted', live.length);
    return left;
  }
  const { evicted, refusals } = await evictPods(api, live, { stopAtRefusal: false });
  meter.evicted('evicted', evicted.length);
  meter.evicted('refused', refusals.length);
  return refusals[0] ? `${left}. ${refusals[0].detail.replace(/\.$/, '')}` : left;
}

function mustLeave(pod: Pod): boolean {
  return pod.owner?.kind !== 'DaemonSet' && !isMirror(pod) && !isFinished(pod);
}

/** Trouble with the cluster must not stop the heartbeats, or AWS would terminate the node undrained. */
function describeFailure(error: unknown): string {
  if (error instanceof PlainError) return error.message;
  throw error;
}
