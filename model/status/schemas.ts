/** Apart from their types, since workflows use those and do not load zod. */
import { z } from 'zod';
import { GATES, SIGNALS } from './control.js';
import { ALL_REASONS, PHASES } from './status.js';

export const causeSchema = z.object({
  source: z.string(),
  keys: z.array(z.string()),
  moreKeys: z.number().optional(),
  at: z.string().optional(),
  writer: z.string().optional(),
});

export const controlRequestSchema = z.object({
  control: z.enum(SIGNALS),
  gate: z.enum(GATES).optional(),
  by: z.string().optional(),
  reason: z.string().optional(),
  overrideFreeze: z.boolean().optional(),
});

export const pastRequestSchema = controlRequestSchema.extend({
  control: z.enum([...SIGNALS, 'restart', 'start']),
  namespace: z.string().optional(),
  at: z.string(),
});

export const coverageSchema = z.record(z.string(), z.number());

export const progressSchema = z.object({ done: z.number(), total: z.number() });

export const partSchema = z.object({
  target: z.string(),
  namespace: z.string().optional(),
  stage: z.string().optional(),
  phase: z.enum(PHASES),
  reason: z.enum(ALL_REASONS),
});

export const stageStatusSchema = partSchema
  .pick({ phase: true, reason: true })
  .partial()
  .extend({ name: z.string(), progress: progressSchema });
