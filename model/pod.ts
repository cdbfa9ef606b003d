import { z } from 'zod';
import { SECOND } from './duration.js';
import { fingerprint } from './fingerprint.js';
import { GROUP, listOf, metadataSchema, timeSchema, type Owner, type Strings } from './object.js';
import { podSpecSchema, readsOf, type Read } from './reference.js';

/** What the `rollout` strategy writes to a pod template. */
export const STAMP_ANNOTATION = `${GROUP}/config-digest`;

export interface Pod {
  namespace: string;
  name: string;
  uid: string;
  labels: Strings;
  owner?: Owner;
  node?: string;
  createdAt: number;
  /** For a terminating pod, the end of its grace period. */
  deleteBy?: number;
  phase: string;
  /** Absent while the pod is not Ready. */
  readySince?: number;
  /** False for the pods of Jobs and pipelines, which run to an end. */
  longRunning: boolean;
  /** The restarts of its containers that are not ready. */
  restarts: number;
  /** The kubelet's or scheduler's one-word reason why it is not ready. Their messages can quote config, so none is kept. */
  trouble?: string;
  reads: Read[];
  stamp?: string;
  /** Stands for the config hashes that Helm or the annotator put in its template. */
  checksums?: string;
}

const containerStatusSchema = z.object({
  ready: z.boolean().default(false),
  restartCount: z.number().default(0),
  state: z.object({ waiting: z.object({ reason: z.string().optional() }).optional() }).prefault({}),
});

const conditionSchema = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  lastTransitionTime: timeSchema.nullish(),
});

export const podSchema = z
  .object({
    metadata: metadataSchema,
    spec: podSpecSchema.extend({ nodeName: z.string().optional(), restartPolicy: z.string().default('Always') }),
    status: z
      .object({
        phase: z.string().default('Pending'),
        conditions: listOf(conditionSchema),
        containerStatuses: listOf(containerStatusSchema),
        initContainerStatuses: listOf(containerStatusSchema),
      })
      .prefault({}),
  })
  .transform(({ metadata, spec, status }): Pod => {
    const createdAt = metadata.creationTimestamp ?? 0;
    const ready = status.conditions.find(({ type, status }) => type === 'Ready' && status === 'True');
    const unscheduled = status.conditions.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
    const unready = [...status.initContainerStatuses, ...status.containerStatuses].filter(({ ready }) => !ready);
    return {
      namespace: metadata.namespace,
      name: metadata.name,
      uid: metadata.uid,
      labels: metadata.labels,
      owner: metadata.ownerReferences.find(({ controller }) => controller),
      node: spec.nodeName,
      createdAt,
      deleteBy: metadata.deletionTimestamp,
      phase: status.phase,
      readySince: ready && (ready.lastTransitionTime ?? createdAt),
      longRunning: spec.restartPolicy === 'Always',
      restarts: Math.max(0, ...unready.map(({ restartCount }) => restartCount)),
      trouble: unready.find(({ state }) => state.waiting)?.state.waiting?.reason ?? unscheduled?.reason,
      reads: readsOf(spec),
      stamp: metadata.annotations[STAMP_ANNOTATION],
      checksums: checksumsOf(metadata.annotations),
    };
  });

function checksumsOf(annotations: Strings): string | undefined {
  const hashes = Object.entries(annotations).filter(([key]) => /^checksum\/|\/hash-/.test(key));
  return hashes.length > 0 ? fingerprint(hashes) : undefined;
}

export function isTerminating(pod: Pod): boolean {
  return pod.deleteBy !== undefined;
}

export function isFinished(pod: Pod): boolean {
  return pod.phase === 'Succeeded' || pod.phase === 'Failed';
}

export function isLive(pod: Pod): boolean {
  return !isTerminating(pod) && !isFinished(pod);
}

export function isMirror(pod: Pod): boolean {
  return pod.owner?.kind === 'Node';
}

/** Whether a controller would put a new pod in this one's place. */
export function isReplaceable(pod: Pod): boolean {
  return pod.owner !== undefined && pod.owner.kind !== 'Job' && !isMirror(pod) && pod.longRunning;
}

/** When the pod will have been Ready for `minReady`, if it stays so. */
export function availableAt(pod: Pod, minReady: number): number {
  if (!isLive(pod) || pod.phase !== 'Running' || pod.readySince === undefined) return Infinity;
  // With nothing to wait for, a kubelet's clock that runs ahead of ours must not matter.
  return minReady === 0 ? 0 : pod.readySince + minReady;
}

/** One crash at start-up is common and mends itself, so it is not yet a loop. */
export function isCrashLooping(pod: Pod): boolean {
  return pod.restarts >= (pod.trouble === 'CrashLoopBackOff' ? 2 : 3);
}

/** Long past its grace period: no kubelet is there to confirm that it stopped. */
export function isOverdue(pod: Pod, now: number): boolean {
  return pod.deleteBy !== undefined && now > pod.deleteBy + 30 * SECOND;
}

export function ordinalOf(pod: Pod): number {
  return Number(/-(\d+)$/.exec(pod.name)?.[1] ?? 0);
}

export function describePod(pod: Pod): string {
  const state = isTerminating(pod) ? 'Terminating' : pod.phase === 'Running' ? 'not ready' : pod.phase;
  return `${pod.name} (${pod.trouble ?? (pod.readySince === undefined ? state : 'not yet available')})`;
}
