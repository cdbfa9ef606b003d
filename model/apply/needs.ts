/** What the pods of a workload cannot start without. */
import { z } from 'zod';
import { builtInKind } from '../kube/kind-order.js';
import { listOf, nameOf } from '../kube/object.js';
import { claimsOf, podSpecSchema, readsOf } from '../kube/reference.js';
import type { Identity } from './result.js';

export interface Needs {
  /** As `secret/tls`, in the workload's own namespace. */
  names: string[];
  /** Of a StatefulSet's claims, up to the ordinal. */
  claimPrefixes: string[];
}

const named = z.object({ name: z.string().nullish() });
/** Storage drivers have their own ways to name the Secret with their credentials. */
const driverSchema = z
  .object({ secretRef: named.nullish(), nodePublishSecretRef: named.nullish() })
  .transform(({ secretRef, nodePublishSecretRef }) => (secretRef ?? nodePublishSecretRef)?.name)
  .catch(undefined);
const credentialsSchema = z.object({
  serviceAccountName: z.string().nullish(),
  imagePullSecrets: listOf(named),
  volumes: listOf(z.object({ azureFile: z.object({ secretName: z.string() }).nullish() }).catchall(driverSchema)),
});

const templateSchema = z.object({ spec: z.unknown().optional() });
const workloadSchema = z.object({
  metadata: z.object({ ownerReferences: listOf(z.unknown()) }),
  spec: z.looseObject({
    replicas: z.unknown().optional(),
    template: templateSchema.nullish(),
    jobTemplate: z.object({ spec: z.object({ template: templateSchema }) }).nullish(),
    volumeClaimTemplates: listOf(z.object({ metadata: named.prefault({}) })),
  }),
  status: z
    .object({ phase: z.string().optional(), conditions: listOf(z.object({ type: z.string(), status: z.string() })) })
    .optional()
    .catch(undefined),
});
type Workload = z.output<typeof workloadSchema>;

const NOTHING: Needs = { names: [], claimPrefixes: [] };

/** The kinds that a pod can need. */
export function isNeedable(object: Identity): boolean {
  return /^(PersistentVolumeClaim|ConfigMap|Secret|ServiceAccount)$/.test(builtInKind(object) ?? '');
}

/** Of a pod, or of any object with a pod template. A custom resource may mean something else by those fields. */
export function needsOf(identity: Identity, raw: unknown): Needs {
  const kind = builtInKind(identity);
  const workload = workloadSchema.safeParse(raw).data;
  if (!workload || isRetired(kind, workload)) return NOTHING;
  const { template, jobTemplate, volumeClaimTemplates } = workload.spec;
  return {
    names: namedBy(kind === 'Pod' ? workload.spec : (jobTemplate?.spec.template ?? template)?.spec),
    claimPrefixes: volumeClaimTemplates.map(({ metadata }) => `${metadata.name ?? ''}-${identity.name}-`),
  };
}

export function isAmong({ names, claimPrefixes }: Needs, object: Identity): boolean {
  const isClaimOf = (prefix: string): boolean =>
    object.name.startsWith(prefix) && /^\d+$/.test(object.name.slice(prefix.length));
  return names.includes(nameOf(object)) || (object.kind === 'PersistentVolumeClaim' && claimPrefixes.some(isClaimOf));
}

/** It will start no more containers. An empty ReplicaSet with an owner is only that owner's history. */
function isRetired(kind: string | undefined, { metadata, spec, status }: Workload): boolean {
  if (kind === 'Pod') return status?.phase === 'Succeeded' || status?.phase === 'Failed';
  if (kind === 'Job')
    return !!status?.conditions.some((one) => /^(Complete|Failed)$/.test(one.type) && one.status === 'True');
  return kind === 'ReplicaSet' && metadata.ownerReferences.length > 0 && spec.replicas === 0;
}

/** An optional source is left out: taking it away is how its settings are switched off. */
function namedBy(podSpec: unknown): string[] {
  const [spec, credentials] = [podSpecSchema.safeParse(podSpec).data, credentialsSchema.safeParse(podSpec).data];
  if (!spec || !credentials) return [];
  const of = (kind: string, names: (string | null | undefined)[]): string[] =>
    names.flatMap((name) => (name ? nameOf({ kind, name }) : []));
  const secrets = [
    ...credentials.imagePullSecrets.map(({ name }) => name),
    ...credentials.volumes.flatMap(({ azureFile, ...drivers }) => [azureFile?.secretName, ...Object.values(drivers)]),
  ];
  return [
    ...readsOf(spec).flatMap(({ source, needs }) => (needs ? source : [])),
    ...of('PersistentVolumeClaim', claimsOf(spec)),
    ...of('Secret', secrets),
    ...of('ServiceAccount', [credentials.serviceAccountName]),
  ];
}
