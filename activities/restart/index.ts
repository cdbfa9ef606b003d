import { activityInfo, ApplicationFailure, cancellationSignal } from '@temporalio/activity';
import type { Request } from '../../model/restart/record/requests.js';
import type { Dependencies } from './dependencies.js';
import { evictBatch } from './evict-batch.js';
import { planRestart } from './plan-restart.js';
import type { RestartPlan } from './plan.js';
import type { PrometheusFlags } from './prometheus.js';
import { readCheck } from './read-check.js';
import type { RestartRef } from './read.js';
import { reportFailure } from './report-failure.js';
import { storeRequests } from './store-requests.js';
import { putBack } from './surge.js';

export type { Dependencies, PrometheusFlags, RestartPlan, RestartRef };

export interface RestartActivities {
  planRestart(ref: RestartRef, hasWritten: boolean): Promise<RestartPlan>;
  /** Temporal gives this the activities of no registered type. A batch's type is its title. */
  default(step: 'evictBatch', ref: RestartRef, batch: string): Promise<RestartPlan>;
  putBack(ref: RestartRef): Promise<RestartPlan>;
  readCheck(ref: RestartRef, check: string): Promise<RestartPlan>;
  /** Nothing comes back once they are stored. */
  storeRequests(ref: RestartRef, requests: Request[]): Promise<RestartPlan | undefined>;
}

export function restartActivities(base: Dependencies): RestartActivities {
  function run<T>(ref: RestartRef, step: (deps: Dependencies) => Promise<T>): Promise<T | RestartPlan> {
    // An attempt that has timed out must not go on evicting beside the next.
    const deps = { ...base, api: base.api.with({ signal: cancellationSignal() }) };
    return step(deps).catch((error: unknown) => reportFailure(deps, ref, error));
  }

  return {
    planRestart: (ref, hasWritten) => run(ref, (deps) => planRestart(deps, ref, hasWritten)),
    default(step: string, ref, batch) {
      const { activityType, attempt } = activityInfo();
      if (step !== 'evictBatch') throw ApplicationFailure.retryable(`This worker has no activity ${activityType}.`);
      // A retry only plans, so that the workflow first hears of a pause or a cancel that came meanwhile.
      return run(ref, (deps) => (attempt === 1 ? evictBatch(deps, ref, batch) : planRestart(deps, ref, true)));
    },
    putBack: (ref) => run(ref, (deps) => putBack(deps, ref).then(() => ({}))),
    readCheck: (ref, check) => run(ref, (deps) => readCheck(deps, ref, check)),
    storeRequests: (ref, requests) =>
      run(ref, (deps) => storeRequests(deps, ref.workload, requests).then(() => undefined)),
  };
}
