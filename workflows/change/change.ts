import { CancellationScope } from '@temporalio/workflow';
import { isOver, type Status } from '../../model/status/status.js';
import type { ChangeInput } from '../contract.js';
import { ChangeSteps } from './steps.js';

/** One change of a ConfigMap or Secret, across all its consumers. Each of those restarts its own pods. */
export function change(input: ChangeInput): Promise<Status> {
  const steps = new ChangeSteps(input);
  return CancellationScope.nonCancellable(async () => {
    for (;;) {
      const summary = await steps.summarize();
      const failure = await steps.passOnRequests(summary);
      // One pod goes first. When it has passed, that is written down, which releases the rest.
      const canary = summary.trial && (await steps.tryOnCanary(summary.trial));
      if (summary.badEdit) await steps.tellOf(summary.badEdit);
      if (summary.isUndoDue && !failure) await steps.undo(summary);
      if (failure || !isOver(summary.status.phase)) await steps.waitForWorkloads(summary, canary, failure);
      else if (await steps.close()) return steps.finish(summary);
    }
  });
}
