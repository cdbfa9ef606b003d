import { z } from 'zod';
import { selectorSchema, selects } from './labels.js';
import { metadataSchema } from './object.js';
import type { Pod } from './pod.js';

/** A PodDisruptionBudget, for forecasts only: whether an eviction may go ahead is for the API server to say. */
export const budgetSchema = z
  .object({
    metadata: metadataSchema,
    spec: z.object({ selector: selectorSchema.nullish() }),
    status: z
      .object({
        disruptionsAllowed: z.number().default(0),
        observedGeneration: z.number().default(0),
        currentHealthy: z.number().default(0),
        desiredHealthy: z.number().default(0),
      })
      .prefault({}),
  })
  .transform(({ metadata, spec, status }) => ({
    namespace: metadata.namespace,
    name: metadata.name,
    selector: spec.selector,
    allowed: status.disruptionsAllowed,
    needs: status.desiredHealthy,
    has: status.currentHealthy,
    /** Changes with whatever else decides an eviction. An unready pod may go while the budget is met. */
    terms: [metadata.uid, status.observedGeneration, status.currentHealthy >= status.desiredHealthy].join(' '),
  }));
export type Budget = z.output<typeof budgetSchema>;

export function covering(budgets: readonly Budget[], pods: readonly Pod[]): Budget[] {
  return budgets.filter(({ selector }) => selector && pods.some((pod) => selects(selector, pod.labels)));
}

/** Changes with whatever of their budgets decides the eviction of these pods. */
export function standingOf(budgets: readonly Budget[], pods: readonly Pod[]): string[] {
  return covering(budgets, pods)
    .map(({ name, allowed, terms }) => `${name} ${allowed} ${terms}`)
    .sort();
}
