import { z } from 'zod';
import { podsIn } from '../amount.js';
import { countSchema, declaredLimit, provenanceSchema, strategySchema, type Adapter } from './adapter.js';

const schema = z.object({
  metadata: provenanceSchema,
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
    const limit = declaredLimit(metadata, 'updateStrategy', rollingUpdate.maxUnavailable, {
      amount: 1,
      percent: false,
    });
    return {
      desired: spec.replicas,
      updates: type,
      observed: status.observedGeneration >= metadata.generation,
      // Its status counts a terminating pod as outdated, so its pods are asked instead.
      updateRevision: status.updateRevision,
      maxUnavailable: limit && Math.max(1, podsIn(limit, spec.replicas)),
      ordered: spec.podManagementPolicy !== 'Parallel',
      partition: rollingUpdate.partition,
      firstOrdinal: spec.ordinals.start,
    };
  },
};
