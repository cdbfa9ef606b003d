import { sleep } from '@temporalio/workflow';
import type { RefreshActivities } from '../../activities/refresh/index.js';
import { backoff } from '../../model/backoff.js';
import type { GroupTask, Running } from '../../model/refresh/plan.js';
import type { State } from '../../model/status/status.js';
import { HEARTBEATING } from '../options.js';
import { labelledActivities } from '../timeline.js';

const step = labelledActivities<RefreshActivities>(HEARTBEATING);

export const RETRY_AWS = { first: 1000, longest: 300_000 };

/**
 * Starts one group's refresh exactly once, or says why not yet. Its id is a lock on the group, or on all
 * masters of a cluster, so no other request comes between the look at AWS and the Start.
 */
export async function startRefresh(task: GroupTask): Promise<Omit<Running, 'drains'> | { state: State }> {
  const { name, provider } = task.group;
  const clearance = await step(`Check that ${name} may be refreshed`).clearGroup(task);
  if ('state' in clearance) return clearance;
  for (let doubts = 0; ; doubts++) {
    const attempt = await step(provider === 'nodepool' ? `Take ${name} on` : `Ask AWS to refresh ${name}`).startGroup(
      task,
      clearance,
      doubts > 0,
    );
    if (!('inDoubt' in attempt)) return attempt;
    await sleep(backoff(doubts, RETRY_AWS), { summary: 'Wait to learn whether AWS started the refresh' });
  }
}
