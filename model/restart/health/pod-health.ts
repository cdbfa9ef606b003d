/** The one judge of a pod. A rollout, a canary, a revision, `wait` and the metrics all ask it. */
import { isLive, isScheduled, type Pod } from '../../kube/pod.js';
import { readsKey, type Read, type SourceId } from '../../kube/reference.js';
import { readsOfSource, type Selection } from '../../policy/selection.js';
import { staleKeys, type History } from '../../source/history.js';
import { VOLUME_LAG } from '../../source/rereading.js';
import type { Injected } from '../record/checkpoint.js';
import { missingContainers } from './injected.js';
import { hasCrashed, keepsCrashing, trustedAt, type Dating, type Soak } from './soak.js';

/** From the one that tells most to the one that tells least. */
export type Fault = 'MissingContainer' | 'CrashLoop' | 'CheckFailed' | 'Crashed' | 'NotReady';

export interface PodHealth {
  /** A pod is Lost when it is going, or its node is dead. It is Soaking when it is Ready and lacks nothing but time. */
  is: 'Starting' | 'Soaking' | 'Healthy' | 'Failing' | 'Lost';
  /** Why it is Failing. */
  fault?: Fault;
  /** Its own containers keep it down: no scheduler, image, volume, injector or readiness gate does. */
  failsByItself: boolean;
  /** Whether it holds the value that this key has now. With no key, whether it reads the source at all. */
  hasRead(source: SourceId, key?: string): boolean;
}

/** What a pod is held to. */
export interface Standard extends Dating {
  now: number;
  soak: Soak;
  onDeadNode: readonly Pod[];
  /** The UIDs of the pods that have failed a check. */
  failedCheck: readonly string[];
  /** Whether it has had all the time that it gets to turn Ready. */
  isLate(pod: Pod): boolean;
  injected?: Injected;
  histories: readonly History[];
  selection?: Selection;
  /** Whether the app is known to take up new files through this read. */
  reloads(read: Read): boolean;
}

export function podHealth(standard: Standard, pod: Pod): PodHealth {
  const hasRead = (source: SourceId, key?: string): boolean => holds(standard, pod, source, key);
  if (!isLive(pod) || standard.onDeadNode.includes(pod)) return { is: 'Lost', failsByItself: false, hasRead };
  const hasStayedUp = trustedAt(standard, standard.soak, pod) <= standard.now;
  const fault = faultOf(standard, pod, hasStayedUp);
  if (fault) return { is: 'Failing', fault, failsByItself: isOwnFault(pod, fault), hasRead };
  const is = hasStayedUp ? 'Healthy' : pod.readySince === undefined ? 'Starting' : 'Soaking';
  return { is, failsByItself: false, hasRead };
}

/** It serves, and nothing is known against it. */
export function works({ is }: PodHealth): boolean {
  return is === 'Soaking' || is === 'Healthy';
}

/** It is not merely starting: it has failed, or something stands in the way of its start. */
export function isBroken({ is }: PodHealth, { trouble }: Pod): boolean {
  const isHeldUp = trouble !== undefined && trouble !== 'ContainerCreating' && trouble !== 'PodInitializing';
  return is === 'Failing' || is === 'Lost' || (is === 'Starting' && isHeldUp);
}

function faultOf(standard: Standard, pod: Pod, hasStayedUp: boolean): Fault | undefined {
  if (missingContainers(standard.injected, pod).length > 0) return 'MissingContainer';
  if (!hasStayedUp && keepsCrashing(standard, pod)) return 'CrashLoop';
  if (standard.failedCheck.includes(pod.uid)) return 'CheckFailed';
  if (!hasStayedUp && hasCrashed(standard, pod)) return 'Crashed';
  return pod.readySince === undefined && standard.isLate(pod) ? 'NotReady' : undefined;
}

function isOwnFault(pod: Pod, fault: Fault): boolean {
  if (fault === 'MissingContainer' || pod.containers.some(({ waiting }) => waiting?.includes('Image'))) return false;
  if (fault !== 'NotReady') return true;
  const isInitializing = pod.containers.some(
    ({ longRunning, startedAt, lastRun }) => !longRunning && startedAt !== undefined && !lastRun,
  );
  return isInitializing || (pod.phase === 'Running' && !pod.trouble && pod.closedGate === undefined);
}

function holds(standard: Standard, pod: Pod, source: SourceId, key?: string): boolean {
  const { histories, selection, now } = standard;
  const reads = readsOfSource(pod.reads, selection, source).filter((read) => key === undefined || readsKey(read, key));
  if (reads.length === 0 || !isScheduled(pod)) return false;
  const history = histories.find((one) => one.source === source);
  if (!history || key === undefined || !staleKeys(history, pod.uid, reads).includes(key)) return true;
  // A pod that is left to reload its files has them once the kubelet has renewed them.
  const renewedAt = (history.edits.get(key)?.at ?? Infinity) + VOLUME_LAG;
  return reads.every((read) => standard.reloads(read)) && now >= renewedAt;
}
