import { omit } from 'es-toolkit';
import { z } from 'zod';
import { objectName } from '../../fingerprint.js';
import { API_VERSION, listOf, metadataSchema, timeSchema } from '../../kube/object.js';
import { isSourceId, type SourceId } from '../../kube/reference.js';
import { describeCausesBriefly } from '../../status/cause.js';
import { reportedSchema, type StandardStatus } from '../../status/conditions.js';
import { GATES } from '../../status/control.js';
import { causeSchema, coverageSchema, pastRequestSchema, progressSchema } from '../../status/schemas.js';
import { ALL_REASONS, isOver, isStageWait, PHASES } from '../../status/status.js';
import type { WorkloadRef } from '../../workload/workload.js';
import { checkpointSchema } from './checkpoint.js';
import { pendingRequestSchema, withDefaults } from './pending-request.js';
import { undoneTemplateSchema, updateSchema } from './update.js';

/**
 * What a wait can be about, besides the config, the workload, the policy and people's requests. `suspects` are stale
 * pods that are Ready only for now, and `recording` is an edit that no history tells of yet.
 */
export const TOPICS = ['pods', 'suspects', 'budgets', 'canary', 'queue', 'recording', 'deploy', 'stage'] as const;

export type Topic = (typeof TOPICS)[number];

/** In place of a workflow's run, on a status that the leader has written. */
export const NO_RUN = 'none';

const pastRolloutSchema = z.object({
  startedAt: z.string(),
  endedAt: z.string(),
  phase: z.enum(PHASES),
  reason: z.enum(ALL_REASONS),
  /** Why it had halted, if it did not recover from that. */
  halt: z.enum(ALL_REASONS).optional(),
  message: z.string(),
  revision: z.string(),
  progress: progressSchema.optional(),
  sources: z.array(z.string()).optional(),
  causes: z.array(causeSchema).optional(),
  requests: z.array(pastRequestSchema).optional(),
  stagedChanges: z.array(z.string()).optional(),
});
export type PastRollout = z.output<typeof pastRolloutSchema>;

const specSchema = z.object({
  workload: z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string().optional() }),
  /** Pods have been disrupted, and their replacements have not yet been seen healthy. */
  active: z.boolean().default(false),
  /** How many pods there were before that, for a controller that does not say how many it wants. */
  desired: z.number().optional(),
  /** How many of them were missing or had no node then, and how many were serving. */
  shortfall: z.number().optional(),
  serving: z.number().optional(),
  /** The last `rollkeeper restart`, with the pods that ran when it was asked for. */
  request: z
    .object({
      id: z.string(),
      pods: listOf(z.string()),
      change: z.string().optional(),
      retries: z.array(z.string()).optional(),
    })
    .optional(),
  pendingRequests: z.array(pendingRequestSchema).optional().catch(undefined),
  /** Those that the open rollout has taken up. */
  requests: z.array(pastRequestSchema).optional().catch(undefined),
  skipped: z
    .object({ revision: z.string(), gates: z.array(z.enum([...GATES, 'freeze'])) })
    .optional()
    .catch(undefined),
  /** Why the open rollout last halted, until its pods move again. */
  halt: z
    .object({ reason: z.enum(ALL_REASONS), message: z.string() })
    .optional()
    .catch(undefined),
  /** Oldest first. */
  history: z.array(pastRolloutSchema).optional().catch(undefined),
  paused: z.boolean().optional(),
  /** The revision whose rollout was cancelled, and the one that was yoloed. */
  cancelled: z.string().optional(),
  yolo: z.string().optional(),
  /** By source, the last request to its whole change that this workload has taken up. */
  obeyed: z.record(z.string(), z.number()).optional(),
  /** It holds one of the places of `maxConcurrentRollouts`. Only the leader sets this. */
  admitted: z.boolean().optional(),
  /** What the `rollout` strategy last wrote to the pod template. No value means that it removed the annotation. */
  stamp: z.object({ revision: z.string(), value: z.string().optional() }).optional(),
  /** The revision for which an extra pod found no room. */
  surgeFailed: z.string().optional(),
  update: updateSchema.optional().catch(undefined),
  undone: undoneTemplateSchema.optional().catch(undefined),
  /** The last few configs that its pods have run well on. */
  passed: z.array(z.string()).optional(),
  /** The latest revisions that restarted pods, oldest first. */
  rollouts: listOf(z.object({ revision: z.string(), at: timeSchema })),
  /** How many rollouts in a row were answered by a change, the last of them, and the revision that answered it. */
  echoes: z.object({ count: z.number(), rollout: z.string(), revision: z.string() }).optional(),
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
  until: z.string().optional(),
  progress: progressSchema.optional(),
  causes: z.array(causeSchema).optional().catch(undefined),
  /** The sources whose changes it rolls out, and the time of the latest edit that it reads. */
  sources: z.array(z.string()).optional(),
  changedAt: z.number().optional(),
  /** How far the history of each source had got. */
  changes: coverageSchema.optional(),
  /** The stage of its namespace, and the StagedChanges that it is a part of. */
  stage: z.string().optional(),
  stagedChanges: z.array(z.string()).optional(),
  /** The first run of the workflow that wrote this, and when. */
  run: z.string().optional(),
  updatedAt: z.number().optional(),
  /** Stands for the facts that this step rests on. The leader wakes the workflow when they are others. */
  fingerprint: z.string().optional(),
  /** What those facts are about, what stands for the details that only the message and the progress show, and its end. */
  wait: z
    .object({ about: z.array(z.enum(TOPICS)), details: z.string().optional(), until: z.number().optional() })
    .optional()
    .catch(undefined),
  checkpoint: checkpointSchema.optional().catch(undefined),
});
export type RecordStatus = z.output<typeof statusSchema>;

/** What the cluster remembers of one workload's restarts, beyond the life of any workflow. */
export const recordSchema = z
  .object({
    metadata: metadataSchema.extend({ managedFields: z.unknown().optional() }),
    spec: specSchema,
    status: z
      .unknown()
      .optional()
      .transform((raw) => ({ status: statusSchema.safeParse(raw).data, reported: reportedSchema.parse(raw) })),
  })
  .transform(({ metadata, spec: { pendingRequests, ...spec }, status: { status, reported } }) => ({
    namespace: metadata.namespace,
    name: metadata.name,
    resourceVersion: metadata.resourceVersion,
    status,
    // A record that was never stored has none.
    ...(metadata.generation > 0 && { reported: { ...reported, generation: metadata.generation } }),
    ...spec,
    ...(pendingRequests?.length ? { pendingRequests: withDefaults(pendingRequests, metadata, status) } : {}),
    // A record that 0.1.0 wrote has no `updatedAt`, and tells of these two in its status alone.
    paused: spec.paused ?? (status?.updatedAt === undefined && status?.reason === 'PauseRequested'),
    admitted: spec.admitted ?? (status?.updatedAt === undefined && status?.phase === 'Rolling'),
  }));
export type RestartRecord = z.output<typeof recordSchema>;

export function recordName({ kind, name }: { kind: string; name: string }): string {
  return objectName(`${kind.toLowerCase()}-${name}`);
}

export function workloadOf({ namespace, workload: { apiVersion, kind, name } }: RestartRecord): WorkloadRef {
  return { apiVersion, kind, namespace, name };
}

export function blankRecord({ apiVersion, kind, namespace, name }: WorkloadRef, uid?: string): RestartRecord {
  const spec = {
    workload: { apiVersion, kind, name, uid },
    active: false,
    paused: false,
    admitted: false,
    rollouts: [],
  };
  return { namespace, name: recordName({ kind, name }), resourceVersion: '', status: undefined, ...spec };
}

/** What must outlive the loss of a record, or its rollout would pass a pause, or succeed with pods that are down. */
export interface RecordBackup {
  uid?: string;
  active: boolean;
  paused: boolean;
}

export function backupOf({ workload: { uid }, active, paused }: RestartRecord): RecordBackup | undefined {
  return active || paused ? { uid, active, paused } : undefined;
}

export function withBackup(record: RestartRecord, last: RecordBackup | undefined): RestartRecord {
  const isLost = last !== undefined && last.uid === record.workload.uid && !record.status;
  return isLost ? { ...record, active: last.active, paused: last.paused } : record;
}

export function recordManifest(record: RestartRecord, conditions?: StandardStatus): object {
  const { namespace, name, resourceVersion, status, ...spec } = omit(record, ['reported']);
  const dated = (entry: { at: number }): object => ({ ...entry, at: new Date(entry.at).toISOString() });
  return {
    apiVersion: API_VERSION,
    kind: 'RestartRecord',
    // The garbage collector removes the record with its workload.
    metadata: { namespace, name, resourceVersion, ownerReferences: spec.workload.uid ? [spec.workload] : [] },
    spec: { ...spec, rollouts: spec.rollouts.map(dated), damping: spec.damping && dated(spec.damping) },
    status: status ? { ...status, columns: columnsOf(status), ...conditions } : conditions,
  };
}

/** A column of `kubectl get` can show only one field. */
function columnsOf({ progress, causes }: RecordStatus): object {
  return { progress: progress && `${progress.done}/${progress.total}`, cause: causes && describeCausesBriefly(causes) };
}

/** Its place in the queue. A record that 0.1.0 wrote has only the time at which it began to wait. */
export function queuedAtOf({ status }: RestartRecord): number | undefined {
  return status?.checkpoint?.queuedAt ?? (status?.reason === 'Queued' ? Date.parse(status.since) : undefined);
}

/** Whether the record tells of a rollout that has not ended. */
export function isOpen(record: RestartRecord | undefined): boolean {
  return record !== undefined && (record.active || (record.status !== undefined && !isOver(record.status.phase)));
}

/** Its latest rollout has had no workflow, since it has only waited for others. */
export function isUnstarted(record: RestartRecord | undefined): boolean {
  return record?.status?.run === NO_RUN;
}

export function rolledSources(record: RestartRecord | undefined): SourceId[] {
  return record?.status?.sources?.filter(isSourceId) ?? [];
}

export function openSources(record: RestartRecord | undefined): SourceId[] {
  return isOpen(record) ? rolledSources(record) : [];
}

/** The sources whose changes need a workflow on its account. One that waits for its stage needs none yet. */
export function startedSources(record: RestartRecord | undefined): SourceId[] {
  return record?.status && isUnstarted(record) && isStageWait(record.status.reason) ? [] : openSources(record);
}
