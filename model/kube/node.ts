import { z } from 'zod';
import { listOf, metadataSchema } from './object.js';

export const nodeSchema = z
  .object({
    metadata: metadataSchema,
    spec: z.object({ providerID: z.string().default(''), unschedulable: z.boolean().default(false) }).prefault({}),
    status: z.object({ conditions: listOf(z.object({ type: z.string(), status: z.string() })) }).prefault({}),
  })
  .transform(({ metadata, spec, status }) => ({
    namespace: '',
    name: metadata.name,
    providerId: spec.providerID,
    cordoned: spec.unschedulable,
    ready: status.conditions.some((condition) => condition.type === 'Ready' && condition.status === 'True'),
    dead: status.conditions.some((condition) => condition.type === 'Ready' && condition.status !== 'True'),
  }));
export type Node = z.output<typeof nodeSchema>;
