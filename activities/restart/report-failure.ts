import { log } from '@temporalio/activity';
import { hasCode } from '../../kube/errors.js';
import { readPolicy } from '../../kube/restart/observation.js';
import { messageOf } from '../../model/errors.js';
import { decide } from '../../model/restart/decide.js';
import { recordAfter } from '../../model/restart/record/status.js';
import { disrupts, wait } from '../../model/restart/step.js';
import { withRefusal } from '../../model/restart/strategies/refusal.js';
import { titleOfWait } from '../../model/restart/timeline.js';
import type { State } from '../../model/status/status.js';
import { statusOfError } from '../errors.js';
import type { Dependencies } from './dependencies.js';
import { blockedAfterOf, type RestartPlan } from './plan.js';
import { readRollout, type RestartRef } from './read.js';
import { updateStatus } from './update-status.js';

/** Trouble with the API server is an outcome like any other. The workflow shows it even when the record cannot. */
export async function reportFailure(deps: Dependencies, ref: RestartRef, error: unknown): Promise<RestartPlan> {
  const status = statusOfError(error);
  const hasAnswered = !hasCode(error, 0);
  if (hasAnswered)
    await recordFailure(deps, ref, status).catch((cause: unknown) => {
      log.warn(`${status.message} The record cannot say so: ${messageOf(cause)}`);
    });
  const policy = await readPolicy({ ...deps, reader: deps.cache });
  return {
    next: 'retry',
    title: titleOfWait(status.reason),
    status,
    blockedAfter: blockedAfterOf(policy, ref.workload.namespace),
  };
}

async function recordFailure(deps: Dependencies, ref: RestartRef, { reason, message }: State): Promise<void> {
  const state = await readRollout(deps, ref, 'cached');
  if (!state) return;
  // A batch that is due counts as refused, or the leader would admit it again at once.
  const { action } = decide({ ...state, record: { ...state.record, admitted: true } });
  const failed = disrupts(action) ? withRefusal(state, action, { reason, message }) : state;
  await updateStatus(deps, state.stored, recordAfter(failed, wait(reason, message)));
}
