import { z } from 'zod';
import { podsIn } from '../../kube/amount.js';
import { countSchema, strategySchema, type Adapter } from './adapter.js';

const schema = z.object({
  metadata: z.object({ generation: countSchema }),
  spec: z.object({
    replicas: z.number().default(1),
    ordinals: z.object({ start: countSchema }).prefault({ start: 0 }),
    podManagementPolicy: z.string().optional(),
    updateStrategy: strategySchema,
  }),
  status: z
    .object({ observedGeneration: countSchema, updateRevision: z.string().optional() })
    .prefault({ observedGeneration: 0 }),
});

export const statefulSet: Adapter = {
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  hasOrdinals: true,
  waitsForBrokenPods: true,
  read(raw) {
    const { metadata, spec, status } = schema.parse(raw);
    const { type, rollingUpdate } = spec.updateStrategy;
    // Its pods may be a quorum, so the limit of its own update counts even where nobody wrote it down.
    const limit = type === 'OnDelete' ? undefined : rollingUpdate.maxUnavailable;
    return {
      desired: spec.replicas,
      updates: type,
      observed: status.observedGeneration >= metadata.generation,
      // Its status counts a terminating pod as outdated, so its pods are asked instead.
      updateRevision: status.updateRevision,
      maxUnavailable: Math.max(1, limit ? podsIn(limit, spec.replicas) : 0),
      ordered: spec.podManagementPolicy !== 'Parallel',
      partition: rollingUpdate.partition,
      firstOrdinal: spec.ordinals.start,
    };
  },
};
