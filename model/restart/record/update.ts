import { z } from 'zod';
import { listOf } from '../../kube/object.js';
import { sourceIdSchema } from '../../kube/reference.js';

/** An update that someone else has started, and that brings new config. */
export const updateSchema = z.object({
  /** The template that it goes to, and when that was first seen. */
  template: z.string(),
  at: z.number(),
  /** The sources that were edited for it. */
  edited: listOf(sourceIdSchema),
  /** Those that the pods did not read before, each with the one whose place it takes, if that is known. */
  added: listOf(z.object({ source: sourceIdSchema, replaces: sourceIdSchema.optional() })),
  /** Nothing but config is known to have changed. */
  isConfigOnly: z.boolean(),
  /** Rollkeeper has begun no restart of its own, before it or after it. */
  isAlone: z.boolean(),
});
export type Update = z.output<typeof updateSchema>;

/** The last template that Rollkeeper pointed back at the sources that it read before. */
export const undoneTemplateSchema = z.object({
  template: z.string(),
  at: z.number(),
  sources: listOf(sourceIdSchema),
  message: z.string(),
});
