import type { WorkflowInterceptors } from '@temporalio/workflow';

/** The id of a query that comes by itself, outside any workflow task. */
const LONE_QUERY = 'legacy_query';

/**
 * Keeps a query from leaving a history that cannot be replayed, which would stop a refresh or an apply for good.
 *
 * The history that comes with a query may end in events that no task has taken up yet, and the SDK runs the workflow
 * on them. The real task can bring further events, which a replay would get together with those, and act on otherwise.
 * So the workflow fails that task, and Temporal at once hands it out again, to be run from the history alone.
 */
export function interceptors(): WorkflowInterceptors {
  /** Where the latest step of a replay ended. Events follow it, if a task had completed that step. */
  let replayedTo: number | null | undefined;
  let isAheadOfHistory = false;
  return {
    internals: [
      {
        activate(input, next) {
          const { jobs, isReplaying, historyLength } = input.activation;
          if (jobs?.some(({ queryWorkflow }) => queryWorkflow?.queryId === LONE_QUERY))
            isAheadOfHistory ||= historyLength === replayedTo;
          else if (isAheadOfHistory) throw new Error('A query ran ahead of this task, so it starts over.');
          else
            replayedTo = isReplaying && !jobs?.some(({ queryWorkflow }) => queryWorkflow) ? historyLength : undefined;
          next(input);
        },
      },
    ],
  };
}
