import { CancellationScope } from '@temporalio/workflow';
import type { Status } from '../../model/status/status.js';
import type { RestartInput } from '../contract.js';
import { RestartSteps } from './steps.js';

/** Replaces the stale pods of one workload, a health-checked batch at a time. */
export function restart(input: RestartInput): Promise<Status> {
  const steps = new RestartSteps(input);
  // Temporal's own Cancel is taken as the `cancel` signal, which has to be stored like any request.
  return CancellationScope.nonCancellable(async () => {
    for (;;) {
      // A new edit, and whatever people have asked for, joins here.
      let plan = await steps.planRestart();
      if (plan.next === 'evict') plan = await steps.evictBatch(plan); // "Batch 1 of 2: evict 2 pods"
      if (plan.next === 'check') plan = await steps.readCheck(plan); // "Check errors read 0.01, within bounds (1 of 3)"

      if (plan.next === 'watch')
        await steps.waitForHealthy(plan); // "Waiting for 2 replacements"
      else if (plan.next === 'wait')
        await steps.waitUntilAllowed(plan); // "Queued", "Blocked by the budget web"
      else if (plan.next === 'retry')
        await steps.waitWithBackoff(plan); // "Waiting for the API server"
      else if (plan.next === 'finish' && !steps.hasNews) return steps.finish();
    }
  });
}
