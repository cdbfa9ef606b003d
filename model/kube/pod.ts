import { z } from 'zod';
import { SECOND } from '../duration.js';
import { fingerprint } from '../fingerprint.js';
import { count, enumerate } from '../text.js';
import { containersOf, containerStatusesSchema, crashesOf, type Container } from './container.js';
import { deployOrderOf } from './deploy-order.js';
import { GROUP, listOf, metadataSchema, timeSchema, type Owner, type Strings } from './object.js';
import { placementOf, placementSchema, type Placement } from './placement.js';
import { claimsOf, podSpecSchema, readsOf, type Read, type SourceId } from './reference.js';
import { throughSnapshots } from './snapshots.js';

/** What the `rollout` strategy writes to a pod template. */
export const TEMPLATE_ANNOTATION = `${GROUP}/config-digest`;

/** The label of a pod that serves on outside its ReplicaSet, while that starts another in its place. */
export const RELEASED = `${GROUP}/released`;
/** The annotation that holds its way back. */
export const RELEASED_FROM = `${GROUP}/released-from`;
/** The label by which a Deployment's ReplicaSet selects its pods. */
export const TEMPLATE_HASH = 'pod-template-hash';

export interface Release {
  /** Stands for the config, the template and the scale that it was released under. */
  purpose: string;
  replicaSet: { name: string; uid: string; hash: string };
}

export interface Pod {
  namespace: string;
  name: string;
  uid: string;
  labels: Strings;
  owner?: Owner;
  release?: Release;
  node?: string;
  createdAt: number;
  /** For a terminating pod, the end of its grace period. */
  deleteBy?: number;
  phase: string;
  /** Absent while the pod is not Ready. */
  readySince?: number;
  /** False for the pods of Jobs and pipelines, which run to an end. */
  longRunning: boolean;
  containers: Container[];
  /** The kubelet's or scheduler's one-word reason why it is not ready. Their messages can quote config, so none is kept. */
  trouble?: string;
  /** The readiness gate that keeps it unready, although all its containers are. */
  closedGate?: string;
  /** It has no node because of what other pods hold: a port, a volume or a place, or else CPU or memory. */
  unschedulable?: 'conflict' | 'capacity';
  reads: Read[];
  /** By source, the digest of the snapshot that it reads in its place. */
  snapshots?: ReadonlyMap<SourceId, string>;
  needs: Needs;
  templateAnnotation?: string;
  deployOrder?: number;
  /** Stands for the config hashes that Helm or the annotator put in its template. */
  checksums?: string;
  /** Stands for the images of its containers. */
  images: string;
}

/** What must be there for another pod like it to start. */
export interface Needs {
  claims: string[];
  serviceAccount?: string;
  priorityClass?: string;
  runtimeClass?: string;
  placement?: Placement;
}

const conditionSchema = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().default(''),
  lastTransitionTime: timeSchema.nullish(),
});

export const podSchema = z
  .object({
    metadata: metadataSchema,
    spec: podSpecSchema.extend({
      ...placementSchema.shape,
      serviceAccountName: z.string().optional(),
      priorityClassName: z.string().optional(),
      runtimeClassName: z.string().optional(),
      nodeName: z.string().optional(),
      restartPolicy: z.string().default('Always'),
      readinessGates: listOf(z.object({ conditionType: z.string() })),
    }),
    status: z
      .object({
        phase: z.string().default('Pending'),
        conditions: listOf(conditionSchema),
        containerStatuses: containerStatusesSchema,
        initContainerStatuses: containerStatusesSchema,
      })
      .prefault({}),
  })
  .transform(({ metadata, spec, status }): Pod => {
    const createdAt = metadata.creationTimestamp ?? 0;
    const ready = status.conditions.find(({ type, status }) => type === 'Ready' && status === 'True');
    const unscheduled = status.conditions.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
    const containers = [
      ...containersOf(spec.initContainers, status.initContainerStatuses, 'init'),
      ...containersOf(spec.containers, status.containerStatuses, 'main'),
    ];
    const isTrue = (wanted: string): boolean =>
      status.conditions.some(({ type, status }) => type === wanted && status === 'True');
    const gates = containers.every(({ ready }) => ready) ? spec.readinessGates : [];
    return {
      namespace: metadata.namespace,
      name: metadata.name,
      uid: metadata.uid,
      labels: metadata.labels,
      owner: metadata.ownerReferences.find(({ controller }) => controller),
      release: releaseOf(metadata),
      node: spec.nodeName,
      createdAt,
      deleteBy: metadata.deletionTimestamp,
      phase: status.phase,
      readySince: ready && (ready.lastTransitionTime ?? createdAt),
      longRunning: spec.restartPolicy === 'Always',
      containers,
      trouble: containers.find(({ waiting }) => waiting)?.waiting ?? unscheduled?.reason,
      closedGate: gates.find(({ conditionType }) => !isTrue(conditionType))?.conditionType,
      unschedulable: unscheduled && shortageIn(unscheduled.message),
      ...throughSnapshots(readsOf(spec), metadata.annotations),
      needs: {
        claims: claimsOf(spec),
        serviceAccount: spec.serviceAccountName,
        priorityClass: spec.priorityClassName,
        runtimeClass: spec.runtimeClassName,
        placement: placementOf(spec),
      },
      templateAnnotation: metadata.annotations[TEMPLATE_ANNOTATION],
      deployOrder: deployOrderOf(metadata.annotations),
      checksums: checksumsOf(metadata.annotations),
      images: fingerprint([...spec.initContainers, ...spec.containers].map(({ image }) => image)),
    };
  });

function releaseOf({ labels, annotations }: z.output<typeof metadataSchema>): Release | undefined {
  const purpose = labels[RELEASED];
  const [name, uid, hash] = annotations[RELEASED_FROM]?.split(' ') ?? [];
  return purpose && name && uid && hash ? { purpose, replicaSet: { name, uid, hash } } : undefined;
}

/** The scheduler gives its reasons as text only. */
function shortageIn(message: string): Pod['unschedulable'] {
  if (/free ports|anti-affinity rules|ReadWriteOncePod|no available disk/.test(message)) return 'conflict';
  if (/Insufficient |Too many pods|max volume count/.test(message)) return 'capacity';
  return message.includes('topology spread') ? 'conflict' : undefined;
}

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

export function isScheduled(pod: Pod): boolean {
  return pod.node !== undefined;
}

export function isReleased(pod: Pod): boolean {
  return pod.release !== undefined;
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

/** Since when it has been Ready with no restart. A restart can be over before the kubelet reports the pod unready. */
export function upSince({ readySince = Infinity, containers }: Pod): number {
  return Math.max(readySince, ...containers.map(({ startedAt = 0 }) => startedAt));
}

/** The names of the containers that are Ready whenever they run. */
export function unprobedContainers({ containers }: Pod): string[] {
  return containers.filter(({ longRunning, hasProbe }) => longRunning && !hasProbe).map(({ name }) => name);
}

/** From then on it is long past its grace period: no kubelet is there to confirm that it stopped. */
export function overdueAt({ deleteBy = Infinity }: Pod): number {
  return deleteBy + 30 * SECOND;
}

export function isOverdue(pod: Pod, now: number): boolean {
  return now >= overdueAt(pod);
}

export function ordinalOf(pod: Pod): number {
  return Number(/-(\d+)$/.exec(pod.name)?.[1] ?? 0);
}

export function describePod(pod: Pod): string {
  if (isTerminating(pod)) return `${pod.name} (Terminating)`;
  if (pod.readySince === undefined && pod.closedGate)
    return `${pod.name} (held by the readiness gate ${pod.closedGate})`;
  if (pod.readySince === undefined)
    return `${pod.name} (${pod.trouble ?? (pod.phase === 'Running' ? 'not ready' : pod.phase)})`;
  const crashes = Math.max(0, ...pod.containers.map(crashesOf));
  return `${pod.name} (${crashes > 0 ? `Ready again after ${count(crashes, 'restart')}` : 'not yet available'})`;
}

export function namesOf(pods: readonly Pod[]): string {
  return enumerate(pods.map(({ name }) => name));
}
