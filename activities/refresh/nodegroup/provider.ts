/** EKS replaces and drains a managed group's nodes itself, and cannot be stopped. So they are judged when it is done. */
import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { findMoved, liveNodes, readPodsOn } from '../../../kube/refresh/nodes.js';
import { enter, whyEngaged } from '../../../kube/refresh/register.js';
import { PODS } from '../../../kube/resources.js';
import type { Node } from '../../../model/kube/node.js';
import { isReplaceable } from '../../../model/kube/pod.js';
import { isExpectedToWork, mustLeave } from '../../../model/refresh/drain.js';
import { nodesOf } from '../../../model/refresh/joining.js';
import {
  parseNodegroups,
  standingOfUpdate,
  updateFor,
  whyNotUpdatable,
  type Nodegroup,
} from '../../../model/refresh/nodegroup.js';
import type { Account, GroupTask, PlannedGroup } from '../../../model/refresh/plan.js';
import { openTrial, stopping, withDrains, withStranded } from '../../../model/refresh/trial.js';
import { AwsError } from '../aws-error.js';
import type { RefreshDependencies } from '../dependencies.js';
import { attemptAfter } from '../errors.js';
import type { Provider } from '../provider.js';
import { warningsAboutNodes } from '../risks.js';
import { judge, quarantine } from '../trial.js';

export const nodegroups: Provider = {
  async find(deps, { target, region, settings }) {
    const { cluster, names } = parseNodegroups(target.name);
    const account = { region };
    const planned = await pMap(
      names,
      async (name) => {
        const found = await (await deps.eks(account)).nodegroup(cluster, name);
        const { instances, nodes } = await readNodes(deps, account, found);
        const busyWith = whyNotUpdatable(found) && found.status;
        const update = updateFor(found, settings);
        const group: PlannedGroup = { provider: 'nodegroup', partOf: cluster, name, instances, update, busyWith };
        const isForeign = instances > 0 && nodes.length === 0;
        const warnings = isForeign
          ? [`${name} has no Node of this cluster, so its pods will not be judged.`]
          : await warningsAboutNodes(deps, name, nodes, false);
        return { group, warnings };
      },
      { concurrency: 2 },
    );
    const warnings = planned.flatMap((one) => one.warnings);
    return { account, settings, groups: planned.map(({ group }) => group), warnings };
  },

  async clear(deps, task) {
    const found = await describe(deps, task);
    const state = whyNotUpdatable(found) ?? (await whyEngaged(deps, task));
    if (state) return { state };
    const { nodes } = await readNodes(deps, task.account, found);
    const all = deps.cache.of(PODS).list();
    const pods = (await readPodsOn(deps.api, nodes)).filter((pod) => mustLeave(pod) && isReplaceable(pod));
    const expected = pods.filter((pod) =>
      isExpectedToWork(
        pod,
        nodes.find(({ name }) => name === pod.node),
      ),
    );
    // Where nothing works, as after a bad image, a trial that excused it all would prove nothing.
    const moved = await findMoved(deps, expected.length > 0 ? expected : pods, Date.now());
    const trial = { ...withStranded(openTrial(all, nodes), all), moved: { [found.name]: moved } };
    const joining = { old: nodes.map(({ providerId }) => providerId), missed: {} };
    return { token: randomUUID(), ...(nodes.length > 0 && { trial, joining }) };
  },

  async start(deps, task, { token, trial, joining }, inDoubt) {
    const { account, group, pastBudgets } = task;
    let sent = false;
    try {
      await enter(deps, task);
      const eks = await deps.eks(account);
      sent = true;
      const terms = { ...group.update, clientRequestToken: token, force: pastBudgets };
      return { id: (await eks.startUpdate(group.partOf ?? '', group.name, terms)).id, trial, joining };
    } catch (error) {
      // EKS answers a token that it knows with its update, so a conflict is with someone else's.
      const isTaken = error instanceof AwsError && error.code === 'ResourceInUseException';
      return attemptAfter(error, { sent, inDoubt: inDoubt && !isTaken });
    }
  },

  async follow(deps, task, running, { cancelled, rushed }) {
    const { name, partOf = '' } = task.group;
    const update = await (await deps.eks(task.account)).update(partOf, name, running.id).catch(unlessDeleted);
    if (!update) return { state: { reason: 'RefreshFailed', message: `${name} was deleted during its update.` } };
    if (running.trial?.failure !== undefined) {
      await quarantine(deps, running.trial);
      const message = `${running.trial.failure} EKS has replaced every node of ${name}, and puts none back. Those pods are down until another group has room for them, or this one gets a working image.`;
      return { state: { reason: 'NotReady', message } };
    }
    const state = standingOfUpdate(name, update, cancelled);
    if (state) return { state };
    if (cancelled)
      return { state: { reason: 'CancelRequested', message: `EKS has updated ${name}. Its pods were not judged.` } };
    const refreshed = { reason: 'Refreshed', message: `Refreshed ${name}.` } as const;
    if (!running.trial || rushed) return { state: refreshed };

    const { nodes } = await readNodes(deps, task.account, await describe(deps, task));
    const fresh = nodes.filter(({ providerId }) => !running.joining?.old.includes(providerId));
    if (fresh.length === 0 && nodes.length > 0)
      return { state: refreshed, warnings: [`EKS has replaced no node of ${name}.`] };
    const scene = { nodes: fresh.map((node) => ({ ...node, isReplacement: true })) };
    const { trial, awaited = refreshed } = await judge(deps, withDrains(running.trial, {}, true, Date.now()), scene);
    return { state: trial.failure === undefined ? awaited : stopping(trial.failure), running: { ...running, trial } };
  },

  cleanUp: () => Promise.resolve(true),
};

async function describe(deps: RefreshDependencies, { account, group }: GroupTask): Promise<Nodegroup> {
  return (await deps.eks(account)).nodegroup(group.partOf ?? '', group.name);
}

/** By its instances, since a group of the same name in another cluster would have the same labels. */
async function readNodes(
  deps: RefreshDependencies,
  account: Account,
  { autoScalingGroups }: Nodegroup,
): Promise<{ instances: number; nodes: Node[] }> {
  const aws = await deps.aws(account);
  const groups = (await pMap(autoScalingGroups, (name) => aws.groups({ name }))).flat();
  const all = await liveNodes(deps.live);
  const nodes = groups.flatMap((group) => nodesOf(group.instances, all));
  return { instances: groups.flatMap(({ instances }) => instances).length, nodes };
}

function unlessDeleted(error: unknown): undefined {
  if (error instanceof AwsError && error.code === 'ResourceNotFoundException') return undefined;
  throw error;
}
