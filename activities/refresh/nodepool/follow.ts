import { NODE_CLAIMS, nodesIn, readClaims } from '../../../kube/refresh/karpenter.js';
import { reopenNode } from '../../../kube/refresh/nodes.js';
import { formatDuration } from '../../../model/duration.js';
import type { Node } from '../../../model/kube/node.js';
import { fullNames } from '../../../model/refresh/drain.js';
import { sceneOf, type NodeClaim } from '../../../model/refresh/nodepool.js';
import type { GroupTask, NodeTrial, Running } from '../../../model/refresh/plan.js';
import { isOpen, movedWorkloads, openTrial, stopping, withDrains } from '../../../model/refresh/trial.js';
import type { State } from '../../../model/status/status.js';
import type { RefreshDependencies } from '../dependencies.js';
import { drainNode, evictAboveFloors, removePods, whatIsLeft, type Drain } from '../drain.js';
import type { Followed, Orders } from '../provider.js';
import { judge, quarantine } from '../trial.js';

/** One look at a drifted NodeClaim. Its node is drained, and stays until the pods that left it have passed. */
export async function followClaim(
  deps: RefreshDependencies,
  task: GroupTask,
  running: Running,
  { cancelled, rushed, pastBudgets }: Orders,
): Promise<Followed> {
  const { name, partOf = '' } = task.group;
  const [claims, nodeOf] = [await readClaims(deps.api, partOf), nodesIn(deps.cache)];
  const claim = claims.find((one) => one.name === name);
  const node = claim && nodeOf(claim);

  const before = running.trial ?? openTrial([], []);
  if (before.failure !== undefined)
    return { state: await goBack(deps, before, claim?.deleting ? undefined : node, cancelled ? 0 : task.drainTimeout) };
  if (cancelled) return { state: { reason: 'CancelRequested', message: describeCancel(name, claim) } };

  const scene = sceneOf(claims, nodeOf, running.startedAt ?? 0, task.joinTimeout ?? deps.flags.joinTimeout);
  const { trial, awaited } = rushed ? { trial: before } : await judge(deps, before, scene);
  const seen = (state: State, next: NodeTrial = trial): Followed => ({ state, running: { ...running, trial: next } });
  if (trial.failure !== undefined) return seen(stopping(trial.failure));

  if (!claim || claim.deleting) {
    const state: State = claim
      ? { reason: 'Draining', message: `Waiting for Karpenter to remove ${name}.` }
      : (awaited ?? { reason: 'Refreshed', message: `Replaced ${name}.` });
    return seen(state, withDrains(trial, {}, true, Date.now()));
  }
  if (!claim.drifted || node?.doNotDisrupt)
    return seen({ reason: 'Refreshed', message: `${name} is no longer to be replaced, and stays.` });
  if (awaited && !isOpen(trial)) return seen(awaited);

  if (node) {
    const orders = { timeout: task.drainTimeout, overrides: true, isDoomed: false, yolo: rushed, pastBudgets };
    const drain = await drainNode(deps, node, orders, Date.now());
    const next = withDrains(trial, drain.moved ? { [node.name]: drain.moved } : {}, !drain.obstacle, Date.now());
    if (drain.obstacle !== undefined) return seen(stateOfDrain(node, drain), next);
    if (isOpen(next) && !rushed) return seen(awaited ?? judging(node), next);
    await removePods(deps, orders, drain.own);
    if (whatIsLeft(drain) !== undefined) return seen(stateOfDrain(node, drain), next);
  }
  await deps.api.delete(NODE_CLAIMS, claim, { preconditions: { uid: claim.uid } });
  return seen({ reason: 'Draining', message: `Waiting for Karpenter to remove ${name}.` });
}

/** After a failure, the old node takes pods again, and those that left it move back to it within this time. */
async function goBack(
  deps: RefreshDependencies,
  trial: NodeTrial,
  old: Node | undefined,
  time: number,
): Promise<State> {
  const message = `${trial.failure ?? ''}${old ? ` The old node ${old.name} stays.` : ''}`;
  if (old) await reopenNode(deps.api, old.name);
  const arrived = await quarantine(deps, trial);
  if (!old || arrived.length === 0 || Date.now() >= (trial.blamed?.at ?? 0) + time)
    return { reason: 'NotReady', message };
  await evictAboveFloors(deps, { yolo: false }, arrived, movedWorkloads(trial));
  return { reason: 'Draining', message: `${message} Moving ${fullNames(arrived)} back.` };
}

function judging({ name }: Node): State {
  return { reason: 'AwaitingReplacements', message: `${name} is drained, and stays until its pods work elsewhere.` };
}

/** Nothing makes this node go, so a drain that takes too long goes on, and is told of. */
function stateOfDrain({ name }: Node, drain: Drain): State {
  const left = whatIsLeft(drain) ?? '';
  if (Date.now() < drain.since + drain.timeout) return { reason: 'Draining', message: `Draining ${name}: ${left}.` };
  const message = `${name} is not empty after ${formatDuration(drain.timeout)}, and stays until it is: ${left}.`;
  return { reason: 'EvictionDenied', message };
}

function describeCancel(name: string, claim: NodeClaim | undefined): string {
  return claim && !claim.deleting ? `Cancelled. ${name} stays, and takes pods again.` : `Cancelled after ${name}.`;
}
