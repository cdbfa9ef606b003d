/** One edit to the sources of one name, across the namespaces that are in a stage. */
import { z } from 'zod';
import { compareText, sortedUnique } from '../collections.js';
import { fingerprint, objectName } from '../fingerprint.js';
import { API_VERSION, listOf, metadataSchema } from '../kube/object.js';
import { sourceIdSchema } from '../kube/reference.js';
import type { Stage } from '../policy/stages.js';
import { MOST_REQUESTS, type ControlRequest } from '../status/control.js';
import { causeSchema, partSchema, pastRequestSchema, progressSchema, stageStatusSchema } from '../status/schemas.js';
import { ALL_REASONS, PHASES } from '../status/status.js';
import { formatTime } from '../text.js';
import type { History } from './history.js';

const failureSchema = z.object({
  stage: z.string(),
  namespace: z.string(),
  workload: z.string(),
  message: z.string(),
  at: z.number(),
});
export type StageFailure = z.output<typeof failureSchema>;

const specSchema = z.object({
  source: sourceIdSchema,
  /** With the digests of their new values, or '' for a key that was removed. */
  keys: listOf(z.object({ key: z.string(), digest: z.string() })),
  paused: z.boolean().optional(),
  cancelled: z.boolean().optional(),
  /** The namespaces that it neither waits for nor fails with. */
  skipped: listOf(z.string()),
  requests: listOf(pastRequestSchema),
  /** The last stage that may roll out, once that is no longer the first. */
  released: z.string().optional(),
  failure: failureSchema.optional(),
  /** An undo from before this time is not held against it. */
  resumedAt: z.number().optional(),
  /** The namespaces that have had it, and when the last of them got it. */
  joined: listOf(z.string()),
  joinedAt: z.number().optional(),
  /** What the webhooks were last told of, while that lasts. */
  told: z.string().optional(),
});

const statusSchema = z.object({
  phase: z.enum(PHASES),
  reason: z.enum(ALL_REASONS),
  message: z.string(),
  until: z.string().optional(),
  /** In namespaces. */
  progress: progressSchema,
  causes: z.array(causeSchema).optional(),
  stages: listOf(stageStatusSchema),
  workloads: listOf(partSchema),
  startedAt: z.string(),
  /** When this phase began. */
  since: z.string(),
});
export type StagedStatus = z.output<typeof statusSchema>;

export const stagedChangeSchema = z
  .object({ metadata: metadataSchema, spec: specSchema, status: statusSchema.optional().catch(undefined) })
  .transform(({ metadata: { name, resourceVersion, creationTimestamp }, spec, status }) => ({
    namespace: '',
    name,
    resourceVersion,
    createdAt: creationTimestamp ?? 0,
    ...spec,
    status,
  }));
export type StagedChange = z.output<typeof stagedChangeSchema>;

export function stagedChangeManifest(change: StagedChange): object {
  const { name, resourceVersion, status } = change;
  const metadata = { name, resourceVersion };
  return { apiVersion: API_VERSION, kind: 'StagedChange', metadata, spec: specSchema.parse(change), status };
}

/** Tells it from other edits to the same sources. A digest does not depend on its namespace. */
export function editOf({ keys }: Pick<StagedChange, 'keys'>): string {
  return fingerprint(keys.map(({ key, digest }) => [key, digest])).slice(0, 10);
}

/** The change that the last edit of this key makes, together with the other keys that it changed. */
export function stagedChangeOf({ source, edits, content }: History, key: string): StagedChange {
  const together = [...edits].flatMap(([other, { change }]) => (change === edits.get(key)?.change ? other : []));
  const keys = sortedUnique([key, ...together]).map((one) => ({ key: one, digest: content?.get(one) ?? '' }));
  const name = objectName(`${source.replace('/', '-')}-${editOf({ keys })}`);
  return stagedChangeSchema.parse({ metadata: { name }, spec: { source, keys } });
}

/** Whether a source has the change's values, whatever else it has. */
export function hasEdit(history: History | undefined, { source, keys }: StagedChange): history is History {
  return history?.source === source && keys.every(({ key, digest }) => (history.content?.get(key) ?? '') === digest);
}

/** When a source that has the change's values got them. */
export function editedAt({ edits }: History, { keys }: StagedChange): number {
  return keys.reduce((last, { key }) => Math.max(last, edits.get(key)?.at ?? 0), 0);
}

/** The index of the last stage that may roll out. If that stage is gone, the change finds its place anew. */
export function lastReleased({ released }: StagedChange, stages: readonly Stage[]): number {
  return stages.find(({ name }) => name === released)?.index ?? 0;
}

/** No namespace is to get it until a person says so. */
export function isStopped({ failure, paused, cancelled }: StagedChange): boolean {
  return failure !== undefined || paused === true || cancelled === true;
}

/** `skip` names a namespace. All else that can be skipped belongs to one workload. */
export type StagedRequest = ControlRequest & { namespace?: string };

export function isForStagedChange({ control, namespace }: StagedRequest): boolean {
  return control === 'skip' ? namespace !== undefined : control !== 'yolo';
}

/** A resume lifts a pause, or else a cancel and a failure. That comes back if its workload is still halted. */
export function withStagedRequest(change: StagedChange, request: StagedRequest, now: number): StagedChange {
  const { control, namespace = '', by, reason } = request;
  const entry = { control, namespace: namespace || undefined, by, reason, at: formatTime(now) };
  const asked = { ...change, requests: [...change.requests, entry].slice(-MOST_REQUESTS) };
  if (control === 'pause') return { ...asked, paused: true };
  if (control === 'cancel') return { ...asked, paused: undefined, cancelled: true };
  if (control === 'skip') return { ...asked, skipped: [...new Set([...change.skipped, namespace])].sort(compareText) };
  if (change.paused) return { ...asked, paused: undefined };
  return { ...asked, cancelled: undefined, failure: undefined, resumedAt: now };
}
