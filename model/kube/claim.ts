import { z } from 'zod';
import { listOf, metadataSchema } from './object.js';

export const claimSchema = z
  .object({ metadata: metadataSchema, spec: z.object({ accessModes: listOf(z.string()) }).prefault({}) })
  .transform(({ metadata: { namespace, name }, spec }) => ({
    namespace,
    name,
    /** Only one pod, or the pods of one node, can have its volume at a time. */
    exclusive: !spec.accessModes.some((mode) => mode.endsWith('Many')),
  }));
