/** What a rollout that stands still has left behind. A pause or a cancel ends a halt, and mends no pod. */
import { SECOND } from '../duration.js';
import { isLive, type Pod } from '../kube/pod.js';
import { isOver } from '../status/status.js';
import { isCrashing } from './probation.js';
import type { RecordStatus, RestartRecord } from './record.js';

/** It cannot go on until somebody acts. */
export function isStuck({ phase }: RecordStatus): boolean {
  return phase === 'Halted' || phase === 'Blocked' || phase === 'Held';
}

/** It has taken pods, has not seen their replacements healthy, and is not looking after them now. */
export function hasStoppedMidway({ active, status }: RestartRecord): boolean {
  if (!status || status.phase === 'Rolling' || status.phase === 'Completed') return false;
  return active || status.checkpoint?.halted === true || status.checkpoint?.batch !== undefined;
}

/** Those of the workload's pods that crash on the rollout's config, failed a check, or that it halted for and are not Ready. */
export function failingPods(record: RestartRecord, pods: readonly Pod[], now: number): Pod[] {
  if (!record.status || !hasStoppedMidway(record)) return [];
  const { phase, checkpoint, changedAt = 0, updatedAt = now } = record.status;
  const endedAt = isOver(phase) ? updatedAt : Infinity;
  // Kubernetes rounds its times down to the second.
  const wasHaltedFor = ({ createdAt }: Pod): boolean =>
    checkpoint?.halted === true && createdAt > checkpoint.startedAt - SECOND && createdAt <= endedAt;
  const isFailing = (pod: Pod): boolean =>
    isCrashing({ changedAt, stale: [] }, pod, now) ||
    checkpoint?.failedPods?.includes(pod.uid) === true ||
    (pod.readySince === undefined && wasHaltedFor(pod));
  return pods.filter((pod) => isLive(pod) && isFailing(pod));
}
