/** A workload that only waits for others needs no workflow yet. The leader keeps its record meanwhile. */
import { DEFAULT_CONCURRENCY } from '../policy/policy.js';
import { pinnedCount } from '../source/history.js';
import { isStageWait, phaseOf, type Reason } from '../status/status.js';
import { decide } from './decide.js';
import { howToSkip, isSkipped } from './gates/skips.js';
import { pendingChanges } from './gates/stages.js';
import { isOpen, isUnstarted } from './record/record.js';
import { ownRequests } from './record/requests.js';
import { wait, type NextStep, type RolloutState } from './step.js';
import { ownCanaries } from './strategies/canary.js';
import { minReadyFor } from './strategies/min-ready.js';
import { podsToPutBack } from './strategies/put-back.js';

/** Those that every consumer of an edit goes through together. No webhook is told of them. */
const WAITS_OF_A_CROWD: Reason[] = [
  'Recording',
  'Debouncing',
  'AwaitingCanary',
  'CanaryFailed',
  'Queued',
  'PauseRequested',
];

/**
 * The next step, if the leader can take it: a wait for the stage, a wait in a crowd, or the end of a rollout that never
 * began. A stage may have more namespaces than can roll at once, so `hasTurn` is asked before one of them begins.
 */
export function stepWithoutWorkflow(state: RolloutState, hasTurn: () => boolean): NextStep | undefined {
  const { stored, staging } = state;
  const isIdle = isOpen(stored) ? isUnstarted(stored) : staging !== undefined || isInCrowd(state);
  if (!isIdle || stored.update || ownRequests(stored).length > 0 || podsToPutBack(state).length > 0) return undefined;
  const step = decide(state);
  if (minReadyFor(state, step) !== undefined) return undefined;
  if (step.action.do === 'finish') return isOpen(stored) || step.reason === 'CancelRequested' ? step : undefined;
  if (isStageWait(step.reason)) return step;
  if (needsTurn(state, step) && !hasTurn()) return awaitTurn(state);
  return WAITS_OF_A_CROWD.includes(step.reason) && isInCrowd(state) ? step : undefined;
}

/** It is not the canary, and its edit has more pods of others to reach than the cap allows rollouts. */
function isInCrowd(state: RolloutState): boolean {
  const { causes, live, policy } = state;
  const others = causes.map(({ history }) => pinnedCount(history) - live.length);
  return Math.max(...others) > (policy.maxConcurrent || DEFAULT_CONCURRENCY) && ownCanaries(state).length === 0;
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
