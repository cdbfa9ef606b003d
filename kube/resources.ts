import { z } from 'zod';
import { PlainError } from '../model/errors.js';
import { budgetSchema } from '../model/kube/budget.js';
import { claimSchema } from '../model/kube/claim.js';
import { jobSchema } from '../model/kube/deploy-order.js';
import { attachmentSchema, nodeSchema } from '../model/kube/node.js';
import { API_VERSION, metadataSchema, namespaceSchema } from '../model/kube/object.js';
import { podSchema } from '../model/kube/pod.js';
import type { SourceKind } from '../model/kube/reference.js';
import { mountStatusSchema } from '../model/kube/secrets-store.js';
import { configSchema } from '../model/policy/policy.js';
import { recordSchema } from '../model/restart/record/record.js';
import { historySchema } from '../model/source/history.js';
import type { Digester, Source } from '../model/source/source.js';
import { stagedChangeSchema } from '../model/source/staged-change.js';
import { parseWorkload, type Workload } from '../model/workload/workload.js';

/** Where objects of one kind live on the API server. */
export interface Endpoint {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

/** An endpoint, and how to boil its objects down to what we keep of them. */
export interface Resource<T> extends Endpoint {
  parse(raw: unknown): T;
  metadataOnly?: boolean;
}

export function endpoint(apiVersion: string, kind: string, plural: string, namespaced = true): Endpoint {
  return { apiVersion, kind, plural, namespaced };
}

export function resource<T>(at: Endpoint, schema: z.ZodType<T>): Resource<T> {
  return { ...at, parse: (raw) => schema.parse(raw) };
}

export function workloads(at: Endpoint): Resource<Workload> {
  return { ...at, parse: (raw) => parseWorkload(at.apiVersion, at.kind, raw) };
}

const identitySchema = z.object({ metadata: metadataSchema }).transform(({ metadata }) => metadata);

/** Asks for metadata alone, whatever the kind. */
export function metadataOf(at: Endpoint): Resource<z.output<typeof identitySchema>> {
  return { ...resource(at, identitySchema), metadataOnly: true };
}

export const PODS = resource(endpoint('v1', 'Pod', 'pods'), podSchema);
export const NODES = resource(endpoint('v1', 'Node', 'nodes', false), nodeSchema);
export const NAMESPACES = resource(endpoint('v1', 'Namespace', 'namespaces', false), namespaceSchema);
export const BUDGETS = resource(endpoint('policy/v1', 'PodDisruptionBudget', 'poddisruptionbudgets'), budgetSchema);
export const CLAIMS = resource(endpoint('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims'), claimSchema);
export const VOLUME_ATTACHMENTS = resource(
  endpoint('storage.k8s.io/v1', 'VolumeAttachment', 'volumeattachments', false),
  attachmentSchema,
);
export const JOB_STEPS = resource(endpoint('batch/v1', 'Job', 'jobs'), jobSchema);
export const DEPLOYMENTS = workloads(endpoint('apps/v1', 'Deployment', 'deployments'));
const STATEFUL_SETS = workloads(endpoint('apps/v1', 'StatefulSet', 'statefulsets'));
const DAEMON_SETS = workloads(endpoint('apps/v1', 'DaemonSet', 'daemonsets'));
export const REPLICA_SETS = workloads(endpoint('apps/v1', 'ReplicaSet', 'replicasets'));
export const WORKLOADS = [DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, REPLICA_SETS];
/** Watched only where its CRD was installed when the worker started. */
export const ARGO_ROLLOUTS = workloads(endpoint('argoproj.io/v1alpha1', 'Rollout', 'rollouts'));

export const CONFIGS = resource(endpoint(API_VERSION, 'AutoApplyConfig', 'autoapplyconfigs', false), configSchema);
export const HISTORIES = resource(endpoint(API_VERSION, 'ConfigHistory', 'confighistories'), historySchema);
export const RECORDS = resource(endpoint(API_VERSION, 'RestartRecord', 'restartrecords'), recordSchema);
export const STAGED_CHANGES = resource(
  endpoint(API_VERSION, 'StagedChange', 'stagedchanges', false),
  stagedChangeSchema,
);

export const CONFIG_MAPS = endpoint('v1', 'ConfigMap', 'configmaps');
export const SECRETS = endpoint('v1', 'Secret', 'secrets');
export const EVENTS = endpoint('v1', 'Event', 'events');
export const LEASES = endpoint('coordination.k8s.io/v1', 'Lease', 'leases');
export const CRDS = endpoint('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'customresourcedefinitions', false);
export const WEBHOOK_CONFIGURATIONS = endpoint(
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
  false,
);

const SECRETS_STORE = 'secrets-store.csi.x-k8s.io/v1';
export const PROVIDER_CLASSES = endpoint(SECRETS_STORE, 'SecretProviderClass', 'secretproviderclasses');
export const MOUNT_STATUSES = resource(
  endpoint(SECRETS_STORE, 'SecretProviderClassPodStatus', 'secretproviderclasspodstatuses'),
  mountStatusSchema,
);

export type Sources = Partial<Record<SourceKind, Resource<Source>>>;

/** The kinds of source that are watched. Without `watchSecrets`, no Secret is ever asked for. */
export function sourcesOf(digester: Digester, flags: { watchSecrets: boolean; watchCsiSecrets: boolean }): Sources {
  const digested = (kind: SourceKind, at: Endpoint): Sources => ({
    [kind]: { ...at, parse: (raw: unknown) => digester.parse(kind, raw) },
  });
  return {
    ...digested('configmap', CONFIG_MAPS),
    ...(flags.watchSecrets && digested('secret', SECRETS)),
    ...(flags.watchCsiSecrets && digested('secretproviderclass', PROVIDER_CLASSES)),
  };
}

export function groupPath(apiVersion: string): string {
  return `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion.split('/').map(segment).join('/')}`;
}

export function pathOf(at: Endpoint, namespace: string, name?: string): string {
  const scope = at.namespaced && namespace ? `/namespaces/${segment(namespace)}` : '';
  return `${groupPath(at.apiVersion)}${scope}/${at.plural}${name === undefined ? '' : `/${segment(name)}`}`;
}

/** Escaping does not help with `.` and `..`, which a URL resolves even when they are escaped. */
function segment(text: string): string {
  if (/^\.{0,2}$/.test(text)) throw new PlainError(`${JSON.stringify(text)} is not a valid name.`);
  return encodeURIComponent(text);
}
