import { z } from 'zod';
import { listOf } from '../object.js';
import { truncate } from '../text.js';
import { builtInKind } from './order.js';
import type { Identity } from './result.js';

const amount = z.number().catch(0);
const text = z.string().catch('');

/** Custom resources give these names meanings of their own, so whatever does not fit is passed over. */
const specSchema = z.object({
  replicas: amount,
  suspend: z.boolean().catch(false),
  updateStrategy: z
    .object({ type: text, rollingUpdate: z.object({ partition: amount }).optional() })
    .optional()
    .catch(undefined),
});
const statusSchema = z.object({
  observedGeneration: z.number().optional().catch(undefined),
  phase: text,
  replicas: amount,
  updatedReplicas: amount,
  availableReplicas: amount,
  desiredNumberScheduled: amount,
  updatedNumberScheduled: amount,
  numberAvailable: amount,
  conditions: listOf(z.object({ type: text, status: text, reason: text, message: text })).catch([]),
});
const objectSchema = z.object({
  metadata: z.object({ generation: amount, deletionTimestamp: z.string().optional() }),
  spec: specSchema.catch(() => specSchema.parse({})),
  status: statusSchema.catch(() => statusSchema.parse({})),
});
type Parsed = z.output<typeof objectSchema>;

export interface Unready {
  message: string;
  /** Waiting will not help. */
  isFinal?: boolean;
}

/** Why an object is not ready, if it is not. One that has no way of saying so is ready. */
export function whyUnready(identity: Identity, raw: unknown): Unready | undefined {
  const object = objectSchema.parse(raw);
  const { metadata, spec, status } = object;
  const kind = builtInKind(identity) ?? '';
  const isWorkload = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'].includes(kind);
  const condition = (type: string): Parsed['status']['conditions'][number] | undefined =>
    status.conditions.find((one) => one.type === type);
  const unless = (type: string, otherwise: string): Unready | undefined =>
    condition(type)?.status === 'True' ? undefined : { message: explain(otherwise, condition(type)) };

  if (metadata.deletionTimestamp) return { message: 'It is being deleted.' };
  if ((status.observedGeneration ?? (isWorkload ? 0 : Infinity)) < metadata.generation)
    return { message: 'Its controller has not seen the change yet.' };
  if (isWorkload) {
    const short = shortOfPods(kind, object);
    return short === undefined ? undefined : { message: explain(short, condition('ReplicaFailure')) };
  }
  if (kind === 'Job' && condition('Failed')?.status === 'True')
    return { message: explain('It has failed', condition('Failed')), isFinal: true };
  if (kind === 'Job') return spec.suspend ? undefined : unless('Complete', 'It has not completed');
  if (kind === 'CustomResourceDefinition') return unless('Established', 'It is not established');
  if (kind === 'Pod')
    return status.phase === 'Succeeded' ? undefined : unless('Ready', `It is ${status.phase}, and not ready`);
  return condition('Ready') && unless('Ready', 'It is not ready');
}

function shortOfPods(kind: string, { spec, status }: Parsed): string | undefined {
  const [desired, updated, available] =
    kind === 'DaemonSet'
      ? [status.desiredNumberScheduled, status.updatedNumberScheduled, status.numberAvailable]
      : [spec.replicas, status.updatedReplicas, status.availableReplicas];
  const updatesItself = kind !== 'ReplicaSet' && spec.updateStrategy?.type !== 'OnDelete';
  const due = updatesItself ? desired - (spec.updateStrategy?.rollingUpdate?.partition ?? 0) : 0;
  if (updated < due) return `${updated} of ${due} pods are updated`;
  if (kind === 'Deployment' && status.replicas > updated)
    return `${status.replicas - updated} of its old pods still run`;
  return available < desired ? `${available} of ${desired} pods are available` : undefined;
}

function explain(what: string, condition?: { reason: string; message: string }): string {
  const why = [condition?.message, condition?.reason].find(Boolean);
  return `${what}${why ? `: ${truncate(why, 200).replace(/\.$/, '')}` : ''}.`;
}
