import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { once } from 'es-toolkit';

const installRuntime = once(() =>
  Runtime.install({
    logger: new DefaultLogger('ERROR'),
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' } } },
  }),
);

/** Why today's workflows cannot replay these histories. Each comes with its `workflowId`. */
export async function replayErrors(histories) {
  installRuntime();
  const options = { workflowBundle: { codePath: 'dist/workflows/bundle.js' } };
  const errors = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(options, histories))
    if (error) errors.push(`${workflowId}: ${error.message}`);
  return errors;
}

/** The same, of every workflow that a worker has run on this Temporal. */
export async function unreplayable({ workflow }) {
  const histories = [];
  for await (const one of workflow.list().intoHistories())
    if (one.history.events.some((event) => event.workflowTaskCompletedEventAttributes)) histories.push(one);
  return replayErrors(histories);
}
