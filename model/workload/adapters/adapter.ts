import { z } from 'zod';
import { isRecord } from '../../collections.js';
import { amountSchema, type Amount } from '../../kube/amount.js';
import { listOf, stringsSchema, type Owner } from '../../kube/object.js';

/** What one workload's own fields say of its size, its updates and its limits. */
export interface Traits {
  /** Absent for a controller that does not say how many pods it wants. */
  desired?: number;
  /** How its own controller ships a changed template. Absent when Rollkeeper must not use that. */
  updates?: string;
  /** Whether its controller has seen the latest spec. */
  observed: boolean;
  /** Pods of an older template, by its status. */
  outdated: number;
  /** The label that its pods carry once they are of the latest template. */
  updateRevision?: string;
  /** The same, of a DaemonSet. */
  templateGeneration?: string;
  /** What it is in the middle of, during which no pod may be taken. */
  busy?: string;
  /** Its last update was given up, and has not been retried or taken back. */
  aborted?: boolean;
  /** The object that holds its pod template. */
  templateRef?: Pick<Owner, 'apiVersion' | 'kind' | 'name'>;
  /** Why its controller cannot create pods at present, unless that is a quota. */
  cannotCreate?: string;
  /** How many pods may be down at once by its own word, or by what little is known of it. */
  maxUnavailable?: number;
  /** How many pods it may have beyond those desired, by its own word. */
  maxSurge?: number;
  /** It creates a pod only when all those before it are ready. */
  ordered: boolean;
  /** Counted from `firstOrdinal`. */
  partition: number;
  firstOrdinal: number;
  /** A ResourceQuota refuses its next pod. */
  overQuota: boolean;
}

export const NO_TRAITS: Traits = {
  observed: true,
  outdated: 0,
  ordered: false,
  partition: 0,
  firstOrdinal: 0,
  overQuota: false,
};

/** All that the rules know of one kind of workload. */
export interface Adapter {
  apiVersion: string;
  kind: string;
  read(raw: unknown): Partial<Traits>;
  /** A replacement never has the name of the pod that it replaces. */
  hasUniquePodNames?: boolean;
  /** Its pods are numbered, and go from the highest. */
  hasOrdinals?: boolean;
  /** A terminating pod is replaced at once. Other controllers wait for it, on a dead node for ever. */
  replacesTerminatingPods?: boolean;
  /** Its update adds a ReplicaSet beside the old one, and each keeps a `minReadySeconds` of its own. */
  updatesByReplicaSet?: boolean;
  /** Its update waits for a broken pod for ever, even when the template has moved on. */
  waitsForBrokenPods?: boolean;
  /** Its update deletes at once every old pod that has been Ready for less than `minReadySeconds`. */
  deletesYoungPods?: boolean;
}

export const countSchema = z.number().catch(0);

export const strategySchema = z
  .object({
    type: z.string().optional(),
    rollingUpdate: z
      .object({ partition: countSchema, maxUnavailable: amountSchema.optional(), maxSurge: amountSchema.optional() })
      .prefault({ partition: 0 }),
  })
  .prefault({});

export const provenanceSchema = z.object({
  generation: countSchema,
  annotations: stringsSchema.default({}),
  managedFields: listOf(z.object({ operation: z.string().optional(), fieldsV1: z.unknown().optional() })),
});

/**
 * A limit of a strategy, unless the API server filled it in. A value that equals the default counts
 * only where an apply shows that the manifest has it.
 */
export function declaredLimit(
  { annotations, managedFields }: z.output<typeof provenanceSchema>,
  [field, limit]: ['strategy' | 'updateStrategy', 'maxUnavailable' | 'maxSurge'],
  value: Amount | undefined,
  byDefault: Amount,
): Amount | undefined {
  if (value?.amount !== byDefault.amount || value.percent !== byDefault.percent) return value;
  const path = ['spec', field, 'rollingUpdate', limit].map((name) => `f:${name}`);
  const isApplied = managedFields.some(
    ({ operation, fieldsV1 }) =>
      operation === 'Apply' && path.reduce((at, name) => (isRecord(at) ? at[name] : undefined), fieldsV1) !== undefined,
  );
  const lastApplied = annotations['kubectl.kubernetes.io/last-applied-configuration'] ?? '';
  return isApplied || new RegExp(`"rollingUpdate":\\{[^}]*"${limit}"`).test(lastApplied) ? value : undefined;
}

const failuresSchema = z.object({
  status: z.object({ conditions: listOf(z.object({ type: z.string(), message: z.string().default('') })) }),
});

/** What a ReplicaSet, and its Deployment, say when the API server refuses their pods. */
export function creationFailure(raw: unknown): Pick<Traits, 'overQuota' | 'cannotCreate'> {
  const { message } =
    failuresSchema.safeParse(raw).data?.status.conditions.find(({ type }) => type === 'ReplicaFailure') ?? {};
  const overQuota = message?.includes('exceeded quota') ?? false;
  return { overQuota, cannotCreate: overQuota ? undefined : message };
}
