import { clusterOfMaster } from '../../model/refresh/group.js';
import type { GroupTask } from '../../model/refresh/plan.js';
import { claim, newerThan, whyNotYet, type Refresh } from '../../model/refresh/rules.js';
import type { State } from '../../model/status.js';
import { AwsError } from './aws-error.js';
import { troubleOf, type RefreshTools } from './tools.js';

/** The group may be refreshed. `newest` is the id of its latest refresh, if it has had one. */
export interface Clearance {
  newest?: string;
}

/** A refresh that is ours, a reason why none was started, or no way to tell yet. */
export type Attempt = { id: string } | { state: State } | { inDoubt: true };

export async function clearGroup(tools: RefreshTools, task: GroupTask): Promise<Clearance | { state: State }> {
  const { own, state } = await look(tools, task);
  return state ? { state } : { newest: own[0]?.id };
}

/** Looks again, and sends Start at most once. `inDoubt` says that an earlier Start may have got through. */
export async function startGroup(
  tools: RefreshTools,
  task: GroupTask,
  { newest }: Clearance,
  inDoubt: boolean,
): Promise<Attempt> {
  let sent = false;
  try {
    const { own, state } = await look(tools, task);
    const ours = inDoubt ? claim(newerThan(own, newest), task.preferences) : undefined;
    if (ours) return { id: ours.id };
    if (state) return { state };
    const aws = await tools.aws(task.account);
    sent = true;
    return { id: await aws.start(task.group.name, task.preferences) };
  } catch (error) {
    const trouble = troubleOf(error);
    const mayHaveStarted = sent && error instanceof AwsError && !error.wasRefused;
    return mayHaveStarted || (inDoubt && trouble.state.reason !== 'Rejected') ? { inDoubt: true } : trouble;
  }
}

async function look(tools: RefreshTools, { account, group }: GroupTask): Promise<{ own: Refresh[]; state?: State }> {
  const aws = await tools.aws(account);
  const cluster = group.masterOf ? await aws.groups({ tags: group.masterOf }) : [];
  const masters = cluster.filter((other) => other.name !== group.name && clusterOfMaster(other));
  const siblings = (await Promise.all(masters.map(({ name }) => aws.refreshes(name)))).flat();
  const own = await aws.refreshes(group.name);
  return { own, state: whyNotYet(own, siblings, tools.flags.refreshCooldown, Date.now()) };
}
