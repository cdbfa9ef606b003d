/** The steps of a refresh, on whichever provider its target has. */
import { leave, readEntry, type Entry } from '../../kube/refresh/register.js';
import type { GroupTask, PlannedGroup, RefreshPlan, Running } from '../../model/refresh/plan.js';
import { DEFAULT_MIN_HEALTHY, type RefreshRequest } from '../../model/refresh/request.js';
import { preferencesFor } from '../../model/refresh/rules.js';
import { isOver, phaseOf } from '../../model/status/status.js';
import { autoScalingGroups } from './asg/provider.js';
import { requireNodeRefresh, type RefreshDependencies } from './dependencies.js';
import { describeFailure } from './drain.js';
import { nodegroups } from './nodegroup/provider.js';
import { nodepools } from './nodepool/provider.js';
import type { Attempt, Clearance, Followed, Orders, Provider } from './provider.js';

export function providerOf(kind: PlannedGroup['provider'] | RefreshRequest['target']['kind']): Provider {
  return kind === 'nodepool' ? nodepools : kind === 'nodegroup' ? nodegroups : autoScalingGroups;
}

export async function planRefresh(deps: RefreshDependencies, request: RefreshRequest): Promise<RefreshPlan> {
  const { flags } = deps;
  requireNodeRefresh(flags);
  const { settings, ...found } = await providerOf(request.target.kind).find(deps, request);
  return {
    ...found,
    preferences: { ...preferencesFor(settings, {}), MinHealthyPercentage: settings.minHealthy ?? DEFAULT_MIN_HEALTHY },
    drainTimeout: settings.drainTimeout ?? flags.drainTimeout,
    joinTimeout: settings.joinTimeout,
    pollInterval: flags.awsPollInterval,
  };
}

export async function startGroup(
  deps: RefreshDependencies,
  task: GroupTask,
  clearance: Clearance,
  inDoubt: boolean,
  confirm: () => Promise<void>,
): Promise<Attempt> {
  const attempt = await providerOf(task.group.provider).start(deps, task, clearance, inDoubt, confirm);
  // What cannot be taken back now stays in the register, for the next attempt or for the leader.
  if ('state' in attempt)
    await confirm().then(() => cleanUpOwn(deps, task, { isUnstarted: !inDoubt }).catch(describeFailure));
  return attempt;
}

/** A group is done with only when all that was added for it has been taken back. */
export async function followGroup(
  deps: RefreshDependencies,
  task: GroupTask,
  running: Running,
  orders: Orders,
): Promise<Followed> {
  const seen = await providerOf(task.group.provider).follow(deps, task, running, orders);
  if (!isOver(phaseOf(seen.state.reason)) || (await cleanUpOwn(deps, task, running))) return seen;
  return { ...seen, state: { reason: 'Draining', message: `Draining the last nodes of ${task.group.name}.` } };
}

async function cleanUpOwn(
  deps: RefreshDependencies,
  { group, holder }: GroupTask,
  { id, isUnstarted }: { id?: string; isUnstarted?: boolean },
): Promise<boolean> {
  const entry = holder && (await readEntry(deps, group));
  return !entry || entry.holder.run !== holder.run || cleanUp(deps, { id, ...entry }, isUnstarted);
}

/** False while that has to wait. */
export async function cleanUp(deps: RefreshDependencies, entry: Entry, isUnstarted = false): Promise<boolean> {
  const isDone = await providerOf(entry.group.provider).cleanUp(deps, entry, isUnstarted);
  if (isDone) await leave(deps, entry);
  return isDone;
}
