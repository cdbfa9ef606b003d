/** The titles of a restart's steps in its Temporal timeline. */
import { isReleased } from '../kube/pod.js';
import { phaseOf, type Reason } from '../status/status.js';
import { count, enumerate } from '../text.js';
import { missingPods, unprovenPods } from './health/replacements.js';
import { healthOf, podsOf, type Action, type NextStep, type RolloutState } from './step.js';
import { ownCanaries } from './strategies/canary.js';
import { budgetsInTheWay } from './strategies/denials.js';
import { needsFirstPod } from './strategies/extra-pods.js';
import { largestBatch } from './strategies/limits.js';
import { usesNativeUpdate } from './strategies/strategy.js';
import { surgesEveryBatch, surgeSize } from './strategies/surge.js';

const WAITS: Partial<Record<Reason, string>> = {
  Starting: 'Waiting to be admitted',
  Queued: 'Queued',
  AwaitingCanary: 'Waiting for the canary',
  NativeRollout: "Waiting for the workload's own update",
  ApiUnavailable: 'Waiting for the API server',
  EvictionDenied: 'Blocked by an eviction webhook',
  Checking: 'Waiting for the checks',
  Baking: 'Baking',
  CheckInconclusive: 'Held: a check is inconclusive',
  CrashLoop: 'Halted: new pods keep crashing',
  HealthTimeout: 'Halted: new pods are not healthy',
  MissingContainer: 'Halted: new pods lack a container',
  NoReplacement: 'Held: no new pod could start',
  CheckFailed: 'Halted: a check failed',
  Refused: 'Halted: the API server refused',
};
const NATIVE_UPDATE = 'Waiting for the native rolling update';

export function titleOfStep(state: RolloutState, { action, reason, title }: NextStep): string {
  if (title) return title;
  switch (action.do) {
    case 'release':
      return `${nameOfBatch(state, action.pods.length)}: start ${count(action.pods.length, 'extra pod')}`;
    case 'evict':
      if (action.pods.every(isReleased)) return `Evict ${count(action.pods.length, 'replaced pod')}`;
      return `${nameOfBatch(state, action.pods.length)}: evict ${count(action.pods.length, 'pod')}`;
    case 'delete':
      return `Yolo: delete ${count(action.pods.length, 'pod')}`;
    case 'annotate':
      return usesNativeUpdate(state) ? 'Start a native rolling update' : 'Take the native update back';
    case 'watch':
      return WAITS[reason] ?? titleOfWatch(state);
    default: {
      const budgets =
        phaseOf(reason) === 'Blocked' && reason !== 'EvictionDenied'
          ? budgetsInTheWay(state, state.stale).map(({ name }) => name)
          : [];
      if (budgets.length === 0) return titleOfWait(reason);
      return `Blocked by the ${budgets.length > 1 ? 'budgets' : 'budget'} ${enumerate(budgets, 2)}`;
    }
  }
}

export function titleOfWait(reason: Reason): string {
  return WAITS[reason] ?? `${phaseOf(reason)}: ${reason}`;
}

/** The wait that follows an action. */
export function titleAfter(action: Action): string {
  const pods = podsOf(action);
  const awaited = pods.filter((pod) => !isReleased(pod)).length;
  if (pods.length === 0) return NATIVE_UPDATE;
  return `Waiting for ${awaited > 0 ? count(awaited, 'replacement') : `${count(pods.length, 'pod')} to go`}`;
}

function nameOfBatch(state: RolloutState, size: number): string {
  if (ownCanaries(state).length > 0) return 'Canary';
  if (needsFirstPod(state)) return 'First pod';
  const { stale, checkpoint } = state;
  if (surgesEveryBatch(state)) {
    const done = Math.ceil((checkpoint.total - stale.length) / surgeSize(state));
    return `Batch ${done + 1} of ${done + Math.ceil(stale.length / surgeSize(state))}`;
  }
  const number = (checkpoint.batch?.number ?? 0) + 1;
  return `Batch ${number} of ${number + Math.ceil((stale.length - size) / largestBatch(state))}`;
}

function titleOfWatch(state: RolloutState): string {
  const { desired, shortfall } = state.checkpoint;
  const awaited = unprovenPods(state).length + Math.max(0, missingPods(state, desired) - shortfall);

  if (usesNativeUpdate(state)) return NATIVE_UPDATE;
  const soaking = unprovenPods(state).filter((pod) => healthOf(state, pod).is === 'Soaking');
  if (awaited > 0 && awaited === soaking.length) return `Soaking ${count(awaited, 'pod')}`;
  return awaited > 0 ? `Waiting for ${count(awaited, 'replacement')}` : 'Waiting for a pod that can be spared';
}
