import { cachedNodes } from '../../kube/refresh/nodes.js';
import { clusterOfMaster, type Group } from '../../model/refresh/group.js';
import { hasNodes, whyMasterMustStay, type Joining } from '../../model/refresh/joining.js';
import type { GroupTask, Running } from '../../model/refresh/plan.js';
import { claim, newerThan, whyNotYet, type Refresh } from '../../model/refresh/rules.js';
import type { State } from '../../model/status/status.js';
import { AwsError } from './aws-error.js';
import type { RefreshDependencies } from './dependencies.js';
import { failedToStart } from './errors.js';

/** The group may be refreshed. `newest` is the id of its latest refresh, if it has had one. */
export interface Clearance {
  newest?: string;
  joining?: Joining;
}

/** A refresh that is ours, a reason why none was started, or no way to tell yet. */
export type Attempt = Pick<Running, 'id' | 'joining'> | { state: State } | { inDoubt: true };

export async function clearGroup(deps: RefreshDependencies, task: GroupTask): Promise<Clearance | { state: State }> {
  const { own, state, joining } = await checkGroup(deps, task);
  return state ? { state } : { newest: own[0]?.id, joining };
}

/**
 * Looks again, and sends Start at most once. `inDoubt` says that an earlier Start may have got through.
 * `confirm` fails if this attempt no longer has the right to send one.
 */
export async function startGroup(
  deps: RefreshDependencies,
  task: GroupTask,
  { newest, joining }: Clearance,
  inDoubt: boolean,
  confirm: () => Promise<void>,
): Promise<Attempt> {
  let sent = false;
  try {
    const { own, lookedAt, state } = await checkGroup(deps, task);
    const newer = newerThan(own, newest);
    const ours = inDoubt ? claim(newer, task.preferences) : undefined;
    if (ours) return { id: ours.id, joining };
    if (state) return { state };
    if (newer.length > 0)
      return { state: { reason: 'Starting', message: `${task.group.name} has just been refreshed. Looking again.` } };
    const aws = await deps.aws(task.account);
    await confirm();
    sent = true;
    return { id: await aws.start(task.group.name, task.preferences, lookedAt), joining };
  } catch (error) {
    const failure = failedToStart(error);
    const mayHaveStarted = sent && error instanceof AwsError && !error.wasRefused;
    return mayHaveStarted || (inDoubt && failure.state.reason !== 'Rejected') ? { inDoubt: true } : failure;
  }
}

async function checkGroup(
  deps: RefreshDependencies,
  { account, group: { name, masterOf } }: GroupTask,
): Promise<{ own: Refresh[]; lookedAt: number; state?: State; joining?: Joining }> {
  const aws = await deps.aws(account);
  const findPeers = async (): Promise<Group[]> =>
    masterOf ? (await aws.groups({ tags: masterOf })).filter(clusterOfMaster) : aws.groups({ name });
  const fellows = masterOf ? (await findPeers()).filter((other) => other.name !== name) : [];
  const siblings = (await Promise.all(fellows.map((fellow) => aws.refreshes(fellow.name)))).flat();
  const lookedAt = Date.now();
  const own = await aws.refreshes(name);
  const state = whyNotYet(own, siblings, deps.flags.refreshCooldown, Date.now());
  if (state) return { own, lookedAt, state };

  // After the refreshes, since one that has only just ended has changed the instances.
  const peers = await findPeers();
  const nodes = cachedNodes(deps.cache);
  const group = peers.find((peer) => peer.name === name);
  if (!group || !peers.some((peer) => hasNodes(peer, nodes))) return { own, lookedAt };
  return {
    own,
    lookedAt,
    state: whyMasterMustStay(
      group,
      peers.filter((peer) => peer !== group),
      nodes,
    ),
    joining: { old: group.instances.map(({ id }) => id), missed: {} },
  };
}
