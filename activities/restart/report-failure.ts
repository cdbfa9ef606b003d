import { log } from '@temporalio/activity';
import { hasCode } from '../../kube/errors.js';
import { readPolicy } from '../../kube/restart/observation.js';
import { backoff, type Backoff } from '../../model/backoff.js';
import { MINUTE, SECOND } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import { decide } from '../../model/restart/decide.js';
import { disrupts, wait } from '../../model/restart/step.js';
import { withRefusal } from '../../model/restart/strategies/refusal.js';
import { titleOfWait } from '../../model/restart/timeline.js';
import { afterStep } from '../../model/restart/wait.js';
import type { State } from '../../model/status/status.js';
import { statusOfError } from '../errors.js';
import type { Dependencies } from './dependencies.js';
import { blockedAfterOf, type RestartPlan } from './plan.js';
import { readRollout, type RestartRef } from './read.js';
import { updateStatus } from './update-status.js';

const RETRY: Record<'unavailable' | 'refused', Backoff> = {
  unavailable: { first: 500, longest: 10 * SECOND },
  refused: { first: 2 * SECOND, longest: MINUTE },
};

/** Trouble with the API server is an outcome like any other. The workflow shows it even when the record cannot. */
export async function reportFailure(deps: Dependencies, ref: RestartRef, error: unknown): Promise<RestartPlan> {
  const status = statusOfError(error);
  const hasAnswered = !hasCode(error, 0);
  if (hasAnswered)
    await recordFailure(deps, ref, status).catch((cause: unknown) => {
      log.warn(`${status.message} The record cannot say so: ${messageOf(cause)}`);
    });
  const policy = await readPolicy({ ...deps, reader: deps.cache });
  const timeout = backoff(ref.failures, RETRY[status.reason === 'Refused' ? 'refused' : 'unavailable']);
  return {
    hasFailed: true,
    wait: { title: titleOfWait(status.reason), timeout },
    status,
    blockedAfter: blockedAfterOf(policy, ref.workload.namespace),
  };
}

async function recordFailure(deps: Dependencies, ref: RestartRef, { reason, message }: State): Promise<void> {
  const state = await readRollout(deps, ref, 'cached');
  if (!state) return;
  // A batch that is due counts as refused, or it would be admitted again at once.
  const { action } = decide({ ...state, record: { ...state.record, admitted: true } });
  const failed = disrupts(action) ? withRefusal(state, action, { reason, message }) : state;
  await updateStatus(deps, state.stored, afterStep(failed, wait(reason, message)).record);
}
