import { liveNodes } from '../../../kube/refresh/nodes.js';
import { enter, whyEngaged } from '../../../kube/refresh/register.js';
import { PODS } from '../../../kube/resources.js';
import { clusterOfMaster, OWN_HOOK, type Group } from '../../../model/refresh/group.js';
import { hasNodes, nodesOf, whyMasterMustStay } from '../../../model/refresh/joining.js';
import type { GroupTask } from '../../../model/refresh/plan.js';
import { claim, newerThan, whyNotYet, type Refresh } from '../../../model/refresh/rules.js';
import { openTrial, withStranded } from '../../../model/refresh/trial.js';
import type { State } from '../../../model/status/status.js';
import type { RefreshDependencies } from '../dependencies.js';
import { attemptAfter } from '../errors.js';
import type { Attempt, Clearance } from '../provider.js';
import { addHook } from './hook.js';

export async function clearGroup(deps: RefreshDependencies, task: GroupTask): Promise<Clearance | { state: State }> {
  const { own, state, joining, trial } = await checkGroup(deps, task);
  return state ? { state } : { newest: own[0]?.id, joining, trial };
}

/** Adds the hook, looks again, and sends Start at most once. */
export async function startGroup(
  deps: RefreshDependencies,
  task: GroupTask,
  { newest, joining, trial }: Clearance,
  inDoubt: boolean,
  confirm: () => Promise<void>,
): Promise<Attempt> {
  const { name, drainHook } = task.group;
  const isDrained = drainHook === OWN_HOOK || trial !== undefined;
  let id: string | undefined;
  let sent = false;
  try {
    const aws = await deps.aws(task.account);
    if (isDrained) await confirm().then(() => enter(deps, task));
    if (drainHook === OWN_HOOK) await addHook(aws, name);
    const { own, lookedAt, state } = await checkGroup(deps, task);
    const newer = newerThan(own, newest);
    const ours = inDoubt ? claim(newer, task.preferences) : undefined;
    if (!ours && state) return { state };
    if (!ours && newer.length > 0)
      return { state: { reason: 'Starting', message: `${name} has just been refreshed. Looking again.` } };
    if (!ours) await confirm();
    sent = true;
    id = ours?.id ?? (await aws.start(name, task.preferences, lookedAt));
    if (isDrained) await enter(deps, task, id);
    return { id, joining, trial };
  } catch (error) {
    // It runs, and must be followed, even if the register does not know its id.
    return id === undefined ? attemptAfter(error, { sent, inDoubt }) : { id, joining, trial };
  }
}

async function checkGroup(
  deps: RefreshDependencies,
  task: GroupTask,
): Promise<{ own: Refresh[]; lookedAt: number; state?: State } & Pick<Clearance, 'joining' | 'trial'>> {
  const { name, masterOf, drainHook } = task.group;
  const aws = await deps.aws(task.account);
  const engaged = await whyEngaged(deps, task);
  const findPeers = async (): Promise<Group[]> =>
    masterOf ? (await aws.groups({ tags: masterOf })).filter(clusterOfMaster) : aws.groups({ name });
  const fellows = masterOf ? (await findPeers()).filter((other) => other.name !== name) : [];
  const siblings = (await Promise.all(fellows.map((fellow) => aws.refreshes(fellow.name)))).flat();
  const lookedAt = Date.now();
  const own = await aws.refreshes(name);
  const state = whyNotYet(own, siblings, deps.flags.refreshCooldown, Date.now()) ?? engaged;
  if (state) return { own, lookedAt, state };

  // After the refreshes, since one that has only just ended has changed the instances.
  const peers = await findPeers();
  const nodes = await liveNodes(deps.live);
  const pods = deps.cache.of(PODS).list();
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
    trial: drainHook === undefined ? undefined : withStranded(openTrial(pods, nodesOf(group.instances, nodes)), pods),
  };
}
