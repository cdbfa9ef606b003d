import { omit } from 'es-toolkit';
import { z } from 'zod';
import { isRecord } from '../collections.js';
import { SECOND } from '../duration.js';
import { fingerprint } from '../fingerprint.js';
import { equalTo, selectorSchema, type Selector } from '../kube/labels.js';
import {
  GROUP,
  metadataSchema,
  ourAnnotations,
  stringsSchema,
  type ObjectRef,
  type Owner,
  type Strings,
} from '../kube/object.js';
import { operatorsOfWorkload } from '../kube/operator.js';
import { ordinalOf, TEMPLATE_ANNOTATION, type Pod } from '../kube/pod.js';
import { claimsOf, podSpecSchema, readsOf, type Read } from '../kube/reference.js';
import { readSettings, type Settings } from '../policy/settings.js';
import { NO_TRAITS, type Traits } from './adapters/adapter.js';
import { adapterFor } from './adapters/index.js';

/** The top-level owner of some pods: the Deployment, not its ReplicaSets. */
export type WorkloadRef = Omit<ObjectRef, 'uid'>;

/** On a workload whose `minReadySeconds` is raised for a rollout: `from 0 to 10`. */
export const RAISED_ANNOTATION = `${GROUP}/raised-min-ready-seconds`;

export interface Workload extends ObjectRef, Traits {
  resourceVersion: string;
  labels: Strings;
  owner?: Owner;
  operators: string[];
  deleting: boolean;
  selector: Selector;
  /** The right that is needed to read it, when nothing is known of it but its name. */
  missingRight?: string;
  /** Its own `minReadySeconds`, even while that is raised. */
  minReady: number;
  /** What Rollkeeper raised it to. `overruled` when someone else has written the field since. */
  raised?: { to: number; overruled: boolean };
  progressDeadline: number;
  paused: boolean;
  claims: string[];
  holdsPortOfOnlyNode: boolean;
  /** Its template names a node, so no scheduler is asked. */
  namesNode: boolean;
  reads: Read[];
  hasTemplate: boolean;
  /** Changes with its pod template, but for our own annotation. With no template, it changes with the spec. */
  template: string;
  templateAnnotation?: string;
  /** Ours, on the workload and on its template. */
  annotations: { own: Strings; template: Strings };
  settings: Settings;
}

const templateSpecSchema = podSpecSchema.extend({
  nodeName: z.string().nullish(),
  nodeSelector: stringsSchema.nullish(),
  hostNetwork: z.boolean().nullish(),
});

/** A custom controller may give any of these names a meaning of its own, so what does not fit is passed over. */
const specSchema = z.object({
  minReadySeconds: z.number().catch(0),
  progressDeadlineSeconds: z.number().catch(Infinity),
  paused: z.boolean().catch(false),
  selector: z.union([selectorSchema, stringsSchema.transform(equalTo)]).catch([]),
  template: z
    .object({
      metadata: z.object({ annotations: stringsSchema.default({}) }).prefault({}),
      spec: templateSpecSchema,
    })
    .optional()
    .catch(undefined),
});

const rawSchema = z.object({
  metadata: metadataSchema,
  spec: specSchema.catch(() => specSchema.parse({})),
});

/** All of a pod template but its annotations. */
const wholeTemplateSchema = z.object({
  spec: z.object({
    template: z.object({ metadata: z.object({ labels: z.unknown().optional() }).prefault({}), spec: z.unknown() }),
  }),
});

/** The items of a list name neither their kind nor their version, so the caller does. */
export function parseWorkload(apiVersion: string, kind: string, raw: unknown): Workload {
  // A PodTemplate has no spec, and its template where that would be.
  const object = kind === 'PodTemplate' && isRecord(raw) ? { ...raw, spec: raw } : raw;
  const { metadata, spec } = rawSchema.parse(object);
  const traits = { ...NO_TRAITS, ...adapterFor({ apiVersion, kind }).read(raw) };
  const template = spec.template?.metadata.annotations ?? {};
  const annotations = { own: ourAnnotations(metadata.annotations), template: ourAnnotations(template) };
  return {
    apiVersion,
    kind,
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    labels: metadata.labels,
    owner: metadata.ownerReferences.find(({ controller }) => controller),
    operators: operatorsOfWorkload({ apiVersion, kind, name: metadata.name }, metadata.ownerReferences),
    deleting: metadata.deletionTimestamp !== undefined,
    selector: spec.selector,
    ...traits,
    ...minReadyOf(spec.minReadySeconds, traits.updates && metadata.annotations[RAISED_ANNOTATION]),
    progressDeadline: spec.progressDeadlineSeconds * SECOND,
    paused: spec.paused,
    claims: spec.template ? claimsOf(spec.template.spec) : [],
    holdsPortOfOnlyNode: spec.template !== undefined && holdsPortOfOnlyNode(spec.template.spec),
    namesNode: Boolean(spec.template?.spec.nodeName),
    reads: spec.template ? readsOf(spec.template.spec) : [],
    hasTemplate: spec.template !== undefined,
    template: fingerprint(
      spec.template ? [omit(template, [TEMPLATE_ANNOTATION]), wholeTemplateSchema.parse(object)] : metadata.generation,
    ),
    templateAnnotation: template[TEMPLATE_ANNOTATION],
    annotations,
    settings: readSettings(metadata.namespace, annotations.own, annotations.template),
  };
}

/** A workload whose pod template is another object's, with the annotations of both. Its own win. */
export function withTemplateOf(workload: Workload, holder: Workload): Workload {
  const { reads, claims, hasTemplate, template, missingRight } = holder;
  const annotations = {
    own: { ...holder.annotations.own, ...workload.annotations.own },
    template: holder.annotations.template,
  };
  const settings = readSettings(workload.namespace, annotations.own, annotations.template);
  const selector = workload.selector.length > 0 ? workload.selector : holder.selector;
  return { ...workload, reads, claims, hasTemplate, template, missingRight, annotations, settings, selector };
}

/** Stands for a workload that may not be read. No pod is restarted on so little. */
export function unreadableWorkload({ apiVersion, kind, namespace, name }: WorkloadRef, missingRight: string): Workload {
  return { ...parseWorkload('', '', { metadata: { namespace, name } }), apiVersion, kind, missingRight };
}

function minReadyOf(seconds: number, annotation = ''): Pick<Workload, 'minReady' | 'raised'> {
  const [, from, to] = /^from (\d{1,9}) to (\d{1,9})$/.exec(annotation) ?? [];
  if (to === undefined) return { minReady: seconds * SECOND };
  const overruled = Number(to) !== seconds;
  return { minReady: (overruled ? seconds : Number(from)) * SECOND, raised: { to: Number(to) * SECOND, overruled } };
}

function holdsPortOfOnlyNode(spec: z.output<typeof templateSpecSchema>): boolean {
  const hasOnlyOneNode = Boolean(spec.nodeName ?? spec.nodeSelector?.['kubernetes.io/hostname']);
  const ports = [...spec.initContainers, ...spec.containers].flatMap((container) => container.ports);
  return hasOnlyOneNode && ports.some(({ hostPort }) => Boolean(hostPort) || spec.hostNetwork);
}

export function isReplicaSet({ apiVersion, kind }: Pick<Owner, 'apiVersion' | 'kind'>): boolean {
  return apiVersion === 'apps/v1' && kind === 'ReplicaSet';
}

export function refOf({ apiVersion, kind, name }: Owner, namespace: string): WorkloadRef {
  return { apiVersion, kind, namespace, name };
}

export function workloadKey({ namespace, kind, name }: Omit<WorkloadRef, 'apiVersion'>): string {
  return `${namespace}/${kind.toLowerCase()}/${name}`;
}

/** Whether the template has changed since some of these live pods were made. */
export function hasPendingTemplate(workload: Workload, pods: readonly Pod[]): boolean {
  if (!workload.observed || workload.outdated > 0) return true;
  const isOutdated = (pod: Pod): boolean =>
    ordinalOf(pod) >= workload.firstOrdinal + workload.partition &&
    pod.labels['controller-revision-hash'] !== workload.updateRevision;
  return workload.updateRevision !== undefined && pods.some(isOutdated);
}
