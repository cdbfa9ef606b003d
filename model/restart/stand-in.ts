/** A workload that only waits for its stage needs no workflow yet. The leader keeps its record meanwhile. */
import { isStageWait, phaseOf, type Reason } from '../status/status.js';
import { decide } from './decide.js';
import { howToSkip, isSkipped } from './gates/skips.js';
import { pendingChanges } from './gates/stages.js';
import { isOpen, isUnstarted } from './record/record.js';
import { ownRequests } from './record/requests.js';
import { wait, type NextStep, type RolloutState } from './step.js';
import { minReadyFor } from './strategies/min-ready.js';
import { podsToPutBack } from './strategies/put-back.js';

/**
 * The next step, if the leader can take it: a wait for the stage, or the end of a rollout that never began. A stage may
 * have more namespaces than can roll at once, so `hasTurn` is asked before one of them begins.
 */
export function stepWithoutWorkflow(state: RolloutState, hasTurn: () => boolean): NextStep | undefined {
  const { stored, staging } = state;
  const isIdle = isOpen(stored) ? isUnstarted(stored) : staging !== undefined;
  if (!isIdle || stored.update || ownRequests(stored).length > 0 || podsToPutBack(state).length > 0) return undefined;
  const step = decide(state);
  if (minReadyFor(state, step) !== undefined) return undefined;
  if (step.action.do === 'finish') return isOpen(stored) || step.reason === 'CancelRequested' ? step : undefined;
  if (isStageWait(step.reason)) return step;
  return needsTurn(state, step) && !hasTurn() ? awaitTurn(state) : undefined;
}

/** It takes up the worker, where one that bakes or stands still does not. */
export function isAtWork(reason: Reason): boolean {
  return ['Pending', 'Rolling'].includes(phaseOf(reason)) || reason === 'AwaitingCanary' || reason === 'Queued';
}

function needsTurn(state: RolloutState, { reason }: NextStep): boolean {
  const isPassed = state.yolo || isSkipped(state, 'queue') || state.policy.maxConcurrent === 0;
  return !isPassed && isAtWork(reason) && pendingChanges(state).length > 0;
}

function awaitTurn(state: RolloutState): NextStep {
  const message = `Its stage has begun, and it waits for its turn under maxConcurrentRollouts. ${howToSkip(state, 'queue')}`;
  return { ...wait('AwaitingStage', message), about: ['stage'] };
}
