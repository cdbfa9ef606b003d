/** Which nodes the scheduler would consider for a pod, however much room they have. */
import { z } from 'zod';
import { equalTo, selects, type Selector } from './labels.js';
import type { Node, Taint } from './node.js';
import { listOf, stringsSchema } from './object.js';

const requirementsSchema = listOf(
  z.object({
    key: z.string(),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt']),
    values: listOf(z.string()),
  }),
);
/** The only field that a term can name, and no valid label of a node. */
const NODE_NAME = 'metadata.name';

/** A node must match one of these. */
export const nodeTermsSchema = z
  .object({
    nodeSelectorTerms: listOf(z.object({ matchExpressions: requirementsSchema, matchFields: requirementsSchema })),
  })
  .transform(({ nodeSelectorTerms }): Selector[] =>
    nodeSelectorTerms.map(({ matchExpressions, matchFields }) =>
      [...matchExpressions, ...matchFields].map(({ operator, ...rest }) => ({
        ...rest,
        operator: operator === 'Gt' ? '>' : operator === 'Lt' ? '<' : operator,
      })),
    ),
  )
  .optional()
  .catch(undefined);

const tolerationSchema = z.object({
  key: z.string().optional(),
  operator: z.string().optional(),
  value: z.string().optional(),
  effect: z.string().optional(),
  tolerationSeconds: z.number().optional(),
});
type Toleration = z.output<typeof tolerationSchema>;

export const placementSchema = z.object({
  schedulerName: z.string().default('default-scheduler'),
  nodeSelector: stringsSchema.nullish(),
  affinity: z
    .object({ nodeAffinity: z.object({ requiredDuringSchedulingIgnoredDuringExecution: nodeTermsSchema }).nullish() })
    .nullish(),
  tolerations: listOf(tolerationSchema),
});

export interface Placement {
  /** A node must match one term of each. */
  demands: Selector[][];
  tolerations: Toleration[];
}

/** Nothing is known of another scheduler's rules. */
export function placementOf(spec: z.output<typeof placementSchema>): Placement | undefined {
  if (spec.schedulerName !== 'default-scheduler') return undefined;
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return {
    demands: [...(spec.nodeSelector ? [[equalTo(spec.nodeSelector)]] : []), ...(terms ? [terms] : [])],
    // Admission gives every pod two that only delay its eviction.
    tolerations: spec.tolerations.filter(({ tolerationSeconds }) => tolerationSeconds === undefined),
  };
}

export function accepts(node: Node, { demands, tolerations }: Placement): boolean {
  const labels = { ...node.labels, [NODE_NAME]: node.name };
  const cordon = node.cordoned ? [{ key: 'node.kubernetes.io/unschedulable', value: '', effect: 'NoSchedule' }] : [];
  const isTolerated = (taint: Taint): boolean =>
    taint.effect === 'PreferNoSchedule' || tolerations.some((toleration) => tolerates(toleration, taint));
  return (
    !node.dead &&
    [...cordon, ...node.taints].every(isTolerated) &&
    demands.every((terms) => terms.some((term) => selects(term, labels)))
  );
}

function tolerates({ key, operator, value = '', effect }: Toleration, taint: Taint): boolean {
  const isSame = (!key || key === taint.key) && (!effect || effect === taint.effect);
  return isSame && (operator === 'Exists' || value === taint.value);
}
