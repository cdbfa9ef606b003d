import { z } from 'zod';
import { SECOND } from './duration.js';
import { equalTo, selectorSchema, type Selector } from './labels.js';
import { metadataSchema, ourAnnotations, stringsSchema, type ObjectRef, type Owner, type Strings } from './object.js';
import { ordinalOf, STAMP_ANNOTATION, type Pod } from './pod.js';
import { podSpecSchema, readsOf, type Read } from './reference.js';
import { readSettings, type Settings } from './settings.js';

/** The top-level owner of some pods: the Deployment, not its ReplicaSets. */
export type WorkloadRef = Omit<ObjectRef, 'uid'>;

export interface Workload extends ObjectRef {
  labels: Strings;
  owner?: Owner;
  deleting: boolean;
  selector: Selector;
  /** Absent for a controller that does not say how many pods it wants. */
  desired?: number;
  minReady: number;
  paused: boolean;
  /** How its own controller ships a changed template. Absent when it has no way that we know. */
  updates?: string;
  partition: number;
  /** A StatefulSet that creates a pod only when all those before it are ready. */
  ordered: boolean;
  /** Whether its controller has seen the latest spec. */
  observed: boolean;
  /** Pods of an older template, by its status. */
  outdated: number;
  /** The label that a StatefulSet's pods carry once they are of its latest template. */
  updateRevision?: string;
  reads: Read[];
  stamp?: string;
  settings: Settings;
}

const strategySchema = z
  .object({ type: z.string().optional(), rollingUpdate: z.object({ partition: z.number().optional() }).optional() })
  .optional();

/** A custom controller may give any of these names a meaning of its own, so what does not fit is passed over. */
const specSchema = z.object({
  replicas: z.number().optional().catch(undefined),
  minReadySeconds: z.number().catch(0),
  paused: z.boolean().catch(false),
  podManagementPolicy: z.string().catch(''),
  selector: z.union([selectorSchema, stringsSchema.transform(equalTo)]).catch([]),
  strategy: strategySchema.catch(undefined),
  updateStrategy: strategySchema.catch(undefined),
  template: z
    .object({ metadata: z.object({ annotations: stringsSchema.default({}) }).prefault({}), spec: podSpecSchema })
    .optional()
    .catch(undefined),
});

const statusSchema = z.object({
  observedGeneration: z.number().catch(0),
  replicas: z.number().catch(0),
  updatedReplicas: z.number().catch(0),
  updateRevision: z.string().optional().catch(undefined),
  desiredNumberScheduled: z.number().catch(0),
  currentNumberScheduled: z.number().catch(0),
  updatedNumberScheduled: z.number().catch(0),
});

const rawSchema = z.object({
  metadata: metadataSchema,
  spec: specSchema.catch(() => specSchema.parse({})),
  status: statusSchema.catch(() => statusSchema.parse({})),
});

/** The items of a list name neither their kind nor their version, so the caller does. */
export function parseWorkload(apiVersion: string, kind: string, raw: unknown): Workload {
  const { metadata, spec, status } = rawSchema.parse(raw);
  const native = hasNativeRollout({ apiVersion, kind }) ? kind : undefined;
  const strategy = native ? (spec.strategy ?? spec.updateStrategy) : undefined;
  const template = spec.template?.metadata.annotations ?? {};
  return {
    apiVersion,
    kind,
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    labels: metadata.labels,
    owner: metadata.ownerReferences.find(({ controller }) => controller),
    deleting: metadata.deletionTimestamp !== undefined,
    selector: spec.selector,
    desired: native === 'DaemonSet' ? status.desiredNumberScheduled : spec.replicas,
    minReady: spec.minReadySeconds * SECOND,
    paused: spec.paused,
    updates: strategy?.type,
    partition: strategy?.rollingUpdate?.partition ?? 0,
    ordered: native === 'StatefulSet' && spec.podManagementPolicy !== 'Parallel',
    observed: !native || status.observedGeneration >= metadata.generation,
    outdated:
      native === 'Deployment'
        ? status.replicas - status.updatedReplicas
        : native === 'DaemonSet'
          ? status.currentNumberScheduled - status.updatedNumberScheduled
          : 0,
    updateRevision: native === 'StatefulSet' ? status.updateRevision : undefined,
    reads: spec.template ? readsOf(spec.template.spec) : [],
    stamp: template[STAMP_ANNOTATION],
    settings: readSettings(metadata.namespace, ourAnnotations(metadata.annotations), ourAnnotations(template)),
  };
}

function hasNativeRollout({ apiVersion, kind }: Pick<Owner, 'apiVersion' | 'kind'>): boolean {
  return apiVersion === 'apps/v1' && ['Deployment', 'StatefulSet', 'DaemonSet'].includes(kind);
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
  // A StatefulSet's status counts a terminating pod as outdated, so its pods are asked instead.
  const isOutdated = (pod: Pod): boolean =>
    ordinalOf(pod) >= workload.partition && pod.labels['controller-revision-hash'] !== workload.updateRevision;
  return workload.updateRevision !== undefined && pods.some(isOutdated);
}
