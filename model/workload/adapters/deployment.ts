import { z } from 'zod';
import { podsIn } from '../../kube/amount.js';
import {
  countSchema,
  creationFailure,
  declaredLimit,
  provenanceSchema,
  strategySchema,
  type Adapter,
} from './adapter.js';

const schema = z.object({
  metadata: provenanceSchema,
  spec: z.object({ replicas: z.number().default(1), strategy: strategySchema }),
  status: z
    .object({
      observedGeneration: countSchema,
      replicas: countSchema,
      updatedReplicas: countSchema,
    })
    .prefault({ observedGeneration: 0, replicas: 0, updatedReplicas: 0 }),
});

export const deployment: Adapter = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  updatesByReplicaSet: true,
  read(raw) {
    const { metadata, spec, status } = schema.parse(raw);
    const { type, rollingUpdate } = spec.strategy;
    const limit = declaredLimit(metadata, 'strategy', rollingUpdate.maxUnavailable, { amount: 25, percent: true });
    return {
      desired: spec.replicas,
      updates: type,
      observed: status.observedGeneration >= metadata.generation,
      outdated: status.replicas - status.updatedReplicas,
      maxUnavailable: limit && podsIn(limit, spec.replicas),
      ...creationFailure(raw),
    };
  },
};
