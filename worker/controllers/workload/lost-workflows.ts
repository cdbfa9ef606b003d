import pMap from 'p-map';
import { stagedChangeId } from '../../../client/target.js';
import type { Rollouts } from '../../../client/temporal/rollouts.js';
import { RECORDS } from '../../../kube/resources.js';
import { SECOND } from '../../../model/duration.js';
import {
  isOpen,
  isUnstarted,
  startedSources,
  workloadOf,
  type RestartRecord,
} from '../../../model/restart/record/record.js';
import { CHANGE, RESTART, STAGED_CHANGE } from '../../../workflows/contract.js';
import type { ChangeController } from '../change/controller.js';
import type { StagesController } from '../change/stages.js';
import { workQueue, type ControllerContext } from '../context.js';
import type { WorkloadController } from './controller.js';

const CHECK_EVERY = 15 * SECOND;

/** Starts again the workflows that were terminated, or lost with Temporal's data. One listing does for all of them. */
export function reviveLostWorkflows(
  context: ControllerContext,
  rollouts: Rollouts,
  { restarts, changes, stages }: { restarts: WorkloadController; changes: ChangeController; stages: StagesController },
): void {
  const records = context.cache.of(RECORDS);
  const queue = workQueue(context, 'lost-workflows', 1, async (key) => {
    queue.add(key, CHECK_EVERY);
    // A listing trails the workflows by a moment.
    const settled = records
      .list()
      .filter((record) => needsWorkflow(record) && (record.status?.updatedAt ?? 0) < Date.now() - 2 * SECOND);
    const staged = stages.open;
    if (settled.length + staged.length === 0) return;
    const listed = await rollouts.listRunning([RESTART, CHANGE, STAGED_CHANGE]);
    const running = new Set(listed.map(({ workflowId }) => workflowId));
    for (const change of staged) if (!running.has(stagedChangeId(rollouts.cluster, change))) stages.wake(change.name);
    const open = settled.filter((record) => records.get(record.namespace, record.name) === record);
    for (const record of open) {
      const { namespace, status } = record;
      for (const source of startedSources(record))
        if (!running.has(rollouts.changeId(namespace, source)))
          changes.start(namespace, source, status?.updatedAt ?? 0);
    }
    const lost = open
      .filter((record) => !isUnstarted(record))
      .map(workloadOf)
      .filter((ref) => !running.has(rollouts.idOf(RESTART, ref)));
    await pMap(lost, (ref) => restarts.revive(ref), { concurrency: 8, stopOnError: false });
  });
  queue.add('all');
}

/** One of its own, or that of its change. */
function needsWorkflow(record: RestartRecord): boolean {
  return isUnstarted(record) ? startedSources(record).length > 0 : isOpen(record);
}
