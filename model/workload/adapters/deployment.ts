import { z } from 'zod';
import { podsIn, type Amount } from '../../kube/amount.js';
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

const QUARTER: Amount = { amount: 25, percent: true };

export const deployment: Adapter = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  updatesByReplicaSet: true,
  // These two are of the pods that have been released to it.
  hasUniquePodNames: true,
  replacesTerminatingPods: true,
  read(raw) {
    const { metadata, spec, status } = schema.parse(raw);
    const { type, rollingUpdate } = spec.strategy;
    const limit = declaredLimit(metadata, ['strategy', 'maxUnavailable'], rollingUpdate.maxUnavailable, QUARTER);
    const surge = declaredLimit(metadata, ['strategy', 'maxSurge'], rollingUpdate.maxSurge, QUARTER);
    return {
      desired: spec.replicas,
      updates: type,
      observed: status.observedGeneration >= metadata.generation,
      outdated: status.replicas - status.updatedReplicas,
      maxUnavailable: limit && podsIn(limit, spec.replicas),
      maxSurge: surge && podsIn(surge, spec.replicas, Math.ceil),
      ...creationFailure(raw),
    };
  },
};
