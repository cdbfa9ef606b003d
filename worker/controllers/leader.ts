import type { Rollouts } from '../../client/temporal/rollouts.js';
import type { Digester } from '../../model/source/source.js';
import { DIGEST_KEY } from '../runtime/digest-key.js';
import { judgeCanaries } from './canary.js';
import { ChangeController } from './change/controller.js';
import { workQueue, type ControllerContext } from './context.js';
import { triggerRefreshes } from './nodes/refresh.js';
import { drainTerminations } from './nodes/terminations.js';
import { keepOwnObject } from './policy/own-objects.js';
import { validate } from './policy/validator.js';
import { publishWorkerInfo } from './policy/worker-info.js';
import { forwardChangeRequests } from './source/change-requests.js';
import { followRestarts } from './source/container-restarts.js';
import { HistoryController } from './source/controller.js';
import { Recorder } from './source/recorder.js';
import { Revisions } from './source/revisions.js';
import { recordRotations } from './source/rotation.js';
import { SnapshotController } from './source/snapshots.js';
import { Usage } from './source/usage.js';
import { RestartController } from './workload/controller.js';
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
  digester: Digester,
  confirmKey: () => Promise<void>,
  rollouts?: Rollouts,
): Leadership {
  const usage = new Usage(context.cache);
  const revisions = new Revisions(context, usage);
  const histories = new HistoryController(context, usage, new Recorder(context, usage, revisions, confirmKey));
  const rotations = context.flags.watchCsiSecrets ? recordRotations(context, usage, digester, confirmKey) : undefined;
  pollCustomWorkloads(context, usage);
  followRestarts(context, usage);
  validate(context);
  keepOwnObject(context, 'secret', DIGEST_KEY, workQueue(context, 'digest-key', 1, confirmKey));
  const isPublished = publishWorkerInfo(context);
  if (rollouts) driveRollouts(context, usage, rollouts);
  else reportRestarts(context, usage);
  if (rollouts) new SnapshotController(context, usage, revisions);
  let caughtUp = false;
  return { isReady: () => (caughtUp ||= histories.idle && (rotations?.idle ?? true) && isPublished()) };
}

function driveRollouts(context: ControllerContext, usage: Usage, rollouts: Rollouts): void {
  const changes = new ChangeController(context, rollouts);
  const restarts = new RestartController(context, usage, rollouts, changes);
  reviveLostWorkflows(context, rollouts, { restarts, changes });
  judgeCanaries(context, usage);
  forwardChangeRequests(context);
  if (context.flags.nodeRefresh) triggerRefreshes(context, rollouts);
  drainTerminations(context);
}
