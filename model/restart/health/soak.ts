/** Healthy means that a pod stayed up. These rules say for how long. */
import { HOUR, SECOND } from '../../duration.js';
import { crashesOf, type Container } from '../../kube/container.js';
import { availableAt, unprobedContainers, upSince, type Pod } from '../../kube/pod.js';
import { START_UP } from '../../source/rereading.js';
import type { Classification } from '../classify.js';

/** The terms on which a rollout trusts its pods. */
export interface Soak {
  /** From `--min-ready`, or the workload's annotation. */
  minReady: number;
  /** The workload's own `minReadySeconds`. */
  ownMinReady: number;
  /** Pods have been taken, so a stale pod may be the replacement for an earlier edit. */
  hasBegun: boolean;
  /** The first batch has stayed up, so from here on a readiness probe is believed. */
  passed: boolean;
  /** The longest that any container has run on this config before it crashed. */
  longestRun: number;
}

/** A run longer than this ended for some other reason than the config that it started on. */
const LONGEST_SUSPECT_RUN = HOUR;
const MARGIN = 5 * SECOND;
/** One or two crashes at start-up are common, and mend themselves. */
const CRASHES_IN_A_LOOP = 3;

/** Tells which config a container ran on. */
export interface Dating extends Pick<Classification, 'changedAt' | 'stale'> {
  /** When the rollout began. */
  beganAt?: number;
}

/** The containers whose last crash says something about the config that they hold now. */
function crashedContainers({ changedAt, stale, beganAt = Infinity }: Dating, pod: Pod): Container[] {
  // A replacement that has sat through an edit and its undo is still on the config that it crashed on.
  const isUnmoved = ({ startedAt = Infinity }: Container): boolean =>
    pod.createdAt > beganAt - SECOND && startedAt < changedAt;
  const isOnSameConfig = (one: Container): boolean =>
    pod.createdAt >= changedAt || (one.lastRun?.startedAt ?? 0) >= changedAt || stale.includes(pod) || isUnmoved(one);
  return pod.containers.filter(
    (one) => crashesOf(one) > 0 && lengthOfLastRun(one) < LONGEST_SUSPECT_RUN && isOnSameConfig(one),
  );
}

function lengthOfLastRun({ lastRun }: Container): number {
  return lastRun ? lastRun.finishedAt - lastRun.startedAt : 0;
}

export function hasCrashed(state: Dating, pod: Pod): boolean {
  return crashedContainers(state, pod).length > 0;
}

/** A run that began as the config was mended may have read the old one. That is cause for distrust, but not for a halt. */
export function keepsCrashing({ changedAt, stale }: Dating, pod: Pod): boolean {
  const surelySince = pod.createdAt >= changedAt ? changedAt : changedAt + START_UP + SECOND;
  return crashedContainers({ changedAt: surelySince, stale }, pod).some(
    (container) => crashesOf(container) >= CRASHES_IN_A_LOOP,
  );
}

export function longestRun(state: Dating, pods: readonly Pod[]): number {
  return Math.max(0, ...pods.flatMap((pod) => crashedContainers(state, pod).map(lengthOfLastRun)));
}

/** How long a pod must stay up to show that it is over crashes that came after runs of this length. */
function recoveryTime(run: number): number {
  return 2 * run + MARGIN;
}

/** It has crashed, and is down or may well be Ready only until the next time. */
export function isCrashing(state: Dating, pod: Pod, now: number): boolean {
  return hasCrashed(state, pod) && now < upSince(pod) + recoveryTime(longestRun(state, [pod]));
}

/** How long a pod must be Ready, with no restart, before it is trusted. */
export function requiredUptime(state: Dating, soak: Soak, pod: Pod): number {
  const { minReady, passed, hasBegun } = soak;
  if (hasCrashed(state, pod))
    return Math.max(minReady, recoveryTime(Math.max(soak.longestRun, longestRun(state, [pod]))));
  const isProbeBelieved = passed && unprobedContainers(pod).length === 0 && pod.containers.every(isOnFirstRun);
  const mayBeReplacement = hasBegun || !state.stale.includes(pod);
  return mayBeReplacement && !isProbeBelieved ? minReady : 0;
}

function isOnFirstRun(container: Container): boolean {
  return crashesOf(container) === 0;
}

/** When the pod will count as available, if it stays up. */
export function trustedAt(state: Dating, soak: Soak, pod: Pod): number {
  const required = requiredUptime(state, soak, pod);
  // Kubernetes rounds its times down to the second.
  return Math.max(availableAt(pod, soak.ownMinReady), required === 0 ? 0 : upSince(pod) + required + SECOND);
}
