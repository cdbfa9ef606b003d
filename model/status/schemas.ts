/** Apart from their types, since workflows use those and do not load zod. */
import { z } from 'zod';
import { GATES, SIGNALS } from './control.js';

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
  at: z.string(),
});

export const coverageSchema = z.record(z.string(), z.number());
