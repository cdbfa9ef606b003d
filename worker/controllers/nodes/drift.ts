import type { Rollouts } from '../../../client/temporal/rollouts.js';
import { NODE_CLAIMS, NODE_POOLS, nodesIn, readClaims } from '../../../kube/refresh/karpenter.js';
import { SECOND } from '../../../model/duration.js';
import { hasNewDrift } from '../../../model/refresh/nodepool.js';
import { REFRESH } from '../../../workflows/contract.js';
import { report, workQueue, type ControllerContext } from '../context.js';
import { watchOptional } from './watch.js';

/** Karpenter marks the NodeClaims of a pool one by one. */
const GATHER = 2 * SECOND;
const LOOK_AGAIN = 15 * SECOND;

/** Starts a refresh when a NodePool that has opted in has drifted nodes. */
export function refreshOnDrift(context: ControllerContext, rollouts: Rollouts): void {
  const { api, cache } = context;
  const [pools, claims] = [watchOptional(context, NODE_POOLS), watchOptional(context, NODE_CLAIMS)];
  const queue = workQueue(context, 'nodepools', 2, async (name) => {
    const cached = pools.informer.get('', name);
    if (cached?.problems.length) {
      const message = `${cached.problems.join('; ')}. Drift starts no refresh until that is corrected.`;
      report(context, { ...NODE_POOLS, ...cached }, { type: 'Warning', reason: 'InvalidAnnotation', message, id: '' });
    }
    const hasDrifted = claims.informer.list().some(({ pool, drifted }) => pool === name && drifted);
    if (!cached?.refreshesOnDrift || !hasDrifted) return;

    const target = { kind: 'nodepool', namespace: '', name } as const;
    // In this order: a workflow notes its attempt before it ends, so that its drift is not mistaken for a new one.
    if (await rollouts.isRunning(rollouts.idOf(REFRESH, target))) return queue.add(name, LOOK_AGAIN);
    const pool = await api.get(NODE_POOLS, '', name);
    if (pool?.refreshesOnDrift && hasNewDrift(pool, await readClaims(api, name), nodesIn(cache)))
      await rollouts.startRefresh({ target, settings: {}, annotated: true });
    // A Node's mark that it is not to be disrupted can go with no news of its NodeClaim.
    queue.add(name, 4 * LOOK_AGAIN);
  });
  pools.informer.subscribe(({ name }) => queue.add(name, GATHER));
  claims.informer.subscribe(({ pool }, { before, after }) => {
    if (after?.drifted && !before?.drifted) queue.add(pool, GATHER);
  });
  void pools.start().then(claims.start);
}
