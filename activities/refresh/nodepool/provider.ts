/** Karpenter launches a node when pods need one, and removes one when its NodeClaim is deleted. The rest is ours. */
import { NODE_CLAIMS, NODE_POOLS, nodesIn, readClaims } from '../../../kube/refresh/karpenter.js';
import { reopenNode } from '../../../kube/refresh/nodes.js';
import { enter, whyEngaged } from '../../../kube/refresh/register.js';
import { PODS } from '../../../kube/resources.js';
import { PlainError } from '../../../model/errors.js';
import { isOwn } from '../../../model/refresh/drain.js';
import { inReplacementOrder, type NodePool } from '../../../model/refresh/nodepool.js';
import type { PlannedGroup } from '../../../model/refresh/plan.js';
import { openTrial } from '../../../model/refresh/trial.js';
import { enumerate } from '../../../model/text.js';
import type { RefreshDependencies } from '../dependencies.js';
import { failedToStart } from '../errors.js';
import type { Provider } from '../provider.js';
import { requireAllPods, warningsAboutNodes } from '../risks.js';
import { followClaim } from './follow.js';

export const nodepools: Provider = {
  async find(deps, { target: { name }, settings }) {
    requireAllPods(deps);
    await requirePool(deps, name);
    const [claims, nodeOf] = [await readClaims(deps.api, name), nodesIn(deps.cache)];
    const own = deps.cache
      .of(PODS)
      .list(deps.systemNamespace)
      .filter((pod) => isOwn(pod, deps.systemNamespace));
    const due = inReplacementOrder(
      claims,
      nodeOf,
      own.flatMap(({ node }) => node ?? []),
    );
    const nodes = due.flatMap((claim) => nodeOf(claim) ?? []);
    const kept = claims.flatMap((claim) => (claim.drifted && nodeOf(claim)?.doNotDisrupt ? (claim.node ?? []) : []));
    return {
      account: {},
      settings,
      groups: due.map((claim): PlannedGroup => ({
        provider: 'nodepool',
        partOf: name,
        name: claim.name,
        instances: 1,
      })),
      warnings: [
        ...(kept.length > 0
          ? [`These drifted nodes are marked not to be disrupted, and stay: ${enumerate(kept)}.`]
          : []),
        ...(await warningsAboutNodes(deps, name, nodes, true)),
      ],
    };
  },

  async clear(deps, task) {
    const { partOf = '' } = task.group;
    await requirePool(deps, partOf);
    const state = await whyEngaged(deps, task);
    if (state) return { state };
    const old = (await readClaims(deps.api, partOf)).filter(({ drifted }) => drifted);
    const nodes = old.flatMap((claim) => nodesIn(deps.cache)(claim) ?? []);
    return { trial: openTrial(deps.cache.of(PODS).list(), nodes) };
  },

  start: (deps, task, { trial }) =>
    enter(deps, task).then(() => ({ id: task.group.name, trial, startedAt: Date.now() }), failedToStart),

  follow: followClaim,

  async cleanUp({ api }, { group }) {
    const claim = await api.get(NODE_CLAIMS, '', group.name);
    if (claim?.node !== undefined && !claim.deleting) await reopenNode(api, claim.node);
    return true;
  },
};

/** The budget is its owner's to set: one that we added would end with a failure, and let the bad image go everywhere. */
async function requirePool({ api }: RefreshDependencies, name: string): Promise<NodePool> {
  const pool = await api.get(NODE_POOLS, '', name);
  if (!pool) throw new PlainError(`there is no nodepool/${name}`);
  if (pool.isStatic)
    throw new PlainError(
      `nodepool/${name} has spec.replicas, so Karpenter launches no new node while the old one stays`,
    );
  if (pool.leavesDrift) return pool;
  throw new PlainError(
    `Karpenter replaces the drifted nodes of nodepool/${name} by itself, whether or not their pods work. ` +
      'To leave that to Rollkeeper, add { nodes: "0", reasons: [Drifted] } to its spec.disruption.budgets',
  );
}
