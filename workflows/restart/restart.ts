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
      if (plan.isSurgeOver) plan = await steps.takeSurgeBack();
      if (plan.batch) plan = await steps.replaceBatch(plan.batch); // "Canary: start 1 extra pod", "Batch 1 of 2: evict 2 pods"
      if (plan.check) plan = await steps.readCheck(plan.check); // "Check errors read 0.01, within bounds (1 of 3)"
      if (plan.wait) await steps.waitFor(plan.wait); // "Soaking 2 pods", "Blocked by the budget web"
      if (plan.isDone && !steps.hasNews) return steps.finish();
    }
  });
}
