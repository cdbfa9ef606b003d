import { z } from 'zod';
import { listOf } from './object.js';

/** A ConfigMap or Secret within a namespace: `configmap/app`, `secret/tls`. */
export type SourceId = `${SourceKind}/${string}`;
export type SourceKind = 'configmap' | 'secret';

export function splitSource(source: SourceId): { kind: SourceKind; name: string } {
  return { kind: source.startsWith('secret/') ? 'secret' : 'configmap', name: source.slice(source.indexOf('/') + 1) };
}

export function isSourceId(text: string): text is SourceId {
  return /^(configmap|secret)\/[^/]+$/.test(text);
}

/** One way in which a pod reads a source. */
export interface Read {
  source: SourceId;
  via: 'env' | 'file';
  /** Absent when it reads every key. */
  keys?: string[];
  /** The keys without which the pod cannot start. Absent when the source itself is optional. */
  needs?: string[];
}

const referenceSchema = z.object({
  name: z.string().nullish(),
  secretName: z.string().nullish(),
  key: z.string().nullish(),
  optional: z.boolean().nullish(),
  items: listOf(z.object({ key: z.string(), path: z.string().default('') })),
});
type Reference = z.output<typeof referenceSchema>;
const reference = referenceSchema.nullish();

const containerSchema = z.object({
  env: listOf(z.object({ valueFrom: z.object({ configMapKeyRef: reference, secretKeyRef: reference }).nullish() })),
  envFrom: listOf(z.object({ configMapRef: reference, secretRef: reference })),
  volumeMounts: listOf(z.object({ name: z.string(), subPath: z.string().nullish() })),
});
type Container = z.output<typeof containerSchema>;

const volumeSchema = z.object({
  name: z.string(),
  configMap: reference,
  secret: reference,
  projected: z.object({ sources: listOf(z.object({ configMap: reference, secret: reference })) }).nullish(),
});
type Volume = z.output<typeof volumeSchema>;

export const podSpecSchema = z.object({
  containers: listOf(containerSchema),
  initContainers: listOf(containerSchema),
  volumes: listOf(volumeSchema),
});

export function readsOf(spec: z.output<typeof podSpecSchema>): Read[] {
  const containers = [...spec.initContainers, ...spec.containers];
  const volumes = spec.volumes.filter((volume) => !isInjectedCaBundle(volume));
  return [...containers.flatMap(envReads), ...volumes.flatMap((volume) => fileReads(volume, containers))];
}

/** Admission adds this volume to every pod, so counting it would restart the whole cluster at once. */
function isInjectedCaBundle(volume: Volume): boolean {
  return volume.name.startsWith('kube-api-access-') && Boolean(volume.projected);
}

function named(configMap: Reference | null | undefined, secret: Reference | null | undefined): [SourceId, Reference][] {
  const secretName = secret?.name ?? secret?.secretName;
  if (configMap?.name) return [[`configmap/${configMap.name}`, configMap]];
  return secret && secretName ? [[`secret/${secretName}`, secret]] : [];
}

function envReads({ env, envFrom }: Container): Read[] {
  return [
    ...envFrom.flatMap((from) => named(from.configMapRef, from.secretRef)),
    ...env.flatMap(({ valueFrom }) => named(valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef)),
  ].map(([source, { key, optional }]) => {
    const keys = key ? [key] : undefined;
    return { source, via: 'env', keys, needs: optional ? undefined : (keys ?? []) };
  });
}

function fileReads(volume: Volume, containers: Container[]): Read[] {
  const paths = mountedPaths(volume, containers);
  return [volume, ...(volume.projected?.sources ?? [])]
    .flatMap(({ configMap, secret }) => named(configMap, secret))
    .map(([source, { items, optional }]) => {
      const visible = items.filter(({ path }) => paths?.some((top) => `${path}/`.startsWith(`${top}/`)) ?? true);
      const keys = items.length > 0 ? visible.map(({ key }) => key) : paths;
      return { source, via: 'file', keys, needs: optional ? undefined : items.map(({ key }) => key) };
    });
}

/** The only paths that containers can see, when every mount of the volume picks a plain `subPath`. */
function mountedPaths(volume: Volume, containers: Container[]): string[] | undefined {
  const paths = containers
    .flatMap(({ volumeMounts }) => volumeMounts)
    .filter(({ name }) => name === volume.name)
    .map(({ subPath }) => subPath ?? '');
  const isPlain = (path: string): boolean => path.split('/').every((step) => step !== '' && !/^\.(\.|$)/.test(step));
  return paths.length > 0 && paths.every(isPlain) ? paths : undefined;
}
