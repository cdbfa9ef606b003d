/** A workload that only waits for its stage needs no workflow yet. The leader keeps its record meanwhile. */
import { isStageWait } from '../status/status.js';
import { decide } from './decide.js';
import { isOpen, isUnstarted } from './record/record.js';
import { ownRequests } from './record/requests.js';
import type { NextStep, RolloutState } from './step.js';
import { minReadyFor } from './strategies/min-ready.js';
import { podsToPutBack } from './strategies/put-back.js';

/** The next step, if the leader can take it: a wait for the stage, or the end of a rollout that never began. */
export function stepWithoutWorkflow(state: RolloutState): NextStep | undefined {
  const { stored, staging } = state;
  const isIdle = isOpen(stored) ? isUnstarted(stored) : staging !== undefined;
  if (!isIdle || stored.update || ownRequests(stored).length > 0 || podsToPutBack(state).length > 0) return undefined;
  const step = decide(state);
  const isWritten =
    step.action.do === 'finish' ? isOpen(stored) || step.reason === 'CancelRequested' : isStageWait(step.reason);
  return isWritten && minReadyFor(state, step) === undefined ? step : undefined;
}
