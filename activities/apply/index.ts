import { Context, log } from '@temporalio/activity';
import { ignore, KubeError } from '../../kube/errors.js';
import { Stage, type StageRef } from '../../kube/apply/stage.js';
import type { Unready } from '../../model/apply/readiness.js';
import { fitPayload, type Identity, type ObjectResult } from '../../model/apply/result.js';
import { PlainError } from '../../model/errors.js';
import type { State } from '../../model/status/status.js';
import { statusOfFailure } from '../errors.js';
import { heartbeating } from '../heartbeat.js';
import { planApply, type ApplyPlan } from './plan.js';
import { pruneObjects, requireInventory } from './prune.js';
import { createReplacement, removeOriginal, type Removal } from './replace.js';
import { opener, type ApplyDependencies, type Run } from './run.js';
import { awaitReady, releaseJobs } from './wait.js';
import { recordSet, writeObjects } from './write.js';

export type { ApplyPlan, StageRef };

/** A step's result, or the trouble that kept it from one. */
type Or<T> = Promise<T | { state: State }>;

/** Each names its objects by their place in the staged set, and so can be made to touch no other. */
export interface ApplyActivities {
  openStage(stage: StageRef): Promise<{ state?: State }>;
  planApply(stage: StageRef, strict: boolean): Or<ApplyPlan>;
  writeObjects(stage: StageRef, indices: number[], isFirst: boolean): Or<{ failedAt?: number; failure?: ObjectResult }>;
  removeOriginal(stage: StageRef, index: number): Or<Removal>;
  createReplacement(stage: StageRef, index: number, mayWait: boolean): Or<{ failure?: ObjectResult }>;
  awaitReady(stage: StageRef, members: number, until: number): Or<{ unready: (Identity & Unready)[] }>;
  pruneObjects(stage: StageRef): Or<{ remaining: ObjectResult[] }>;
  /** Lets go of its Jobs and clears the stage. With no ending, it was a dry run. */
  endApply(stage: StageRef, ending?: State, duration?: number): Promise<void>;
}

export function applyActivities(deps: ApplyDependencies): ApplyActivities {
  const open = opener(deps);
  const reading = <T>(stage: StageRef, work: (run: Run, signal: AbortSignal) => Promise<T>): Or<T> =>
    heartbeating(async (signal) => work(await open(stage), signal)).catch(failedToApply);
  const writing = <T>(stage: StageRef, work: (run: Run) => Promise<T>): Or<T> =>
    reading(stage, (run) => {
      if (run.set.dryRun) throw new PlainError('this set was staged for a dry run');
      return work(run);
    });

  return {
    openStage: (stage) => reading(stage, (run) => requireInventory(run).then(() => ({}))),
    planApply: (stage, strict) => reading(stage, (run) => planApply(run, strict)),
    writeObjects: (stage, indices, isFirst) =>
      writing(stage, async (run) => {
        if (isFirst) await recordSet(run);
        return writeObjects(run, indices);
      }),
    removeOriginal: (stage, index) => writing(stage, (run) => removeOriginal(run, index)),
    createReplacement: (stage, index, mayWait) => writing(stage, (run) => createReplacement(run, index, mayWait)),
    awaitReady: (stage, members, until) =>
      reading(stage, async (run, signal) => ({ unready: await awaitReady(run, members, until, signal) })),
    pruneObjects: (stage) =>
      writing(stage, async (run) => ({ remaining: run.set.prune ? fitPayload(await pruneObjects(run)) : [] })),
    async endApply(ref, ending, duration = 0) {
      const stage = deps.flags.manifestApply ? new Stage(deps.api, ref) : undefined;
      if (ending) await open(ref).then(releaseJobs).catch(unlessRefused);
      await stage?.remove().catch(ignore(400, 403));
      if (!ending) return;
      await stage?.sweep().catch(ignore(400, 403));
      log.info(ending.message, { workload: `apply/${ref.set}`, reason: ending.reason });
      deps.meter.ended('apply', ending.reason, duration);
    },
  };
}

const RELEASE_ATTEMPTS = 4;

function failedToApply(error: unknown): { state: State } {
  return { state: statusOfFailure(error, (cause) => ({ reason: 'Rejected', message: `Cannot apply: ${cause}.` })) };
}

/** An apply must be able to end whatever is refused, as by a webhook that is down. A second try finds its stage gone. */
function unlessRefused(error: unknown): void {
  if (!(error instanceof PlainError)) throw error;
  if (!(error instanceof KubeError && (error.isTransient || error.code === 409))) return;
  if (Context.current().info.attempt < RELEASE_ATTEMPTS) throw error;
  log.warn(`Jobs may lack their TTL until the next apply: ${error.message}`);
}
