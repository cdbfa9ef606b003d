/** What a rollout that stands still has left behind. A pause or a cancel ends a halt, and mends no pod. */
import { SECOND } from '../../duration.js';
import type { Pod } from '../../kube/pod.js';
import { isOver } from '../../status/status.js';
import type { RecordStatus, RestartRecord } from '../record/record.js';
import { podHealth, type Standard } from './pod-health.js';

/** It cannot go on until somebody acts. */
export function isStuck({ phase }: Pick<RecordStatus, 'phase'>): boolean {
  return phase === 'Halted' || phase === 'Blocked' || phase === 'Held';
}

/** It has taken pods, has not seen their replacements healthy, and is not looking after them now. */
export function hasStoppedMidway({ active, status }: RestartRecord): boolean {
  if (!status || status.phase === 'Rolling' || status.phase === 'Completed') return false;
  return active || status.checkpoint?.halted === true || status.checkpoint?.batch !== undefined;
}

/** Those of the workload's pods that are Failing by what the record remembers. It needs no look at the workload. */
export function failingPods(record: RestartRecord, pods: readonly Pod[], now: number): Pod[] {
  if (!record.status || !hasStoppedMidway(record)) return [];
  const { phase, checkpoint, changedAt = 0, updatedAt = now } = record.status;
  const endedAt = isOver(phase) ? updatedAt : Infinity;
  const standard: Standard = {
    now,
    changedAt,
    stale: [],
    soak: { minReady: 0, ownMinReady: 0, hasBegun: true, passed: true, longestRun: 0 },
    onDeadNode: [],
    failedCheck: checkpoint?.failedPods ?? [],
    // Only a pod that the rollout halted for. Kubernetes rounds its times down to the second.
    isLate: ({ createdAt }) =>
      checkpoint?.halted === true && createdAt > checkpoint.startedAt - SECOND && createdAt <= endedAt,
    injected: isOver(phase) ? undefined : checkpoint?.injected,
    histories: [],
    reloads: () => false,
  };
  return pods.filter((pod) => podHealth(standard, pod).is === 'Failing');
}
