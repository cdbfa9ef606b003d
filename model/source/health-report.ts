/**
 * The verdict that `--report-health` keeps on a ConfigMap, for the scripts in `deploy/gitops/`.
 *
 * Those cannot hash, so they tell from `managedFields` whether it is about the present values. It is if our entry is of a
 * later second than that of every writer of values, and each of those still owns as many keys: a removal leaves no time.
 */
import { z } from 'zod';
import { SECOND } from '../duration.js';
import { fingerprint } from '../fingerprint.js';
import { GROUP, listOf, type Strings } from '../kube/object.js';
import { truncate } from '../text.js';
import { UNDO_MANAGER } from './revisions.js';

export const HEALTH_MANAGER = 'rollkeeper-health';
/** `"false"` on a ConfigMap does without a verdict, and `"true"` has the tools wait for one from its creation on. */
export const REPORT_HEALTH = `${GROUP}/report-health`;

const ANNOTATIONS = {
  status: `${GROUP}/health`,
  message: `${GROUP}/health-message`,
  keys: `${GROUP}/health-keys`,
  /** The resourceVersion that was judged. Only a write that changes something is dated. */
  version: `${GROUP}/health-version`,
};
/** Our entry owns this field, which is never set. So it outlasts a replace, and shows that a verdict is to come. */
const NEVER_SET = { 'f:metadata': { 'f:annotations': { [`f:${GROUP}/health-expected`]: {} } } };
const LONGEST_MESSAGE = 1000;

/** `AwaitingDeploy` lets Argo CD go on to the wave that the pods wait for. To Flux it is Progressing. */
const statusSchema = z.enum(['Progressing', 'AwaitingDeploy', 'Healthy', 'Degraded']);

export interface Health {
  status: z.output<typeof statusSchema>;
  message: string;
}

export interface HealthReport {
  /** Absent when it is of earlier values, or has been wiped. */
  health?: Health;
  reportedAt: number;
  /** The API server dates writes to the second, so a verdict that is written before this time does not count. */
  settlesAt: number;
}

const ownedSchema = z.record(z.string(), z.unknown());
export const managedFieldsSchema = listOf(
  z.looseObject({
    manager: z.string().optional(),
    time: z.string().optional(),
    fieldsV1: z.looseObject({ 'f:data': ownedSchema.optional(), 'f:binaryData': ownedSchema.optional() }).optional(),
  }),
);
type Entry = z.output<typeof managedFieldsSchema>[number];

export interface Reported {
  resourceVersion: string;
  annotations: Strings;
  managedFields: Entry[];
}

export function healthOf(status: Health['status'], message: string): Health {
  return { status, message: truncate(message, LONGEST_MESSAGE) };
}

export function isHealthEntry({ manager }: { manager?: string }): boolean {
  return manager === HEALTH_MANAGER;
}

export function withoutReport(annotations: Strings): Strings {
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => !Object.values(ANNOTATIONS).includes(key)));
}

/** What the scripts make of it. */
export function reportOn({ annotations, managedFields }: Reported): HealthReport | undefined {
  const ours = managedFields.find(isHealthEntry);
  if (!ours) return undefined;
  const reportedAt = timeOf(ours);
  const status = statusSchema.safeParse(annotations[ANNOTATIONS.status]).data;
  const settlesAt = Math.max(0, ...writersAmong(managedFields).map(timeOf)) + SECOND;
  const isCurrent = annotations[ANNOTATIONS.keys] === keyCounts(managedFields) && reportedAt >= settlesAt;
  return {
    health: status && isCurrent ? { status, message: annotations[ANNOTATIONS.message] ?? '' } : undefined,
    reportedAt,
    settlesAt,
  };
}

/** A merge patch that holds only for the version that was judged. With no `health`, it leaves nothing of ours. */
export function reportingPatch({ resourceVersion, managedFields }: Reported, health: Health | undefined): object {
  const others = managedFields.filter((entry) => !isHealthEntry(entry));
  const values = health && { ...health, keys: keyCounts(managedFields), version: resourceVersion };
  const annotations = Object.fromEntries(
    Object.entries(ANNOTATIONS).map(([field, key]) => [key, values?.[field as keyof typeof ANNOTATIONS] ?? null]),
  );
  const blank = { manager: HEALTH_MANAGER, operation: 'Update', apiVersion: 'v1', fieldsType: 'FieldsV1' };
  const ours = managedFields.find(isHealthEntry) ?? { ...blank, fieldsV1: NEVER_SET };
  // The API server takes an empty list to mean no change, and one empty entry to mean none.
  const entries = health ? [...others, ours] : others.length > 0 ? others : [{}];
  return { metadata: { resourceVersion, annotations, managedFields: entries } };
}

/** Stands for a resourceVersion, where a verdict that was written since is not to count as a write. */
export function versionBesideReport({ uid, resourceVersion, managedFields }: Reported & { uid: string }): string {
  const others = managedFields.filter((entry) => !isHealthEntry(entry));
  return others.length > 0 ? fingerprint([uid, others]) : resourceVersion;
}

/** An undo hands its keys back to their owners, with the times that those had. */
function writersAmong(managedFields: Entry[]): Entry[] {
  return managedFields.filter(
    ({ manager, fieldsV1 = {} }) => manager === UNDO_MANAGER || 'f:data' in fieldsV1 || 'f:binaryData' in fieldsV1,
  );
}

function timeOf({ time }: Entry): number {
  return time ? Date.parse(time) : 0;
}

function keyCounts(managedFields: Entry[]): string {
  return writersAmong(managedFields)
    .map(
      ({ fieldsV1 }) =>
        Object.keys(fieldsV1?.['f:data'] ?? {}).length + Object.keys(fieldsV1?.['f:binaryData'] ?? {}).length,
    )
    .join(',');
}
