import type { Workflow } from '@temporalio/worker/lib/workflow/interface';

type Activation = Parameters<Workflow['activate']>[0];

/** The SDK's id for a query that comes by itself, outside any workflow task. */
const LONE_QUERY = 'legacy_query';

/**
 * Keeps a query from leaving a history that cannot be replayed.
 *
 * The history that comes with a query may end in events that no task has taken up yet, and the SDK runs the workflow
 * on them. The real task can bring further events, which a replay would get together with those, and act on otherwise.
 * So the workflow fails that task, and Temporal at once hands it out again, to be run from the history alone.
 */
export function guardAgainstOvertakenQueries(workflow: Workflow): Workflow {
  /** Where the latest step of a replay ended. Events follow it, if a task had completed that step. */
  let replayedTo: Activation['historyLength'];
  let isAheadOfHistory = false;
  return {
    dispose: () => workflow.dispose(),
    getAndResetSinkCalls: () => workflow.getAndResetSinkCalls(),
    async activate(activation) {
      const { runId, jobs, isReplaying, historyLength } = activation;
      if (jobs?.some(({ queryWorkflow }) => queryWorkflow?.queryId === LONE_QUERY)) {
        isAheadOfHistory ||= historyLength === replayedTo;
      } else if (isAheadOfHistory) {
        return { runId, failed: { failure: { message: 'A query ran ahead of this task, so it starts over.' } } };
      } else {
        replayedTo = isReplaying && jobs?.some(({ queryWorkflow }) => !queryWorkflow) ? historyLength : undefined;
      }
      return workflow.activate(activation);
    },
  };
}
