/** A released pod is kept only for as long as its surge is wanted. Back in its ReplicaSet, it displaces an extra pod. */
import { isLive, isReleased, isTerminating, type Pod } from '../../kube/pod.js';
import { works } from '../health/pod-health.js';
import { awaitsChecks } from '../health/readings.js';
import { isSettled } from '../health/replacements.js';
import { healthOf, type RolloutState } from '../step.js';
import { isOnBinding } from '../versioned.js';
import { canSurge, isSurgeStuck, purposeOfSurge, shapeOf } from './surge.js';

/** It comes before every other step, and neither a pause nor a gate holds it. */
export function podsToPutBack(state: RolloutState): Pod[] {
  const { pods, record, revision, stale, upToDate } = state;
  const released = pods.filter((pod) => isReleased(pod) && !isTerminating(pod));
  if (released.length === 0) return [];
  const awaitsNothing = upToDate.length === 0 && isSettled(state);
  const isWanted = record.active && record.cancelled !== revision && canSurge(state);
  if (!isWanted || awaitsNothing || isSurgeStuck(state)) return released;
  const isKept = (pod: Pod): boolean | undefined =>
    isTryingUndo(state)
      ? isLive(pod) && pod.release?.purpose.startsWith(shapeOf(state))
      : stale.includes(pod) && pod.release?.purpose === purposeOfSurge(state);
  return released.filter((pod) => !isKept(pod));
}

/** After an automatic undo, the extra pod tries the restored content. If it fails on that too, the edit was not at fault. */
function isTryingUndo(state: RolloutState): boolean {
  const { checkpoint, stale } = state;
  if (!checkpoint.undos || stale.some((pod) => works(healthOf(state, pod)))) return false;
  return stale.length > 0 || !isSettled(state) || awaitsChecks(state);
}

/** The pods that are to make way for these: the extra ones of their ReplicaSet, as far as that has its full number. */
export function displacedBy({ live, checkpoint, standard }: RolloutState, returning: readonly Pod[]): Pod[] {
  const homes = new Set(returning.map(({ release }) => release?.replicaSet.name));
  const own = live.filter((pod) => !isReleased(pod));
  const coming = returning.filter(isLive).length;
  const surplus = Math.min(coming, own.length + coming - checkpoint.desired);
  // One that a scale-up has made since, on content that had passed, is newer and no extra pod.
  const isChosen = (pod: Pod): boolean =>
    standard.histories.some((history) => pod.snapshots?.has(history.source) && !isOnBinding(history, pod));
  return own
    .filter(({ owner }) => homes.has(owner?.name))
    .sort((a, b) => Number(isChosen(b)) - Number(isChosen(a)) || b.createdAt - a.createdAt)
    .slice(0, Math.max(0, surplus));
}
