import { cachedNodes } from '../../../kube/refresh/nodes.js';
import { readEntry } from '../../../kube/refresh/register.js';
import { isWaiting, type Group } from '../../../model/refresh/group.js';
import {
  clocksOf,
  findAbsentees,
  isLate,
  isOfThisCluster,
  whyQuorumNeedsWaiting,
  type Joining,
} from '../../../model/refresh/joining.js';
import type { Drains } from '../../../model/refresh/plan.js';
import { isActive } from '../../../model/refresh/rules.js';
import type { RefreshDependencies } from '../dependencies.js';
import { describeFailure } from '../drain.js';
import { drainGroup } from './waiting.js';

/** What one look at a group hands to the next. Losing it only delays: a drain's own state is on its Node. */
export interface Tended {
  /** It has been seen to be this cluster's. The worker's tags do not prove that: they may match another's groups. */
  isOurs: boolean;
  missed: Joining['missed'];
  drains: Drains;
  /** A sentence on each node that still has pods. */
  pending: string[];
  warnings: string[];
}

/** Drains and releases a group's waiting instances, whatever has them terminated: a scale-in, a health check, a person. */
export async function tendGroup(
  deps: RefreshDependencies,
  hook: string,
  group: Group,
  others: readonly Group[],
  before?: Tended,
): Promise<Tended> {
  const { flags } = deps;
  const [nodes, now] = [cachedNodes(deps.cache), Date.now()];
  const isOurs = (before?.isOurs ?? false) || isOfThisCluster(group, others, nodes);
  // No clock is handed on here: an instance that was dead for a week would make its replacement late from the start.
  const old = group.instances.filter(isWaiting).map(({ id }) => id);
  const absentees = findAbsentees(group, nodes, { old, missed: {} }, now).map((one) => ({
    ...one,
    since: before?.missed[one.id] ?? now,
  }));
  const tended = { isOurs, missed: clocksOf(absentees), drains: {}, pending: [], warnings: [] };
  if (!isOurs || !group.instances.some(isWaiting)) return tended;

  const aws = await deps.aws({});
  // Behind another hook, it is someone else's to drain.
  if (!(await aws.terminationHooks(group.name)).includes(hook)) return tended;
  // A refresh is paced by its hook, and that must not be undone from here.
  const isAwaiting = absentees.some((one) => !isLate(one, flags.joinTimeout, now));
  const quorum = whyQuorumNeedsWaiting(group, nodes);
  const isRequested = (await readEntry(deps, group).catch(describeFailure)) !== undefined;
  const hold = quorum !== undefined || isRequested || (isAwaiting && (await aws.refreshes(group.name)).some(isActive));
  const orders = { account: {}, hook, timeout: flags.drainTimeout, overrides: false, isOurs, yolo: false };
  const { drains, pending, warnings, error } = await drainGroup(
    deps,
    { ...orders, mayBegin: hold ? 0 : Infinity },
    group,
    before?.drains ?? {},
  );
  if (error) throw error;
  return { ...tended, drains, pending, warnings: warnings.concat(quorum ?? []) };
}
