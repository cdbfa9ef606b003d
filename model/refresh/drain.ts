import { z } from 'zod';
import { GROUP } from '../kube/object.js';
import { isFinished, isMirror, isOverdue, type Pod } from '../kube/pod.js';

/** By instance, when its drain began, or RELEASED. */
export type Drains = Record<string, number>;
export const RELEASED = 0;

/** On a Node. It outlasts the worker, which a drain may evict, and is shared by all who drain that Node. */
export const DRAIN_ANNOTATION = `${GROUP}/drain`;

const drainRecordSchema = z.object({
  /** A later instance can get the same Node, which is named after its address. */
  instance: z.string(),
  since: z.number(),
  timeout: z.number(),
  /** The UIDs of the pods that were there when it was cordoned. */
  pods: z.array(z.string()),
});
export type DrainRecord = z.output<typeof drainRecordSchema>;

/** One that cannot be read counts as none, and so is written anew. */
export function parseDrainRecord(text = ''): DrainRecord | undefined {
  try {
    return drainRecordSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function mustLeave(pod: Pod): boolean {
  return pod.owner?.kind !== 'DaemonSet' && !isMirror(pod) && !isFinished(pod);
}

/** A pod that tolerates the cordon comes straight back, and one on a dead node never finishes terminating. */
export function holdsUp(pod: Pod, { pods }: DrainRecord, now: number): boolean {
  return mustLeave(pod) && pods.includes(pod.uid) && !isOverdue(pod, now);
}

/** The worker or the bundled Temporal, without which no drain goes on. */
export function isOwn({ namespace, labels }: Pod, systemNamespace: string): boolean {
  return namespace === systemNamespace && labels['app.kubernetes.io/name'] === 'rollkeeper';
}
