import { z } from 'zod';
import { podsIn } from '../amount.js';
import { countSchema, declaredLimit, provenanceSchema, strategySchema, type Adapter } from './adapter.js';

const statusSchema = z.object({
  observedGeneration: countSchema,
  desiredNumberScheduled: countSchema,
  currentNumberScheduled: countSchema,
  updatedNumberScheduled: countSchema,
});

const schema = z.object({
  metadata: provenanceSchema,
  spec: z.object({ updateStrategy: strategySchema }),
  status: statusSchema.catch(() => statusSchema.parse({})),
});

export const daemonSet: Adapter = {
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  hasUniquePodNames: true,
  deletesYoungPods: true,
  read(raw) {
    const { metadata, spec, status } = schema.parse(raw);
    const { type, rollingUpdate } = spec.updateStrategy;
    const limit = declaredLimit(metadata, 'updateStrategy', rollingUpdate.maxUnavailable, {
      amount: 1,
      percent: false,
    });
    const desired = status.desiredNumberScheduled;
    return {
      desired,
      updates: type,
      observed: status.observedGeneration >= metadata.generation,
      outdated: status.currentNumberScheduled - status.updatedNumberScheduled,
      // An OnDelete DaemonSet keeps the field, but nothing heeds it.
      maxUnavailable: limit && type !== 'OnDelete' ? podsIn(limit, desired, Math.ceil) : undefined,
    };
  },
};
