import { z } from 'zod';
import { versionOf } from '../annotator/selector.js';
import { builtInKind } from '../kube/kind-order.js';
import { GROUP, listOf } from '../kube/object.js';
import type { Fields } from '../manifest/objects.js';
import { valueAt } from '../manifest/patch.js';
import { truncate } from '../text.js';
import { Ownership } from './ownership.js';
import type { Identity } from './result.js';
import { fieldsAt } from './set.js';

const amount = z.number().catch(0);
const text = z.string().catch('');
/** Argo Rollouts writes it as text. */
const generation = z
  .union([z.number(), z.string().regex(/^\d+$/).transform(Number)])
  .optional()
  .catch(undefined);

/** Custom resources give these names meanings of their own, so whatever does not fit is passed over. */
const specSchema = z.object({
  replicas: amount,
  suspend: z.boolean().catch(false),
  updateStrategy: z
    .object({ type: text, rollingUpdate: z.object({ partition: amount }).optional() })
    .optional()
    .catch(undefined),
});
const conditionsSchema = listOf(
  z.object({ type: text, status: text, reason: text, message: text, observedGeneration: generation }),
).catch([]);
/** The Gateway API reports on a route or a policy for each object that it is attached to. */
const attachmentsSchema = listOf(z.object({ conditions: conditionsSchema })).catch([]);
const statusSchema = z.object({
  observedGeneration: generation,
  phase: text,
  ready: z.boolean().optional().catch(undefined),
  replicas: amount,
  updatedReplicas: amount,
  availableReplicas: amount,
  desiredNumberScheduled: amount,
  updatedNumberScheduled: amount,
  numberAvailable: amount,
  conditions: conditionsSchema,
  parents: attachmentsSchema,
  ancestors: attachmentsSchema,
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

const NOT_SEEN: Unready = { message: 'Its controller has not seen the change yet.' };

/** Of a custom resource on which no controller has written anything. A status that its CRD defaults has no writer. */
export function whyUnreported(identity: Identity, live: Fields): Unready | undefined {
  if (builtInKind(identity) !== undefined) return undefined;
  const owners = Ownership.of(live);
  const hasStatus = Object.keys(fieldsAt(live, 'status')).length > 0;
  if (hasStatus && (owners.field('status').isHeld || !owners.isHeld)) return undefined;
  const wayOut = `add --skip-wait ${identity.kind}, or annotate it or its CRD with ${GROUP}/wait: disabled`;
  return { message: `Its controller has given it no status yet. If it never gets one, ${wayOut}.` };
}

/** Whether a CRD's schema has a status. Older ones have that without the subresource. */
export function declaresStatus(definition: Fields | undefined, apiVersion: string): boolean {
  const versions = valueAt(definition, ['spec', 'versions']);
  const served = [versions ?? []].flat().find((one) => valueAt(one, ['name']) === versionOf(apiVersion));
  return valueAt(served, ['schema', 'openAPIV3Schema', 'properties', 'status']) !== undefined;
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
  if ((status.observedGeneration ?? (isWorkload ? 0 : Infinity)) < metadata.generation) return NOT_SEEN;
  if (kind === '') return whyCustomUnready(object);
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

/** The conditions by which controllers say that all is well. The first that an object has speaks for it. */
const VERDICTS = ['Ready', 'Available', 'Programmed', 'Healthy'];
/** The phases, and conditions, by which a controller that gives no such verdict says that it is not done. */
const UNSETTLED = /^(Pending|Creating|Provisioning|Progressing|Degraded|Failed|Error)$/;

/** These must hold whatever the verdict is, which may be about the object as it was. */
const PREREQUISITES = /^(Accepted|Synced)$/;

function whyCustomUnready({ metadata, status: { phase, ready, ...status } }: Parsed): Unready | undefined {
  const conditions = [status, ...status.parents, ...status.ancestors].flatMap((one) => one.conditions);
  const [verdict] = VERDICTS.flatMap((type) => conditions.filter((one) => one.type === type));
  const seen = (verdict ? [verdict] : conditions).flatMap(({ observedGeneration }) => observedGeneration ?? []);
  if (seen.length > 0 && Math.max(...seen) < metadata.generation) return NOT_SEEN;
  const busy = conditions.find(({ type, status }) => /^(Stalled|Reconciling)$/.test(type) && status === 'True');
  if (busy) return { message: explain(`It is ${busy.type.toLowerCase()}`, busy) };
  if (verdict && verdict.status !== 'True') return { message: explain('It is not ready', verdict) };
  const trouble = conditions.find(({ type, status }) =>
    PREREQUISITES.test(type) ? status !== 'True' : !verdict && UNSETTLED.test(type) && status === 'True',
  );
  if (trouble) return { message: explain(`Its condition ${trouble.type} is ${trouble.status}`, trouble) };
  if (verdict) return undefined;
  if (UNSETTLED.test(phase)) return { message: `Its phase is ${phase}.` };
  return ready === false ? { message: 'It is not ready.' } : undefined;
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
