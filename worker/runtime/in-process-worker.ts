import { Worker } from '@temporalio/worker';
import { globalHandlers } from '@temporalio/worker/lib/workflow/vm-shared';
import { guardAgainstOvertakenQueries } from './overtaken-query.js';

type Creation = Parameters<(typeof Worker)['createWorkflowCreator']>;

/**
 * Temporal's worker, with its workflows on the main thread, guarded against overtaken queries, and without two aids
 * to debugging them. All this reaches past the SDK's documented options, which is why its version is pinned.
 *
 * The SDK ends workflow code that has run for 5 s by the wall clock. A process that was frozen or starved meets that
 * limit, and Node then aborts it (nodejs/node#38503). The limit also costs a thread for each call into a workflow.
 *
 * For the `__stack_trace` query, the SDK takes a stack trace at every promise, which costs more than the workflow.
 */
export class InProcessWorker extends Worker {
  protected static override async createWorkflowCreator(
    ...[bundle, options, logger]: Creation
  ): ReturnType<(typeof Worker)['createWorkflowCreator']> {
    const unlimited = { debugMode: true, isolateExecutionTimeoutMs: undefined } as object;
    const creator = await super.createWorkflowCreator(bundle, { ...options, ...unlimited }, logger);
    globalHandlers.uninstall();
    return {
      createWorkflow: (workflow) => creator.createWorkflow(workflow).then(guardAgainstOvertakenQueries),
      destroy: () => creator.destroy(),
    };
  }
}
