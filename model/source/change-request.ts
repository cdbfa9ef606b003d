/** A request to a whole change is stored once, in the source's history, and each consumer takes it from there. */
import { z } from 'zod';
import { controlRequestSchema, coverageSchema } from '../status/schemas.js';

export const changeRequestSchema = controlRequestSchema.extend({
  /** In milliseconds, and later than any request before it. A consumer notes the last that it has obeyed. */
  at: z.number(),
  /** Of the request on a record that it was moved from. */
  id: z.string().optional(),
  covers: coverageSchema.optional(),
  /** What 0.2.0 stored in its place. */
  seen: z.object({ changes: z.number(), changedAt: z.number() }).optional(),
});
export type ChangeRequest = z.output<typeof changeRequestSchema>;

/** Keeps the latest request of each kind. Any other request but a skip ends a pause. */
export function withChangeRequest(stored: readonly ChangeRequest[], request: ChangeRequest): ChangeRequest[] {
  const at = Math.max(request.at, ...stored.map((earlier) => earlier.at + 1));
  const isReplaced = ({ control, gate }: ChangeRequest): boolean =>
    (control === request.control && gate === request.gate) || (control === 'pause' && request.control !== 'skip');
  return [...stored.filter((earlier) => !isReplaced(earlier)), { ...request, at }];
}
