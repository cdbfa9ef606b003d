import type { Rollouts } from '../client/rollouts.js';
import { describeCause } from '../model/restart/batch.js';
import { count } from '../model/text.js';
import { lookAgainSignal, RESTART } from '../workflows/contract.js';
import { Changes } from './changes.js';
import { announce, type LoopContext } from './context.js';
import type { Launcher } from './dispatcher.js';

export function temporalLauncher(context: LoopContext, rollouts: Rollouts): Launcher {
  const changes = new Changes(context, rollouts);
  return {
    start: (facts) => rollouts.startRestart(facts.workload).then(() => changes.join(facts)),
    nudge: (workload) => rollouts.signal(rollouts.idOf(RESTART, workload), lookAgainSignal.name),
    isRunning: (workload) => rollouts.isRunning(rollouts.idOf(RESTART, workload)),
  };
}

/** Says what would be restarted, and starts nothing. */
export function dryRunLauncher(context: LoopContext): Launcher {
  return {
    start(facts) {
      const message = `Dry run: would restart ${count(facts.stale.length, 'pod')} ${describeCause(facts)}.`;
      announce(context, facts.workload, { type: 'Normal', reason: 'WouldRestart', message, id: facts.revision });
      return Promise.resolve();
    },
    nudge: () => Promise.resolve(),
    isRunning: () => Promise.resolve(true),
  };
}
