import { compareText, partition } from '../../collections.js';
import { isReleased, namesOf, ordinalOf, type Pod } from '../../kube/pod.js';
import { count, enumerate } from '../../text.js';
import { adapterFor } from '../../workload/adapters/index.js';
import { isServing, type Classification } from '../classify.js';
import { hasCrashed } from '../health/soak.js';
import { healthOf, healthTimeout, isDown, type NextStep, type RolloutState } from '../step.js';
import { holdsPassedContent } from '../versioned.js';
import { isLikelyRefused, podsInOperatorsHands } from './denials.js';
import { floorOf, largestBatch } from './limits.js';

/**
 * One fixed order, highest ordinal first as StatefulSets go. Two attempts that overlap therefore pick
 * the same pods, and not one half each.
 */
export function inEvictionOrder(pods: readonly Pod[]): Pod[] {
  const rank = (pod: Pod): number => (adapterFor(pod.owner).hasOrdinals ? ordinalOf(pod) : 0);
  return pods.toSorted((a, b) => rank(b) - rank(a) || compareText(a.name, b.name));
}

/**
 * Stale pods that cost nothing to replace, since they serve no traffic. An ordered StatefulSet offers only
 * the lowest, as it re-creates no pod above an unready one.
 */
export function brokenPods(state: RolloutState): Pod[] {
  const broken = inEvictionOrder(state.stale.filter((pod) => !isServing(state, pod) && !isWorthAWait(state, pod)));
  return state.workload.ordered ? broken.slice(-1) : broken;
}

/** Stale pods that are Ready, but perhaps only until their next crash, or that have failed a check. */
export function suspectPods(state: RolloutState): Pod[] {
  const isSuspect = (pod: Pod): boolean => healthOf(state, pod).is === 'Failing' && !isWorthAWait(state, pod);
  return inEvictionOrder(state.stale.filter((pod) => isServing(state, pod) && isSuspect(pod)));
}

/** A pod that is down on content which has passed is on its way up, or still a better hope than one on the candidate. */
export function isWorthAWait(state: RolloutState, pod: Pod): boolean {
  if (!isDown(state, pod) || !holdsPassedContent(state, pod)) return false;
  const isStarting = !hasCrashed(state, pod) && state.now < pod.createdAt + healthTimeout(state);
  return isStarting || state.upToDate.some((other) => isDown(state, other));
}

/** The stale pods that could go, from the least to the most valuable. */
export function candidatesOf(state: RolloutState): Pod[] {
  const sound = inEvictionOrder(state.stale.filter((pod) => !isDown(state, pod)));
  return [...brokenPods(state), ...suspectPods(state), ...partition(sound, isReleased).flat()];
}

/** An ordered StatefulSet would not bring this pod back, because one before it is stuck on a dead node. */
export function isBehindDeadNode({ workload, onDeadNode }: Classification, pod: Pod): boolean {
  return workload.ordered && onDeadNode.some((other) => ordinalOf(other) < ordinalOf(pod));
}

function wouldComeBack(state: RolloutState, pod: Pod): boolean {
  const { workload, live, draining } = state;
  if (!workload.ordered) return true;
  const before = live.filter((other) => ordinalOf(other) < ordinalOf(pod) && isServing(state, other));
  return draining.length === 0 && before.length >= ordinalOf(pod) - workload.firstOrdinal;
}

/**
 * The floor check, which every eviction of a serving pod passes. Of these pods it gives those that can go together
 * and leave the floor of serving pods, and the floor of trusted ones.
 */
export function aboveFloor(state: RolloutState, pods: readonly Pod[]): Pod[] {
  const [serving, broken] = partition(pods, (pod) => isServing(state, pod));
  const [suspect, trusted] = partition(
    serving.filter((pod) => wouldComeBack(state, pod)),
    (pod) => isDown(state, pod),
  );
  const leaving = podsInOperatorsHands(state).filter((pod) => isServing(state, pod) && !pods.includes(pod)).length;
  const floor = floorOf(state) + leaving;
  const spareTrusted = state.available.size - floor;
  const spareServing = state.live.filter((pod) => isServing(state, pod)).length - floor;
  // A released pod has its replacement already.
  const size = largestBatch(state) + pods.filter(isReleased).length;
  const spare = Math.min(spareServing, size - broken.length - leaving);
  return [...broken, ...[...suspect, ...trusted.slice(0, Math.max(0, spareTrusted))].slice(0, Math.max(0, spare))];
}

/** Pods that are likely to be refused are asked for only when no other can go. */
export function nextBatch(state: RolloutState): Pod[] {
  const [refused, free] = partition(candidatesOf(state), (pod) => isLikelyRefused(state, pod));
  const batch = aboveFloor(state, free);
  if (batch.length > 0) return batch;
  const leaving = podsInOperatorsHands(state);
  return aboveFloor(state, leaving.length > 0 ? refused.filter((pod) => leaving.includes(pod)) : refused);
}

export function evict(state: Classification, pods: Pod[]): NextStep {
  const message = `Replacing ${count(pods.length, 'pod')} ${describeCause(state)}: ${namesOf(pods)}.`;
  return { action: { do: 'evict', pods }, reason: 'Replacing', message };
}

export function describeCause({ causes, record }: Classification): string {
  const changes = [
    ...causes.map(({ history, keys }) => `${history.source} (${enumerate(keys)})`),
    ...(record.update?.added.map(({ source }) => source) ?? []),
  ];
  return changes.length > 0 ? `for a change to ${enumerate(changes)}` : 'on request';
}
