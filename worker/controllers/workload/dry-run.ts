import { needsRollout } from '../../../model/restart/facts.js';
import { describeCause } from '../../../model/restart/strategies/batch.js';
import { count } from '../../../model/text.js';
import { workloadKey } from '../../../model/workload/workload.js';
import { report, type ControllerContext } from '../context.js';
import type { Usage } from '../source/usage.js';
import { Tracker } from './tracker.js';

/** Says what would be restarted, once for each revision, and starts nothing. */
export function reportRestarts(context: ControllerContext, usage: Usage): void {
  const reported = new Map<string, string>();
  new Tracker(context, usage, (ref, state) => {
    const key = workloadKey(ref);
    if (!state || !needsRollout(state) || state.causes.length === 0) reported.delete(key);
    else if (reported.get(key) !== state.revision) {
      reported.set(key, state.revision);
      const message = `Dry run: would restart ${count(state.stale.length, 'pod')} ${describeCause(state)}.`;
      report(context, state.workload, { type: 'Normal', reason: 'WouldRestart', message, id: state.revision });
    }
    return Promise.resolve(undefined);
  });
}
