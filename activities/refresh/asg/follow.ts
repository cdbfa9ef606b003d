import { cachedNodes } from '../../../kube/refresh/nodes.js';
import { clusterOfMaster, isWaiting, type Group } from '../../../model/refresh/group.js';
import {
  hasNodes,
  nodesOf,
  watchReplacements,
  whyMasterIsUnproven,
  whyQuorumNeedsWaiting,
  type Joining,
  type Nodes,
} from '../../../model/refresh/joining.js';
import type { GroupTask, NodeTrial, Running } from '../../../model/refresh/plan.js';
import { isActive, isCancellable, standingOf } from '../../../model/refresh/rules.js';
import { isOpen, stopping, withDrains, type Scene } from '../../../model/refresh/trial.js';
import type { State } from '../../../model/status/status.js';
import type { RefreshDependencies } from '../dependencies.js';
import { describeFailure } from '../drain.js';
import { failedToFollow } from '../errors.js';
import type { Followed, Orders } from '../provider.js';
import { judge, quarantine, type Judged } from '../trial.js';
import { drainGroup } from './waiting.js';

/** One look at our refresh, which judges the replacements, passes on a cancel and drains the nodes that wait. */
export async function followGroup(
  deps: RefreshDependencies,
  task: GroupTask,
  running: Running,
  { cancelled, rushed, pastBudgets }: Orders,
): Promise<Followed> {
  const { id, drains } = running;
  const { name, drainHook: hook } = task.group;
  const aws = await deps.aws(task.account);
  const [seen] = await aws.groups({ name });
  if (!seen) return { state: { reason: 'RefreshFailed', message: `${name} was deleted during its refresh.` } };
  const lookedAt = Date.now();
  const [refresh] = await aws.refreshes(name, id);
  if (!refresh)
    return { state: { reason: 'Refreshing', message: `AWS does not list the refresh ${id} of ${name} yet.` } };
  // The instances may have changed between the look at the group and the end of the refresh.
  const [group = seen] = isActive(refresh) ? [seen] : await aws.groups({ name });
  const nodes = cachedNodes(deps.cache);
  const timeout = task.joinTimeout ?? deps.flags.joinTimeout;
  const { joining, awaited: absent } = running.joining
    ? watchReplacements(group, nodes, running.joining, timeout, Date.now())
    : {};
  // Cancel takes no id. A group has one active refresh at a time, and this look has just shown that it is ours.
  const failure = running.trial?.failure ?? joining?.failure;
  if ((cancelled || failure !== undefined) && isCancellable(refresh)) await aws.cancel(name, lookedAt);

  const isJudged = failure === undefined && !cancelled && !rushed;
  const { trial, awaited: unproven }: Partial<Judged> =
    running.trial && joining && isJudged
      ? await judgeReplacements(deps, running.trial, sceneOf(group, nodes, joining), absent)
      : { trial: running.trial };
  if (isJudged && trial?.failure !== undefined)
    return { state: stopping(trial.failure), running: { ...running, trial } };
  if (trial?.failure !== undefined) await quarantine(deps, trial).catch(describeFailure);
  const spared = failure === undefined ? undefined : (running.spared ?? toSpare(group, nodes, running, trial));

  // While an instance waits, its pods keep running and AWS takes no other.
  const mayHold = hook !== undefined && !rushed && group.instances.some(isWaiting);
  const quorum = mayHold ? whyQuorumNeedsWaiting(group, nodes) : undefined;
  const open = isJudged ? trial : undefined;
  const isHeld = mayHold && ((absent ?? quorum ?? unproven) !== undefined || (open && isOpen(open)));
  const orders = {
    ...{ account: task.account, timeout: task.drainTimeout, overrides: true, yolo: rushed, pastBudgets },
    // After a bad image, the first Node of a group may be one of this refresh's replacements.
    isOurs: joining !== undefined || hasNodes(group, nodes),
    mayBegin: isHeld ? 0 : open && !open.isProven ? 1 : Infinity,
    spared: cancelled || rushed ? [] : spared,
    // A new master may need the volume or the address of the old one.
    awaitsTrial: ({ name }: { name: string }) => open?.passed.includes(name) === false && !clusterOfMaster(group),
  };
  const drained = hook === undefined ? undefined : await drainGroup(deps, { ...orders, hook }, group, drains);
  const next = open && drained ? withDrains(open, drained.moved, drained.haveLeft, Date.now()) : trial;

  const successor = joining && !isActive(refresh) && !quorum ? whyMasterIsUnproven(group, nodes) : undefined;
  const state = standingOf(refresh, {
    cancelled,
    draining: drained?.pending ?? [],
    isHolding: drained?.isHolding ?? false,
    awaited: absent ?? successor,
    unproven: unproven ?? (open && next && isOpen(next) ? JUDGING : undefined),
    failure,
    quorum,
    spared: group.instances.flatMap((one) => (isWaiting(one) && orders.spared?.includes(one.id) ? one.id : [])),
  });
  const after = { id, drains: drained?.drains ?? {}, joining, trial: next, spared };
  return { state, ...(drained?.error && failedToFollow(drained.error)), running: after, warnings: drained?.warnings };
}

const JUDGING: State = { reason: 'AwaitingReplacements', message: 'Waiting for the pods that moved.' };

function sceneOf({ instances }: Group, nodes: Nodes, { old }: Joining): Scene {
  const replacements = instances.filter((one) => !old.includes(one.id) && !isWaiting(one));
  return {
    nodes: nodesOf(replacements, nodes).map((node) => ({ ...node, isReplacement: true })),
    doomed: nodesOf(instances.filter(isWaiting), nodes).map(({ name }) => name),
  };
}

/** No trial passes while a replacement has yet to join. */
async function judgeReplacements(
  deps: RefreshDependencies,
  trial: NodeTrial,
  scene: Scene,
  absent: string | undefined,
): Promise<Judged> {
  const before = absent === undefined ? trial : { ...trial, drainedAt: undefined };
  const judged = await judge(deps, before, { ...scene, absentees: absent }).catch(describeFailure);
  return typeof judged === 'string'
    ? { trial, awaited: { reason: 'ApiUnavailable', message: `Trying again: ${judged}.` } }
    : judged;
}

/** AWS takes a batch at a time, and puts none back. So all but one of those that wait are kept for as long as it allows. */
function toSpare(group: Group, nodes: Nodes, { drains }: Running, trial: NodeTrial | undefined): string[] {
  const untouched = group.instances.filter((one) => isWaiting(one) && !(one.id in drains) && nodes.get(one.id)?.ready);
  const hasLostOne = trial?.failure !== undefined ? isOpen(trial) : group.instances.some(({ id }) => id in drains);
  return trial ? untouched.slice(hasLostOne ? 0 : 1).map(({ id }) => id) : [];
}
