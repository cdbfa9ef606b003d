import { orderBy } from 'es-toolkit/array';
import type { Rollouts } from '../../client/temporal/rollouts.js';
import { RECORDS } from '../../kube/resources.js';
import { isOpen, workloadOf } from '../../model/restart/record/record.js';
import { RESTART, statusQuery } from '../../workflows/contract.js';
import { workQueue, type ControllerContext } from './context.js';

/** A worker has only a few polls open, so this many queries take them all. */
const MOST_ASKED = 20;

/**
 * Returns what a standby does while the leader is late with its Lease. A frozen worker's polls stay open, and a
 * task that Temporal gives to one is lost for 10 s. A query uses up such a poll at no cost, and one that goes
 * unanswered unties its workflow from that worker.
 */
export function prepareHandover(context: ControllerContext, rollouts: Rollouts): () => void {
  const queue = workQueue(context, 'handover', MOST_ASKED, async (id) => {
    await rollouts.query(id, statusQuery.name, 0).catch(() => undefined);
  });
  return () => {
    const open = context.cache.of(RECORDS).list().filter(isOpen);
    for (const record of orderBy(open, ['admitted'], ['desc']).slice(0, MOST_ASKED))
      queue.add(rollouts.idOf(RESTART, workloadOf(record)));
  };
}
