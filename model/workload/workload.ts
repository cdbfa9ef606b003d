import { z } from 'zod';
import { isRecord } from '../collections.js';
import { SECOND } from '../duration.js';
import { deployOrderOf } from '../kube/deploy-order.js';
import { equalTo, selectorSchema, type Selector } from '../kube/labels.js';
import {
  FIELD_MANAGER,
  listOf,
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
import { minReadyOf, RAISED, type Raised } from './raised.js';
import { digestsOf, templateSchema, type TemplateDigests } from './template.js';

/** The top-level owner of some pods: the Deployment, not its ReplicaSets. */
export type WorkloadRef = Omit<ObjectRef, 'uid'>;

export interface Workload extends ObjectRef, Traits, TemplateDigests {
  resourceVersion: string;
  generation: number;
  createdAt: number;
  labels: Strings;
  owner?: Owner;
  operators: string[];
  deleting: boolean;
  selector: Selector;
  /** The right that is needed to read it, when nothing is known of it but its name. */
  missingRight?: string;
  /** Its own `minReadySeconds`, even while that is raised. */
  minReady: number;
  raised?: Raised;
  /** Rollkeeper is the field manager of something that it has patched, which would make an apply conflict. */
  hasOurFields: boolean;
  progressDeadline: number;
  paused: boolean;
  claims: string[];
  holdsPortOfOnlyNode: boolean;
  /** Its template names a node, so no scheduler is asked. */
  namesNode: boolean;
  reads: Read[];
  hasTemplate: boolean;
  deployOrder?: number;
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

const managerSchema = z.object({ manager: z.string().optional(), operation: z.string().optional() });

/** The template annotation is applied, and every other write is a patch. */
export function isOurPatch({ manager, operation }: z.output<typeof managerSchema>): boolean {
  return manager === FIELD_MANAGER && operation === 'Update';
}

const rawSchema = z.object({
  metadata: metadataSchema.extend({ managedFields: listOf(managerSchema) }),
  spec: specSchema.catch(() => specSchema.parse({})),
});

const wholeTemplateSchema = z.object({ spec: z.object({ template: templateSchema }) });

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
    generation: metadata.generation,
    createdAt: metadata.creationTimestamp ?? 0,
    labels: metadata.labels,
    owner: metadata.ownerReferences.find(({ controller }) => controller),
    operators: operatorsOfWorkload({ apiVersion, kind, name: metadata.name }, metadata.ownerReferences),
    deleting: metadata.deletionTimestamp !== undefined,
    selector: spec.selector,
    ...traits,
    ...minReadyOf(spec.minReadySeconds, traits.updates && (metadata.labels[RAISED] ?? metadata.annotations[RAISED])),
    hasOurFields: traits.updates !== undefined && metadata.managedFields.some(isOurPatch),
    progressDeadline: spec.progressDeadlineSeconds * SECOND,
    paused: spec.paused,
    claims: spec.template ? claimsOf(spec.template.spec) : [],
    holdsPortOfOnlyNode: spec.template !== undefined && holdsPortOfOnlyNode(spec.template.spec),
    namesNode: Boolean(spec.template?.spec.nodeName),
    reads: spec.template ? readsOf(spec.template.spec) : [],
    hasTemplate: spec.template !== undefined,
    deployOrder: deployOrderOf(metadata.annotations),
    // With no template, any change of the spec may be one of the pods.
    ...digestsOf(
      spec.template
        ? wholeTemplateSchema.parse(object).spec.template
        : templateSchema.parse({ spec: metadata.generation }),
    ),
    templateAnnotation: template[TEMPLATE_ANNOTATION],
    annotations,
    settings: readSettings(metadata.namespace, annotations.own, annotations.template),
  };
}

/** A workload whose pod template is another object's, with the annotations of both. Its own win. */
export function withTemplateOf(workload: Workload, holder: Workload): Workload {
  const { reads, claims, hasTemplate, template, program, missingRight } = holder;
  const annotations = {
    own: { ...holder.annotations.own, ...workload.annotations.own },
    template: holder.annotations.template,
  };
  const settings = readSettings(workload.namespace, annotations.own, annotations.template);
  const selector = workload.selector.length > 0 ? workload.selector : holder.selector;
  return { ...workload, reads, claims, hasTemplate, template, program, missingRight, annotations, settings, selector };
}

/** Stands for a workload that may not be read. No pod is restarted on so little. */
export function unreadableWorkload({ apiVersion, kind, namespace, name }: WorkloadRef, missingRight: string): Workload {
  return { ...parseWorkload('', '', { metadata: { namespace, name } }), apiVersion, kind, missingRight };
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
  return !workload.observed || workload.outdated > 0 || pods.some((pod) => lacksUpdateRevision(workload, pod));
}

function lacksUpdateRevision({ updateRevision, firstOrdinal, partition }: Workload, pod: Pod): boolean {
  if (updateRevision === undefined || ordinalOf(pod) < firstOrdinal + partition) return false;
  return pod.labels['controller-revision-hash'] !== updateRevision;
}

/** Its controller replaces the pods when the template changes. */
export function updatesItself({ updates, paused }: Workload): boolean {
  return updates !== 'OnDelete' && !paused;
}

/** Those of these live pods that the workload's controller is replacing, since its template has changed. */
export function outdatedPods(workload: Workload, pods: readonly Pod[], replicaSets: readonly Workload[]): Pod[] {
  if (!workload.updates || !updatesItself(workload) || !hasPendingTemplate(workload, pods)) return [];
  const { template, templateAnnotation, templateGeneration } = workload;
  return pods.filter((pod) => {
    const maker = replicaSetOf(pod, replicaSets);
    if (maker) return maker.template !== template || maker.templateAnnotation !== templateAnnotation;
    if (templateGeneration !== undefined) return pod.labels['pod-template-generation'] !== templateGeneration;
    return lacksUpdateRevision(workload, pod);
  });
}

export function replicaSetOf({ owner, release }: Pod, replicaSets: readonly Workload[]): Workload | undefined {
  return replicaSets.find(({ name }) => name === (release?.replicaSet ?? owner)?.name);
}
