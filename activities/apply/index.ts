import { log } from '@temporalio/activity';
import { ignore, KubeError } from '../../kube/errors.js';
import type { Unready } from '../../model/apply/readiness.js';
import { fitPayload, type Identity, type ObjectResult } from '../../model/apply/result.js';
import { PlainError } from '../../model/errors.js';
import type { State } from '../../model/status.js';
import { heartbeating } from '../heartbeat.js';
import { planApply, type ApplyPlan } from './plan.js';
import { pruneObjects } from './prune.js';
import { createReplacement, removeOriginal, type Removal } from './replace.js';
import { opener, type ApplyTools, type Run } from './run.js';
import { Stage, type StageRef } from './stage.js';
import { awaitReady, recordSet, writeObjects } from './write.js';

export type { ApplyPlan, StageRef };

/** A step's result, or the trouble that kept it from one. */
type Or<T> = Promise<T | { state: State }>;

/** Each names its objects by their place in the staged set, and so can be made to touch no other. */
export interface ApplyActivities {
  openStage(stage: StageRef): Promise<{ state?: State }>;
  planApply(stage: StageRef, strict: boolean): Or<ApplyPlan>;
  writeObjects(stage: StageRef, indices: number[], isFirst: boolean): Or<{ failedAt?: number; failure?: ObjectResult }>;
  removeOriginal(stage: StageRef, index: number): Or<Removal>;
  createReplacement(stage: StageRef, index: number, patient: boolean): Or<{ failure?: ObjectResult }>;
  awaitReady(stage: StageRef, members: number, until: number): Or<{ unready: (Identity & Unready)[] }>;
  pruneObjects(stage: StageRef): Or<{ remaining: ObjectResult[] }>;
  /** Clears the stage. With no ending, it was a dry run. */
  endApply(stage: StageRef, ending?: State, duration?: number): Promise<void>;
}

export function applyActivities(tools: ApplyTools): ApplyActivities {
  const open = opener(tools);
  const reading = <T>(stage: StageRef, work: (run: Run, signal: AbortSignal) => Promise<T>): Or<T> =>
    heartbeating(async (signal) => work(await open(stage), signal)).catch(troubleOf);
  const writing = <T>(stage: StageRef, work: (run: Run) => Promise<T>): Or<T> =>
    reading(stage, (run) => {
      if (run.set.dryRun) throw new PlainError('this set was staged for a dry run');
      return work(run);
    });

  return {
    openStage: (stage) => reading(stage, () => Promise.resolve({})),
    planApply: (stage, strict) => reading(stage, (run) => planApply(run, strict)),
    writeObjects: (stage, indices, isFirst) =>
      writing(stage, async (run) => {
        if (isFirst) await recordSet(run);
        return writeObjects(run, indices);
      }),
    removeOriginal: (stage, index) => writing(stage, (run) => removeOriginal(run, index)),
    createReplacement: (stage, index, patient) => writing(stage, (run) => createReplacement(run, index, patient)),
    awaitReady: (stage, members, until) =>
      reading(stage, async (run, signal) => ({ unready: await awaitReady(run, members, until, signal) })),
    pruneObjects: (stage) =>
      writing(stage, async (run) => ({ remaining: run.set.prune ? fitPayload(await pruneObjects(run)) : [] })),
    async endApply(ref, ending, duration = 0) {
      const stage = tools.flags.manifestApply ? new Stage(tools.api, ref) : undefined;
      await stage?.remove().catch(ignore(400, 403));
      if (!ending) return;
      await stage?.sweep().catch(ignore(400, 403));
      log.info(ending.message, { workload: `apply/${ref.set}`, reason: ending.reason });
      tools.meter.ended('apply', ending.reason, duration);
    },
  };
}

function troubleOf(error: unknown): { state: State } {
  if (!(error instanceof PlainError)) throw error;
  return error instanceof KubeError && (error.isTransient || error.code === 409)
    ? { state: { reason: 'ApiUnavailable', message: `Trying again: ${error.message}.` } }
    : { state: { reason: 'Rejected', message: `Cannot apply: ${error.message}.` } };
}
