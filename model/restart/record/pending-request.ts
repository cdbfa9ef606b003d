/** A request that someone has written to a RestartRecord, and that the worker has yet to take up. */
import { z } from 'zod';
import { listOf } from '../../kube/object.js';
import { sourceIdSchema } from '../../kube/reference.js';
import { SIGNALS, type Coverage } from '../../status/control.js';
import { controlRequestSchema, coverageSchema } from '../../status/schemas.js';

export const pendingRequestSchema = controlRequestSchema.extend({
  control: z.enum([...SIGNALS, 'restart', 'undo']),
  id: z.string().optional(),
  at: z.string().optional(),
  /** The revision that the person saw. The default is the one in the record's status. */
  revision: z.string().optional(),
  /** Makes it a request to the whole change of this source. A restart it makes a part of that change. */
  change: sourceIdSchema.optional(),
  /** The edits that the person saw. The default is those of the record's status. */
  covers: coverageSchema.optional(),
  /** Of an undo, which is for the whole of a versioned source: the revision that pods are to get. */
  to: z.number().optional(),
  /** Of a restart. */
  yolo: z.boolean().optional(),
});
export type PendingRequest = z.output<typeof pendingRequestSchema> & { id: string; at: string };

const managedFieldsSchema = listOf(
  z.object({
    manager: z.string().optional(),
    time: z.string().optional(),
    fieldsV1: z.object({ 'f:spec': z.object({ 'f:pendingRequests': z.unknown().optional() }).optional() }).optional(),
  }),
);

/**
 * One that was made with plain kubectl may say no more than what it wants. The rest is taken from the record as it
 * was then, and is stored with the next write, so that no later status can widen the request.
 */
export function withDefaults(
  requests: z.output<typeof pendingRequestSchema>[],
  { resourceVersion, managedFields }: { resourceVersion: string; managedFields?: unknown },
  shown: { changes?: Coverage } = {},
): PendingRequest[] {
  const write = managedFieldsSchema
    .parse(managedFields)
    .find(({ fieldsV1 }) => fieldsV1?.['f:spec']?.['f:pendingRequests'] !== undefined);
  return requests.map((request, index) => ({
    ...request,
    id: request.id ?? `${resourceVersion}-${index}`,
    covers: request.covers ?? shown.changes ?? {},
    by: request.by ?? write?.manager,
    at: request.at ?? write?.time ?? new Date(0).toISOString(),
  }));
}

/** The leader moves such a request to the source's history, where every consumer finds it. */
export function isForChange({ control, change }: PendingRequest): boolean {
  return control === 'undo' || (change !== undefined && control !== 'restart');
}
