import { z } from 'zod';
import { objectName } from './fingerprint.js';
import { API_VERSION, listOf, metadataSchema, timeSchema } from './object.js';
import { ALL_REASONS, isOver, PHASES } from './status.js';
import type { WorkloadRef } from './workload.js';

const specSchema = z.object({
  workload: z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string().optional() }),
  /** Pods have been disrupted, and their replacements have not yet been seen healthy. */
  active: z.boolean().default(false),
  /** How many pods there were before that, for a controller that does not say how many it wants. */
  desired: z.number().optional(),
  /** The last `rollkeeper restart`, with the pods that ran when it was asked for. */
  request: z.object({ id: z.string(), pods: listOf(z.string()) }).optional(),
  /** The revision whose rollout was cancelled. */
  cancelled: z.string().optional(),
  /** What the `rollout` strategy last wrote to the pod template. No value means that it removed the annotation. */
  stamp: z.object({ revision: z.string(), value: z.string().optional() }).optional(),
  /** The latest revisions that restarted pods, oldest first. */
  rollouts: listOf(z.object({ revision: z.string(), at: timeSchema })),
  /** Set while the config is flapping: how often the wait has doubled, and the last revision seen. */
  damping: z.object({ doublings: z.number(), revision: z.string(), at: timeSchema }).optional(),
});

const statusSchema = z.object({
  phase: z.enum(PHASES),
  reason: z.enum(ALL_REASONS),
  message: z.string(),
  revision: z.string(),
  /** When this phase began. */
  since: z.string(),
});

/** What the cluster remembers of one workload's restarts, beyond the life of any workflow. */
export const recordSchema = z
  .object({ metadata: metadataSchema, spec: specSchema, status: statusSchema.optional().catch(undefined) })
  .transform(({ metadata: { namespace, name, resourceVersion }, spec, status }) => ({
    namespace,
    name,
    resourceVersion,
    status,
    ...spec,
  }));
export type RestartRecord = z.output<typeof recordSchema>;

export function recordName({ kind, name }: { kind: string; name: string }): string {
  return objectName(`${kind.toLowerCase()}-${name}`);
}

export function blankRecord({ apiVersion, kind, namespace, name }: WorkloadRef, uid?: string): RestartRecord {
  const spec = { workload: { apiVersion, kind, name, uid }, active: false, rollouts: [] };
  return { namespace, name: recordName({ kind, name }), resourceVersion: '', status: undefined, ...spec };
}

export function recordManifest({ namespace, name, resourceVersion, status, ...spec }: RestartRecord): object {
  const dated = (entry: { at: number }): object => ({ ...entry, at: new Date(entry.at).toISOString() });
  return {
    apiVersion: API_VERSION,
    kind: 'RestartRecord',
    // The garbage collector removes the record with its workload.
    metadata: { namespace, name, resourceVersion, ownerReferences: spec.workload.uid ? [spec.workload] : [] },
    spec: { ...spec, rollouts: spec.rollouts.map(dated), damping: spec.damping && dated(spec.damping) },
    status,
  };
}

/** Whether the record tells of a rollout that has not ended. */
export function isOpen(record: RestartRecord | undefined): boolean {
  return record !== undefined && (record.active || (record.status !== undefined && !isOver(record.status.phase)));
}
