import { z } from 'zod';
import { listOf, timeSchema } from '../kube/object.js';
import { isHealthEntry } from './health-report.js';
import { UNDO_MANAGER } from './revisions.js';

const ownedSchema = z.record(z.string(), z.unknown()).default({});
const entrySchema = z.object({
  manager: z.string().optional(),
  time: timeSchema.default(0),
  fieldsV1: z.object({ 'f:data': ownedSchema, 'f:binaryData': ownedSchema, 'f:stringData': ownedSchema }).prefault({}),
});
const sourceSchema = z.object({ metadata: z.object({ managedFields: listOf(entrySchema) }) });

/**
 * The field manager that changed these keys of a ConfigMap or Secret. A removed key has no owner, so then it is the
 * last to have written anything, if that was after `lastKnownWrite`.
 */
export function writerOf(source: unknown, keys: readonly string[], lastKnownWrite: number): string | undefined {
  const entries = sourceSchema
    .parse(source)
    .metadata.managedFields.filter((entry) => !isHealthEntry(entry))
    .sort((a, b) => b.time - a.time);
  const owner = entries.find(({ fieldsV1 }) =>
    Object.values(fieldsV1).some((owned) => keys.some((key) => `f:${key}` in owned)),
  );
  // An undo hands its keys back to their owners.
  if (owner && entries.some(({ manager, time }) => manager === UNDO_MANAGER && time > owner.time)) return UNDO_MANAGER;
  return (owner ?? entries.find(({ time }) => time > lastKnownWrite))?.manager;
}
