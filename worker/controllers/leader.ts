import type { Rollouts } from '../../client/rollouts.js';
import type { Digester } from '../../model/config/source.js';
import { DIGEST_KEY } from '../runtime/digest-key.js';
import { judgeCanaries } from './canary.js';
import { workQueue, type ControllerContext } from './context.js';
import { ChangeController } from './change.js';
import { forwardChangeRequests } from './change-requests.js';
import { keepOwnObject } from './own-objects.js';
import { reportRestarts } from './dry-run.js';
import { reviveLostWorkflows } from './lost-workflows.js';
import { RestartController } from './restart.js';
import { HistoryController } from './history.js';
import { triggerRefreshes } from './refresh.js';
import { followRestarts } from './container-restarts.js';
import { pollCustomWorkloads } from './custom-workloads.js';
import { recordRotations } from './rotation.js';
import { Recorder } from './recorder.js';
import { Revisions } from './revisions.js';
import { SnapshotController } from './snapshots.js';
import { drainTerminations } from './terminations.js';
import { Usage } from './usage.js';
import { validate } from './validator.js';
import { publishWorkerInfo } from './worker-info.js';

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
