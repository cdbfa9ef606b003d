import type { Rollouts } from '../client/rollouts.js';
import type { Digester } from '../model/source.js';
import { judgeCanaries } from './canaries.js';
import type { LoopContext } from './context.js';
import { Dispatcher } from './dispatcher.js';
import { dryRunLauncher, temporalLauncher } from './launchers.js';
import { Recorder } from './recorder.js';
import { triggerRefreshes } from './refresh-trigger.js';
import { Usage } from './usage.js';
import { validate } from './validator.js';

export interface Leadership {
  /** Whether the baselines of all sources that were in use at the start are stored. */
  isReady(): boolean;
}

/** Starts the loops that only one replica should run. With no `rollouts`, it is a dry run. */
export function lead(
  context: LoopContext,
  digester: Digester,
  confirmKey: () => Promise<void>,
  rollouts?: Rollouts,
): Leadership {
  const usage = new Usage(context.cache);
  const recorder = new Recorder(context, usage, digester, confirmKey);
  new Dispatcher(context, usage, rollouts ? temporalLauncher(context, rollouts) : dryRunLauncher(context));
  validate(context);
  if (rollouts) judgeCanaries(context, usage);
  if (rollouts && context.flags.nodeRefresh) triggerRefreshes(context, rollouts);
  let caughtUp = false;
  return { isReady: () => (caughtUp ||= recorder.idle) };
}
