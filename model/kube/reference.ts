import { z } from 'zod';
import { partition } from '../collections.js';
import { containerFields } from './container.js';
import { listOf } from './object.js';
import { isReloader } from './reloaders.js';

/** A ConfigMap, Secret or SecretProviderClass within a namespace: `configmap/app`, `secret/tls`. */
export type SourceId = `${SourceKind}/${string}`;
export type SourceKind = (typeof SOURCE_KINDS)[number];
export const SOURCE_KINDS = ['configmap', 'secret', 'secretproviderclass'] as const;

/** The worker's flags for the kinds that it does not watch by default. */
export const WATCH_FLAGS: Partial<Record<SourceKind, string>> = {
  secret: '--watch-secrets',
  secretproviderclass: '--watch-csi-secrets',
};

export function splitSource(source: SourceId): { kind: SourceKind; name: string } {
  const kind = SOURCE_KINDS.find((one) => source.startsWith(`${one}/`)) ?? 'configmap';
  return { kind, name: source.slice(source.indexOf('/') + 1) };
}

export function isSourceId(text: string): text is SourceId {
  return /^(configmap|secret|secretproviderclass)\/[^/]+$/.test(text);
}

export const sourceIdSchema = z.custom<SourceId>((value) => typeof value === 'string' && isSourceId(value));

/** One way in which a pod reads a source. */
export interface Read {
  source: SourceId;
  via: 'env' | 'file';
  /** Absent when it reads every key. */
  keys?: string[];
  /** The keys without which the pod cannot start. Absent when the source itself is optional. */
  needs?: string[];
  /** The containers that read it. Absent when any of them may. */
  containers?: string[];
  /** A mount of the whole volume, whose files the kubelet renews while the pod runs. */
  inPlace?: boolean;
  /** The sidecar that watches those files. */
  reloader?: string;
}

export function readsKey({ keys }: Read, key: string): boolean {
  return keys?.includes(key) ?? true;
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
  ...containerFields,
  image: z.string().nullish(),
  env: listOf(z.object({ valueFrom: z.object({ configMapKeyRef: reference, secretKeyRef: reference }).nullish() })),
  envFrom: listOf(z.object({ configMapRef: reference, secretRef: reference })),
  ports: listOf(z.object({ hostPort: z.number().nullish() })),
  volumeMounts: listOf(
    z.object({ name: z.string(), subPath: z.string().nullish(), subPathExpr: z.string().nullish() }),
  ),
});
type Container = z.output<typeof containerSchema>;

const volumeSchema = z.object({
  name: z.string(),
  configMap: reference,
  secret: reference,
  projected: z.object({ sources: listOf(z.object({ configMap: reference, secret: reference })) }).nullish(),
  csi: z
    .object({
      driver: z.string(),
      volumeAttributes: z.object({ secretProviderClass: z.string().optional() }).nullish(),
    })
    .nullish(),
  persistentVolumeClaim: z.object({ claimName: z.string() }).nullish(),
});
type Volume = z.output<typeof volumeSchema>;

export const podSpecSchema = z.object({
  containers: listOf(containerSchema),
  initContainers: listOf(containerSchema),
  volumes: listOf(volumeSchema),
});

export function readsOf(spec: z.output<typeof podSpecSchema>): Read[] {
  const containers = [...spec.initContainers, ...spec.containers];
  const running = [
    ...spec.initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always'),
    ...spec.containers,
  ];
  const volumes = spec.volumes.filter((volume) => !isInjectedCaBundle(volume));
  return [
    ...containers.flatMap(envReads),
    ...volumes.flatMap((volume) => fileReads(volume, mountsOf(volume, containers, running))),
  ];
}

export function claimsOf({ volumes }: z.output<typeof podSpecSchema>): string[] {
  return volumes.flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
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

function envReads({ name, env, envFrom }: Container): Read[] {
  return [
    ...envFrom.flatMap((from) => named(from.configMapRef, from.secretRef)),
    ...env.flatMap(({ valueFrom }) => named(valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef)),
  ].map(([source, { key, optional }]) => {
    const keys = key ? [key] : undefined;
    return { source, via: 'env', keys, needs: optional ? undefined : (keys ?? []), containers: [name] };
  });
}

/** The mounts of a volume that behave alike. */
interface Mounts extends Pick<Read, 'containers' | 'inPlace' | 'reloader'> {
  /** The only paths that they show. */
  paths?: string[];
}

/** A `subPath` is bound to the files of the container's start, and so is a read of its own. */
function mountsOf(volume: Volume, containers: Container[], running: Container[]): Mounts[] {
  const all = containers.flatMap((container) =>
    container.volumeMounts.filter(({ name }) => name === volume.name).map((mount) => ({ ...mount, container })),
  );
  if (all.length === 0) return [{ inPlace: true }];
  const [bound, whole] = partition(all, ({ subPath, subPathExpr }) => Boolean(subPath) || Boolean(subPathExpr));
  const namesOf = (mounts: typeof all): string[] => [...new Set(mounts.map(({ container }) => container.name))];
  const reloader = whole.find(({ container }) => running.includes(container) && isReloader(container.image ?? ''));
  const paths = bound.map(({ subPath }) => subPath ?? '');
  return [
    { containers: namesOf(whole), inPlace: true, reloader: reloader?.container.name },
    { containers: namesOf(bound), paths: paths.every(isPlainPath) ? paths : undefined },
  ].filter((mounts) => mounts.containers.length > 0);
}

function isPlainPath(path: string): boolean {
  return path.split('/').every((step) => step !== '' && !/^\.(\.|$)/.test(step));
}

/** The second is GKE's Secret Manager add-on. */
const SECRETS_STORE_DRIVERS = ['secrets-store.csi.k8s.io', 'secrets-store-gke.csi.k8s.io'];

function fileReads(volume: Volume, mounts: Mounts[]): Read[] {
  const { driver, volumeAttributes } = volume.csi ?? {};
  const provider = SECRETS_STORE_DRIVERS.includes(driver ?? '') && volumeAttributes?.secretProviderClass;
  // The driver names its objects by their ids in the store, which say nothing of their paths.
  if (provider)
    return mounts.map(({ containers, inPlace, reloader }) => ({
      source: `secretproviderclass/${provider}`,
      via: 'file',
      needs: [],
      containers,
      inPlace,
      reloader,
    }));
  return [volume, ...(volume.projected?.sources ?? [])]
    .flatMap(({ configMap, secret }) => named(configMap, secret))
    .flatMap(([source, { items, optional }]) =>
      mounts.map(({ paths, ...how }): Read => {
        const visible = items.filter(({ path }) => paths?.some((top) => `${path}/`.startsWith(`${top}/`)) ?? true);
        const keys = items.length > 0 ? visible.map(({ key }) => key) : paths;
        return { source, via: 'file', keys, needs: optional ? undefined : items.map(({ key }) => key), ...how };
      }),
    );
}
