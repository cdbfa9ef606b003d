import { z } from 'zod';
import { listOf, metadataSchema } from './object.js';
import { nodeTermsSchema } from './placement.js';

export const claimSchema = z
  .object({
    metadata: metadataSchema,
    spec: z.object({ accessModes: listOf(z.string()), volumeName: z.string().optional() }).prefault({}),
    status: z.object({ phase: z.string().optional() }).prefault({}),
  })
  .transform(({ metadata: { namespace, name, deletionTimestamp }, spec, status }) => ({
    namespace,
    name,
    /** Only one pod, or the pods of one node, can have its volume at a time. */
    exclusive: !spec.accessModes.some((mode) => mode.endsWith('Many')),
    volume: spec.volumeName,
    /** It lasts only as long as a pod uses it. */
    deleting: deletionTimestamp !== undefined,
    lost: status.phase === 'Lost',
  }));
export type Claim = z.output<typeof claimSchema>;

export const volumeSchema = z
  .object({
    metadata: metadataSchema,
    spec: z.object({ nodeAffinity: z.object({ required: nodeTermsSchema }).optional() }),
  })
  .transform(({ metadata: { namespace, name }, spec }) => ({
    namespace,
    name,
    nodeTerms: spec.nodeAffinity?.required,
  }));
