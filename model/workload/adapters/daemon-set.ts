import { z } from 'zod';
import { podsIn, type Amount } from '../../kube/amount.js';
import { countSchema, declaredLimit, provenanceSchema, strategySchema, type Adapter } from './adapter.js';

const statusSchema = z.object({
  observedGeneration: countSchema,
  desiredNumberScheduled: countSchema,
  currentNumberScheduled: countSchema,
  updatedNumberScheduled: countSchema,
});

const templateSchema = z.object({
  spec: z.object({ priorityClassName: z.string().nullish(), hostNetwork: z.boolean().nullish() }).prefault({}),
});
const schema = z.object({
  metadata: provenanceSchema,
  spec: z.object({ updateStrategy: strategySchema, template: templateSchema.prefault({}) }),
  status: statusSchema.catch(() => statusSchema.parse({})),
});

const ONE: Amount = { amount: 1, percent: false };

export const daemonSet: Adapter = {
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  hasUniquePodNames: true,
  deletesYoungPods: true,
  read(raw) {
    const { metadata, spec, status } = schema.parse(raw);
    const { type, rollingUpdate } = spec.updateStrategy;
    // An OnDelete DaemonSet keeps the field, but nothing heeds it.
    const own = type === 'OnDelete' ? undefined : rollingUpdate.maxUnavailable;
    const { priorityClassName, hostNetwork } = spec.template.spec;
    const nodeDependsOnIt = priorityClassName === 'system-node-critical' || hostNetwork === true;
    const limit = nodeDependsOnIt
      ? (own ?? ONE)
      : declaredLimit(metadata, ['updateStrategy', 'maxUnavailable'], own, ONE);
    const desired = status.desiredNumberScheduled;
    return {
      desired,
      updates: type,
      observed: status.observedGeneration >= metadata.generation,
      outdated: status.currentNumberScheduled - status.updatedNumberScheduled,
      templateGeneration: metadata.annotations['deprecated.daemonset.template.generation'],
      maxUnavailable: limit && podsIn(limit, desired, Math.ceil),
    };
  },
};
