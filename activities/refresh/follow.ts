import type { GroupTask, Running } from '../../model/refresh/plan.js';
import { isActive, isCancellable, stateOf } from '../../model/refresh/rules.js';
import type { State } from '../../model/status.js';
import { enumerate } from '../../model/text.js';
import { drainGroup } from './drain.js';
import type { RefreshTools } from './tools.js';

export interface Orders {
  cancelled: boolean;
  rushed: boolean;
}

export interface Sighting {
  state: State;
  running?: Running;
  warnings?: string[];
}

/** One look at our refresh, which passes on a cancel and drains the nodes that wait. */
export async function followGroup(
  tools: RefreshTools,
  task: GroupTask,
  { id, drains }: Running,
  { cancelled, rushed }: Orders,
): Promise<Sighting> {
  const { name } = task.group;
  const aws = await tools.aws(task.account);
  const [group] = await aws.groups({ name });
  if (!group) return { state: { reason: 'RefreshFailed', message: `${name} was deleted during its refresh.` } };
  const [refresh] = await aws.refreshes(name, id);
  if (!refresh)
    return { state: { reason: 'Refreshing', message: `AWS does not list the refresh ${id} of ${name} yet.` } };
  // Cancel takes no id. A group has one active refresh at a time, and this look has just shown that it is ours.
  if (cancelled && isCancellable(refresh)) await aws.cancel(name);

  // An instance may have begun to wait between the look at the group and the end of the refresh.
  const [latest = group] = isActive(refresh) ? [group] : await aws.groups({ name });
  const { pending, warnings, ...drained } = await drainGroup(tools, task, latest, drains, rushed);
  const state: State =
    pending.length > 0 ? { reason: 'Draining', message: enumerate(pending, 3, ' ') } : stateOf(refresh, cancelled);
  return { state, running: { id, ...drained }, warnings };
}
