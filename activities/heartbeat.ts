import { Context, getClient } from '@temporalio/activity';
import { SECOND } from '../model/duration.js';

/**
 * Keeps the current activity alive while `work` runs. The signal aborts when the workflow cancels the
 * activity, when the server has given it up for dead, and when the worker shuts down.
 */
export async function heartbeating<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const context = Context.current();
  const timer = setInterval(() => context.heartbeat(), SECOND);
  try {
    return await work(context.cancellationSignal);
  } finally {
    clearInterval(timer);
  }
}

/** Fails if Temporal has given this attempt up. Otherwise no retry begins for one heartbeat timeout. */
export function confirmAttempt(): Promise<void> {
  return getClient().activity.heartbeat(Context.current().info.taskToken);
}
