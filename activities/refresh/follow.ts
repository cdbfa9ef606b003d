import { cachedNodes } from '../../kube/refresh/nodes.js';
import { isWaiting } from '../../model/refresh/group.js';
import {
  hasNodes,
  watchReplacements,
  whyMasterIsUnproven,
  whyQuorumNeedsWaiting,
} from '../../model/refresh/joining.js';
import type { GroupTask, Running } from '../../model/refresh/plan.js';
import { isActive, isCancellable, standingOf } from '../../model/refresh/rules.js';
import type { State } from '../../model/status/status.js';
import { drainGroup } from './drain.js';
import type { RefreshDependencies } from './dependencies.js';

export interface Orders {
  cancelled: boolean;
  /** Yolo, under the name that stored histories have. */
  rushed: boolean;
  pastBudgets?: boolean;
}

export interface Followed {
  state: State;
  running?: Running;
  warnings?: string[];
}

/** One look at our refresh, which checks on the replacements, passes on a cancel and drains the nodes that wait. */
export async function followGroup(
  deps: RefreshDependencies,
  task: GroupTask,
  { id, drains, joining: before }: Running,
  { cancelled, rushed, pastBudgets }: Orders,
): Promise<Followed> {
  const { name, drainHook: hook } = task.group;
  const aws = await deps.aws(task.account);
  const [group] = await aws.groups({ name });
  if (!group) return { state: { reason: 'RefreshFailed', message: `${name} was deleted during its refresh.` } };
  const lookedAt = Date.now();
  const [refresh] = await aws.refreshes(name, id);
  if (!refresh)
    return { state: { reason: 'Refreshing', message: `AWS does not list the refresh ${id} of ${name} yet.` } };
  // The instances may have changed between the look at the group and the end of the refresh.
  const [latest = group] = isActive(refresh) ? [group] : await aws.groups({ name });
  const nodes = cachedNodes(deps.cache);
  const timeout = task.joinTimeout ?? deps.flags.joinTimeout;
  const { joining, awaited } = before ? watchReplacements(latest, nodes, before, timeout, Date.now()) : {};
  const failure = joining?.failure;
  // Cancel takes no id. A group has one active refresh at a time, and this look has just shown that it is ours.
  if ((cancelled || failure !== undefined) && isCancellable(refresh)) await aws.cancel(name, lookedAt);

  // While an instance waits, its pods keep running and AWS takes no other.
  const mayHold = hook !== undefined && !rushed && latest.instances.some(isWaiting);
  const quorum = mayHold ? whyQuorumNeedsWaiting(latest, nodes) : undefined;
  const hold = mayHold && (awaited ?? quorum) !== undefined;
  // After a bad image, the first Node of a group may be one of this refresh's replacements.
  const isOurs = before !== undefined || hasNodes(latest, nodes);
  const orders = { account: task.account, timeout: task.drainTimeout, overrides: true, isOurs, hold, yolo: rushed };
  const drained =
    hook === undefined ? undefined : await drainGroup(deps, { ...orders, hook, pastBudgets }, latest, drains);
  const draining = drained?.pending ?? [];
  const unproven = joining && !isActive(refresh) && !quorum ? whyMasterIsUnproven(latest, nodes) : undefined;
  return {
    state: standingOf(refresh, { cancelled, draining, isHolding: hold, awaited: awaited ?? unproven, failure, quorum }),
    running: { id, drains: drained?.drains ?? {}, joining },
    warnings: drained?.warnings,
  };
}
