/** What a step leaves on the workload's record. */
import { uniqBy } from 'es-toolkit';
import { isReleased } from '../../kube/pod.js';
import { changesOf } from '../../source/history.js';
import { causeOf, type Cause } from '../../status/cause.js';
import { isHaltForHealth, isOver, isStageWait, phaseOf, type Progress, type Reason } from '../../status/status.js';
import { formatTime } from '../../text.js';
import { isGoingBack, isServing, unreplacedPods, type SourceChange } from '../classify.js';
import { isAheadOfHistory } from '../observation.js';
import { withHeldRevision, withRollout } from '../gates/flapping.js';
import { countEchoes } from '../gates/loop.js';
import { stageAfter } from '../gates/stages.js';
import { withInjected } from '../health/injected.js';
import { passedAfter } from '../health/passed.js';
import { analysisAfter } from '../health/readings.js';
import { isAwaitingDrain, isSettled, oldPodsDraining } from '../health/replacements.js';
import { hasCrashed } from '../health/soak.js';
import { followsUpdate } from '../others-updates.js';
import { disrupts, isDown, podsOf, type Action, type NextStep, type RolloutState } from '../step.js';
import { HANDOVER, podsInOperatorsHands } from '../strategies/denials.js';
import { usesNativeUpdate } from '../strategies/strategy.js';
import { readsSnapshots } from '../versioned.js';
import type { Checkpoint } from './checkpoint.js';
import { isOpen, type RecordStatus, type RestartRecord } from './record.js';
import type { Update } from './update.js';

const MOST_CAUSES = 10;

export function recordAfter(state: RolloutState, next: NextStep): RestartRecord {
  const { record, revision } = state;
  const { action, reason } = next;
  const hasEnded = isOver(phaseOf(reason));
  // A rollout that bakes has seen its replacements healthy, so the next edit is a new one to windows and freezes.
  const isBaking = reason === 'Baking';
  const hasFailedLate = state.checkpoint.bake !== undefined && isHaltForHealth(reason);
  const hasBegun = disrupts(action) || (!record.active && (record.update !== undefined || hasFailedLate));
  const noted = hasBegun ? withRollout(state) : reason === 'Flapping' ? withHeldRevision(state) : record;

  return {
    ...noted,
    surgeFailed: hasEnded ? undefined : noted.surgeFailed,
    active: noted.active && !hasEnded && !isBaking,
    update: hasEnded || isBaking ? undefined : updateAfter(state, next),
    passed: passedAfter(state, reason),
    admitted: noted.admitted && mayPodsBeMoving(state, reason),
    echoes: hasEnded ? undefined : countEchoes(state),
    paused: noted.paused && !hasEnded,
    // These three are for one revision. Once another is under way, going back to the first is a new change.
    cancelled: noted.cancelled === revision ? revision : undefined,
    yolo: noted.yolo === revision && !hasEnded ? revision : undefined,
    skipped: noted.skipped?.revision === revision && !hasEnded ? noted.skipped : undefined,
    status: didNothing(reason) && !isOpen(record) ? record.status : statusAfter(state, next),
  };
}

/** A bake has no update under way, and a halt in it is judged by the one that came before. */
function updateAfter(state: RolloutState, { action, reason }: NextStep): Update | undefined {
  const update = state.record.update ?? (isHaltForHealth(reason) ? state.checkpoint.bake?.update : undefined);
  return update && disrupts(action) && !followsUpdate(state) ? { ...update, isAlone: false } : update;
}

/**
 * A new edit may be the fix that the last batch waits for, and others must not lose pods before it. An operator may move
 * a pod that its webhook denied, and a batch that has just failed may have gone through in part.
 */
function mayPodsBeMoving(state: RolloutState, reason: Reason): boolean {
  const { checkpoint, record, live, now } = state;
  if (reason === 'Debouncing')
    return record.active && (!isSettled(state) || live.some((pod) => !isServing(state, pod)));
  if (reason === 'EvictionDenied') return podsInOperatorsHands(state, HANDOVER).length > 0;
  if (reason !== 'ApiUnavailable' && reason !== 'Refused') return phaseOf(reason) === 'Rolling';
  return record.active && checkpoint.refusal?.retries === 0 && now < checkpoint.refusal.retryAt;
}

export function didNothing(reason: Reason): boolean {
  return reason === 'UpToDate' || reason === 'Excluded';
}

function statusAfter(state: RolloutState, next: NextStep): RecordStatus {
  const { record, revision, changedAt, now } = state;
  const { reason, message, until } = next;
  const phase = phaseOf(reason);
  return {
    phase,
    reason,
    message,
    revision,
    since: record.status?.phase === phase ? record.status.since : formatTime(now),
    until,
    progress: progressOf(state, reason),
    ...originOf(state),
    ...stageAfter(state, reason),
    changedAt,
    changes: changesOf(state.sources),
    run: state.run ?? record.status?.run,
    updatedAt: now,
    checkpoint: checkpointAfter(state, next),
  };
}

/** A pod is done once its replacement is healthy. Yolo does not look. */
function progressOf(state: RolloutState, reason: Reason): Progress {
  const { live, stale, upToDate, checkpoint } = state;
  const { total, desired, shortfall } = checkpoint;
  if (phaseOf(reason) === 'Completed') return { done: total - stale.length, total };
  const excluded = live.length - stale.length - upToDate.length;
  const neverStale = Math.max(0, desired - shortfall - excluded - total);
  const healthy = upToDate.filter((pod) => !isDown(state, pod)).length;
  return { done: Math.max(0, Math.min(total - stale.length, healthy - neverStale)), total };
}

/** Once the last stale pod has gone, only the record knows why it went. */
function originOf(state: RolloutState): Pick<RecordStatus, 'sources' | 'causes'> {
  const { record, stored, stale, requested } = state;
  if (stale.length === 0 && !record.update)
    return { sources: record.status?.sources ?? [], causes: record.status?.causes };
  const known = stale.length === 0 && isOpen(stored) ? (record.status?.causes ?? []) : [];
  const causes = uniqBy(
    [...state.causes.map(describeChange), ...known, ...causesOfUpdate(state)],
    ({ source }) => source,
  );
  const byHand = (requested && record.request?.change) || [];
  const sources = [...new Set(causes.map(({ source }) => source).concat(byHand))];
  return { sources, causes: causes.slice(0, MOST_CAUSES) };
}

/** An edit has no keys until it is recorded. */
function causesOfUpdate({ record: { update }, sources }: RolloutState): Cause[] {
  const edits = sources.flatMap((source) => {
    const { id, history } = source;
    if (!history || !update?.edited.includes(id) || isAheadOfHistory(source)) return [];
    const keys = [...history.edits].filter(([, { change }]) => change === history.changes).map(([key]) => key);
    return describeChange({ history, keys });
  });
  // A rollback goes to a source that is not new.
  const added = update?.added.filter(({ source, replaces }) => source !== replaces) ?? [];
  return [...added.map(({ source }) => causeOf(source, [], {})), ...edits];
}

function describeChange({ history, keys }: SourceChange): Cause {
  const [last] = keys.flatMap((key) => history.edits.get(key) ?? []).sort((a, b) => b.at - a.at);
  return causeOf(history.source, keys, { at: last && formatTime(last.at), writer: last?.writer });
}

function checkpointAfter(state: RolloutState, { action, reason }: NextStep): Checkpoint {
  const { checkpoint, soak, now } = state;
  const { batch, health, refusal } = checkpoint;
  const isRefused = reason === refusal?.reason;
  const halted = isHaltForHealth(reason);
  const isGathering = phaseOf(reason) === 'Pending' || reason === 'PauseRequested' || isStageWait(reason);
  // The health timeout runs for as long as replacements are owed, whatever else is waited for. An outage restarts it.
  const isOwed = state.record.active && !isSettled(state) && reason !== 'ApiUnavailable' && reason !== 'NoReplacement';
  const isWaitingForPods = isOwed || action.do === 'watch' || halted || reason === 'NativeRollout';
  const kept: Checkpoint = {
    ...checkpoint,
    ...analysisAfter(state),
    gatheringSince: isGathering ? checkpoint.gatheringSince : undefined,
    queuedAt: action.do === 'queue' ? (checkpoint.queuedAt ?? now) : undefined,
    batch: batch && { ...batch, pods: [] },
    chosen: chosenAfter(state, action),
    health: isWaitingForPods ? health : undefined,
    halted: halted || (checkpoint.halted && action.do !== 'watch' && reason !== 'Baking'),
    isGoingBack: isGoingBack(state) || undefined,
    drainedAt: drainedAt(state),
    bake:
      checkpoint.bake ??
      (reason === 'Baking'
        ? { since: now, template: state.workload.template, update: state.record.update }
        : undefined),
    probation: { passed: !halted && hasSoaked(state), longestRun: soak.longestRun },
    refusal: isRefused ? refusal : undefined,
  };
  if (!disrupts(action)) return kept;
  const pods = podsOf(action).map(({ uid }) => uid);
  return {
    ...kept,
    batch: {
      number: (batch?.number ?? 0) + (pods.length > 0 ? 1 : 0),
      at: now,
      pods,
      isSurge: action.do === 'release' || undefined,
    },
    bake: undefined,
    health: { best: health?.best ?? 0, at: now },
    injected: withInjected(state, checkpoint.injected, action.do === 'annotate' ? state.stale : action.pods, now),
    halted: false,
  };
}

/**
 * Each pod that goes, by this action or at its operator's hands, makes room for one on the revision. Room that is left
 * when no replacement is owed would go to the next scale-up, whatever the rollout waits for by then.
 */
function chosenAfter(state: RolloutState, action: Action): number | undefined {
  const { checkpoint, upToDate } = state;
  const going = new Set([...podsOf(action), ...podsInOperatorsHands(state)].filter((pod) => !isReleased(pod)));
  if (going.size > 0 && readsSnapshots(state)) return Math.max(checkpoint.chosen ?? 0, upToDate.length + going.size);
  const isOwed = !isSettled(state) || podsInOperatorsHands(state, Infinity).length > 0;
  return isOwed || checkpoint.chosen === undefined ? checkpoint.chosen : Math.min(checkpoint.chosen, upToDate.length);
}

/** Whether replacements have shown that this config stays up. */
function hasSoaked(state: RolloutState): boolean {
  const { soak, record, upToDate, checkpoint } = state;
  if (soak.passed) return true;
  if (!record.active || unreplacedPods(state).length >= checkpoint.total || upToDate.every((pod) => isDown(state, pod)))
    return false;
  // A native update does not rest between its batches.
  return usesNativeUpdate(state) ? !upToDate.some((pod) => hasCrashed(state, pod)) : isSettled(state);
}

function drainedAt(state: RolloutState): number | undefined {
  const { checkpoint, now } = state;
  if (isAwaitingDrain(state)) return Math.max(...oldPodsDraining(state).map(({ deleteBy = now }) => deleteBy));
  return checkpoint.drainedAt && Math.min(checkpoint.drainedAt, now);
}
