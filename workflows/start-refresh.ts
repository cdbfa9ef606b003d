import { proxyActivities, sleep } from '@temporalio/workflow';
import type { RefreshActivities } from '../activities/refresh/index.js';
import type { GroupTask } from '../model/refresh/plan.js';
import type { State } from '../model/status.js';
import { HEARTBEATING } from './options.js';

const { clearGroup, startGroup } = proxyActivities<RefreshActivities>(HEARTBEATING);

/**
 * Starts one group's refresh exactly once, or says why not yet. Its id is a lock on the group, or on all
 * masters of a cluster, so no other request comes between the look at AWS and the Start.
 */
export async function startRefresh(task: GroupTask): Promise<{ id: string } | { state: State }> {
  const clearance = await clearGroup(task);
  if ('state' in clearance) return clearance;
  for (let doubts = 0; ; doubts++) {
    const attempt = await startGroup(task, clearance, doubts > 0);
    if (!('inDoubt' in attempt)) return attempt;
    await sleep(Math.min(1000 * 2 ** doubts, 300_000));
  }
}
