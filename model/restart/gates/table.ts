/** All that may keep a rollout from taking its next pod, in the order in which it is told. */
import { whyInvalid } from '../../policy/policy.js';
import type { Gate } from '../../status/control.js';
import type { Reason } from '../../status/status.js';
import { invalidBake } from '../health/bake-time.js';
import { invalidChecks, replaceFailedPods, whyCheckFailed } from '../health/checks.js';
import { awaitHealth, isFailing, isSettled, replaceableUnreadyPods } from '../health/replacements.js';
import { followsUpdate } from '../others-updates.js';
import type { Topic } from '../record/record.js';
import type { NextStep, Obstacle, RolloutState } from '../step.js';
import { evict } from '../strategies/batch.js';
import { withdrawUpdate } from '../strategies/native-update.js';
import { unversionedReplacement } from '../versioned.js';
import { deployUnderWay } from './deploys.js';
import { flapping } from './flapping.js';
import {
  debounce,
  invalidAnnotation,
  missingRight,
  missingSource,
  pausedWorkload,
  pendingTemplate,
  replacedSource,
  unrecordedEdit,
} from './holds.js';
import { knownBad } from './known-bad.js';
import { restartLoop } from './loop.js';
import { isSkipped } from './skips.js';
import { failedStage, pausedStage, pendingStage } from './stages.js';
import {
  abortedUpdate,
  busyPredecessor,
  closedWindow,
  failedCanary,
  freeze,
  invalidOrder,
  ownUpdate,
  pendingCanary,
} from './turns.js';

/**
 * `yolo` and `restart` are asked for, and `yoloMode` is the policy's. An `update` that someone else has started does not
 * wait. The others are what a request can skip.
 */
export type Pass = 'yolo' | 'yoloMode' | 'restart' | 'update' | 'freeze' | Gate;

export interface GateRule {
  reason: Reason;
  /** Why it is closed, or nothing. */
  test: (state: RolloutState) => Obstacle | undefined;
  passedBy?: Pass[];
  /** For the timeline. The default is the phase and the reason. */
  title?: string;
  /** What the test reads besides the config, the workload, the policy and people's requests. */
  about?: Topic[];
  /** The repair that goes ahead while it is closed. */
  meanwhile?: (state: RolloutState) => NextStep | undefined;
}

const YOLO: Pass[] = ['yolo', 'yoloMode'];
const MENDS = { about: ['pods'], meanwhile: mend } satisfies Partial<GateRule>;
const ORDER = {
  ...MENDS,
  passedBy: [...YOLO, 'update', 'order'],
  meanwhile: mendOnceBegun,
} satisfies Partial<GateRule>;
const CANARY = {
  passedBy: [...YOLO, 'update', 'canary'],
  about: ['canary'],
  meanwhile: withdrawUpdate,
} satisfies Partial<GateRule>;
const STAGE = {
  passedBy: [...YOLO, 'update', 'stage'],
  about: ['stage'],
  meanwhile: (state) => mendOnceBegun(state) ?? watchLastBatch(state),
} satisfies Partial<GateRule>;

export const GATE_RULES: readonly GateRule[] = [
  { reason: 'InvalidPolicy', test: ({ policy }) => whyInvalid(policy) },
  { reason: 'InvalidAnnotation', test: invalidAnnotation },
  { reason: 'InvalidAnnotation', test: invalidChecks },
  { reason: 'InvalidAnnotation', test: invalidBake },
  { reason: 'MissingRight', test: missingRight },
  { reason: 'StageFailed', test: failedStage, ...STAGE, title: 'Halted: the edit has failed in a stage' },
  {
    reason: 'StagePaused',
    test: pausedStage,
    ...STAGE,
    passedBy: ['update'],
    meanwhile: watchLastBatch,
    title: 'Paused in all stages',
  },
  { reason: 'AwaitingStage', test: pendingStage, ...STAGE, title: 'Waiting for its stage' },
  { reason: 'Debouncing', test: debounce, passedBy: ['yolo', 'restart', 'update'], title: 'Waiting for further edits' },
  { reason: 'Recording', test: unrecordedEdit, about: ['recording'], title: 'Waiting for the edit to be recorded' },
  { reason: 'KnownBad', test: knownBad, passedBy: ['update'], title: 'Held: this config has failed before' },
  { reason: 'MissingSource', test: missingSource },
  {
    reason: 'DeployUnderWay',
    test: deployUnderWay,
    passedBy: ['yolo', 'restart', 'update'],
    about: ['deploy'],
    title: 'Waiting for the deploy',
  },
  { reason: 'SourceReplaced', test: replacedSource, about: ['pods'] },
  { reason: 'SourceWithdrawn', test: unversionedReplacement, about: ['pods'] },
  { reason: 'WorkloadPaused', test: pausedWorkload },
  { reason: 'PendingTemplate', test: pendingTemplate },
  { reason: 'Frozen', test: freeze, passedBy: ['update', 'freeze'], about: ['pods'] },
  { reason: 'RestartLoop', test: restartLoop, passedBy: ['yolo', 'restart', 'update'], ...MENDS },
  { reason: 'Flapping', test: flapping, passedBy: ['yolo', 'restart', 'update'], ...MENDS },
  { reason: 'WorkloadUpdating', test: ownUpdate, passedBy: YOLO, title: "Waiting for the workload's own update" },
  { reason: 'UpdateAborted', test: abortedUpdate, passedBy: [...YOLO, 'restart'] },
  { reason: 'InvalidOrder', test: invalidOrder, ...ORDER },
  { reason: 'AwaitingPredecessor', test: busyPredecessor, ...ORDER, title: 'Waiting for the workload that goes first' },
  { reason: 'CheckFailed', test: whyCheckFailed, passedBy: YOLO, title: 'Halted: a check failed' },
  {
    reason: 'OutsideWindow',
    test: closedWindow,
    passedBy: [...YOLO, 'restart', 'update', 'window'],
    title: 'Waiting for a window',
  },
  { reason: 'CanaryFailed', test: failedCanary, ...CANARY, title: 'Halted: the canary failed' },
  { reason: 'AwaitingCanary', test: pendingCanary, ...CANARY, title: 'Waiting for the canary' },
];

/** The wait at the first of these gates that is closed, or the repair that goes ahead meanwhile. */
export function stopAtGate(state: RolloutState, rules = GATE_RULES): NextStep | undefined {
  for (const { reason, test, passedBy = [], title, about = [], meanwhile } of rules) {
    const obstacle = passedBy.some((pass) => hasPass(state, pass)) ? undefined : test(state);
    if (!obstacle) continue;
    const { message, until } = typeof obstacle === 'string' ? { message: obstacle, until: undefined } : obstacle;
    return meanwhile?.(state) ?? { action: { do: 'wait' }, reason, message, until, title, about };
  }
  return undefined;
}

function hasPass(state: RolloutState, pass: Pass): boolean {
  if (pass === 'yolo') return state.yolo;
  if (pass === 'update') return followsUpdate(state);
  if (pass === 'yoloMode') return state.policy.yolo;
  return pass === 'restart' ? state.requested : isSkipped(state, pass);
}

function mend(state: RolloutState): NextStep | undefined {
  if (state.workload.busy) return undefined;
  const failing = replaceableUnreadyPods(state).filter((pod) => isFailing(state, pod));
  return failing.length > 0 ? evict(state, failing) : replaceFailedPods(state);
}

function mendOnceBegun(state: RolloutState): NextStep | undefined {
  return state.record.active ? mend(state) : undefined;
}

/** Pods that were started before the gate closed are still judged, so that their failure shows and is undone. */
function watchLastBatch(state: RolloutState): NextStep | undefined {
  return state.record.active && !isSettled(state) ? awaitHealth(state) : undefined;
}
