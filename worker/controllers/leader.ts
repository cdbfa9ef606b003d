import type { Rollouts } from '../../client/temporal/rollouts.js';
import type { Webhook } from '../admission/webhook.js';
import { DIGEST_KEY } from '../runtime/digest-key.js';
import { ChangeController } from './change/controller.js';
import { StagesController } from './change/stages.js';
import { workQueue, type ControllerContext } from './context.js';
import { HealthReporter } from './health/reporter.js';
import { passReleases } from './helm/controller.js';
import { cleanUpAbandoned } from './nodes/abandoned.js';
import { refreshOnDrift } from './nodes/drift.js';
import { triggerRefreshes } from './nodes/refresh.js';
import { drainTerminations } from './nodes/terminations.js';
import { reportOverruled } from './policy/overruled.js';
import { keepOwnObject } from './policy/own-objects.js';
import { validate } from './policy/validator.js';
import { publishWorkerInfo } from './policy/worker-info.js';
import { SourceController } from './source/controller.js';
import { Usage } from './source/usage.js';
import { renewConditions } from './workload/conditions.js';
import { WorkloadController } from './workload/controller.js';
import { pollCustomWorkloads } from './workload/custom-workloads.js';
import { reportRestarts } from './workload/dry-run.js';
import { reviveLostWorkflows } from './workload/lost-workflows.js';

export interface Leadership {
  /** Whether the baselines of all sources that were in use at the start are stored. */
  isReady(): boolean;
}

/** Starts the loops that only one replica should run. With no `rollouts`, it is a dry run. */
export function lead(
  context: ControllerContext,
  confirmKey: () => Promise<void>,
  rollouts?: Rollouts,
  webhook?: Webhook,
): Leadership {
  const usage = new Usage(context.cache);
  const sources = new SourceController(context, usage, confirmKey);
  pollCustomWorkloads(context, usage);
  if (context.sources.configmap) new HealthReporter(context, usage, context.sources.configmap);

  validate(context);
  reportOverruled(context);
  keepOwnObject(context, 'secret', DIGEST_KEY, workQueue(context, 'digest-key', 1, confirmKey));
  const isPublished = publishWorkerInfo(context, webhook);
  webhook?.lead();
  if (rollouts) driveRollouts(context, usage, rollouts);
  else reportRestarts(context, usage);

  let caughtUp = false;
  return { isReady: () => (caughtUp ||= sources.isCaughtUp && isPublished()) };
}

function driveRollouts(context: ControllerContext, usage: Usage, rollouts: Rollouts): void {
  const changes = new ChangeController(context, rollouts);
  const stages = new StagesController(context, rollouts);
  const restarts = new WorkloadController(context, usage, rollouts, changes, stages);
  reviveLostWorkflows(context, rollouts, { restarts, changes, stages });
  renewConditions(context);
  passReleases(context);

  if (!context.flags.nodeRefresh) return;
  triggerRefreshes(context, rollouts);
  refreshOnDrift(context, rollouts);
  cleanUpAbandoned(context, rollouts);
  drainTerminations(context);
}
