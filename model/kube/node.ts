import { z } from 'zod';
import { listOf, metadataSchema } from './object.js';

const taintSchema = z.object({ key: z.string(), value: z.string().default(''), effect: z.string() });
export type Taint = z.output<typeof taintSchema>;

export const nodeSchema = z
  .object({
    metadata: metadataSchema,
    spec: z
      .object({
        providerID: z.string().default(''),
        unschedulable: z.boolean().default(false),
        taints: listOf(taintSchema),
      })
      .prefault({}),
    status: z.object({ conditions: listOf(z.object({ type: z.string(), status: z.string() })) }).prefault({}),
  })
  .transform(({ metadata, spec, status }) => ({
    namespace: '',
    name: metadata.name,
    labels: metadata.labels,
    taints: spec.taints,
    providerId: spec.providerID,
    cordoned: spec.unschedulable,
    ready: status.conditions.some((condition) => condition.type === 'Ready' && condition.status === 'True'),
    dead: status.conditions.some((condition) => condition.type === 'Ready' && condition.status !== 'True'),
  }));
export type Node = z.output<typeof nodeSchema>;
