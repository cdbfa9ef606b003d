import { z } from 'zod';
import { amountSchema, podsIn } from '../../kube/amount.js';
import { listOf } from '../../kube/object.js';
import { countSchema, type Adapter } from './adapter.js';

const limitSchema = z.object({ maxUnavailable: amountSchema.optional().catch(undefined) }).nullish();

const statusSchema = z.object({
  /** Argo writes this number as a string. */
  observedGeneration: z.coerce.number().catch(0),
  replicas: countSchema,
  updatedReplicas: countSchema,
  currentPodHash: z.string().optional(),
  stableRS: z.string().optional(),
  abort: z.boolean().default(false),
  pauseConditions: listOf(z.object({ reason: z.string() })),
});

const schema = z.object({
  metadata: z.object({ generation: countSchema }),
  spec: z.object({
    replicas: z.number().default(1),
    workloadRef: z.object({ apiVersion: z.string(), kind: z.string(), name: z.string() }).optional().catch(undefined),
    strategy: z.object({ canary: limitSchema, blueGreen: limitSchema }).prefault({}),
  }),
  status: statusSchema.catch(() => statusSchema.parse({})),
});

const DEFAULT_LIMIT = { amount: 25, percent: true };

/** It is restarted by eviction alone, since a changed template would set off its steps and analyses. */
export const argoRollout: Adapter = {
  apiVersion: 'argoproj.io/v1alpha1',
  kind: 'Rollout',
  read(raw) {
    const { metadata, spec, status } = schema.parse(raw);
    const { canary, blueGreen } = spec.strategy;
    const limit = (canary ?? blueGreen)?.maxUnavailable ?? DEFAULT_LIMIT;
    return {
      desired: spec.replicas,
      templateRef: spec.workloadRef,
      aborted: status.abort,
      maxUnavailable: podsIn(limit, spec.replicas),
      busy: status.observedGeneration === metadata.generation ? whyBusy(status) : 'has a spec that Argo has yet to see',
    };
  },
};

/** While two versions run, the pods do not tell which of them serves. */
function whyBusy(status: z.output<typeof statusSchema>): string | undefined {
  const [pause] = status.pauseConditions;
  if (pause) return `is paused at a step of its update (${pause.reason})`;
  // After an abort, the stable version is all that runs once the other has been scaled down.
  if (status.abort) return status.updatedReplicas > 0 ? 'still runs the version that it aborted' : undefined;
  if (status.stableRS !== status.currentPodHash) return 'is in the middle of an update';
  return status.replicas > status.updatedReplicas ? 'still runs its previous version' : undefined;
}
