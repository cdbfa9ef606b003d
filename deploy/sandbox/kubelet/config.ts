/**
 * What a container reads when it starts. This shares no code with the product's own reading of references,
 * so that tests can hold one against the other.
 */
import type { V1ConfigMap, V1Container, V1Volume } from '@kubernetes/client-node';

export type Fetch = (plural: 'configmaps' | 'secrets', name: string) => Promise<V1ConfigMap | undefined>;

/** Values by `NAME/KEY`. */
export type Config = Record<string, string>;

/** One file of a volume. `key` is `NAME/KEY`. */
export interface File {
  path: string;
  key: string;
  value: string;
}

interface Reference {
  name?: string;
  optional?: boolean;
  key?: string;
  items?: { key: string; path: string }[];
}

interface Use extends Reference {
  plural: 'configmaps' | 'secrets';
}

function uses(configMap: Reference | undefined, secret: Reference | undefined): Use[] {
  if (configMap) return [{ ...configMap, plural: 'configmaps' }];
  return secret ? [{ ...secret, plural: 'secrets' }] : [];
}

/** Nothing comes back when something required is missing. */
async function read(all: Use[], fetch: Fetch, withBinary: boolean): Promise<File[] | undefined> {
  const files: File[] = [];
  for (const { plural, name = '', optional, key, items } of all) {
    const source = await fetch(plural, name);
    const values = new Map(Object.entries({ ...source?.data, ...(withBinary && source?.binaryData) }));
    const wanted = items ?? (key === undefined ? [...values.keys()] : [key]).map((one) => ({ key: one, path: one }));
    if (!optional && (!source || wanted.some((item) => !values.has(item.key)))) return undefined;
    for (const item of wanted) {
      const stored = values.get(item.key);
      if (stored === undefined) continue;
      const value = plural === 'secrets' ? Buffer.from(stored, 'base64').toString() : stored;
      files.push({ path: item.path, key: `${name}/${item.key}`, value });
    }
  }
  return files;
}

export function configOf(files: File[]): Config {
  return Object.fromEntries(files.map(({ key, value }) => [key, value]));
}

export function readVariables({ env = [], envFrom = [] }: V1Container, fetch: Fetch): Promise<File[] | undefined> {
  const wholes = envFrom.flatMap((from) => uses(from.configMapRef, from.secretRef));
  const singles = env.flatMap(({ valueFrom }) => uses(valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef));
  return read([...wholes, ...singles], fetch, false);
}

export function holdsConfig({ name, configMap, secret, projected }: V1Volume): boolean {
  return !name.startsWith('kube-api-access-') && Boolean(configMap ?? secret ?? projected);
}

export function readVolume({ configMap, secret, projected }: V1Volume, fetch: Fetch): Promise<File[] | undefined> {
  const own = uses(configMap, secret && { name: secret.secretName, items: secret.items, optional: secret.optional });
  const projections = (projected?.sources ?? []).flatMap((source) => uses(source.configMap, source.secret));
  return read([...own, ...projections], fetch, true);
}

/** What a container sees of these volumes, through its whole mounts or through those of a `subPath`. */
export function mountedFiles(
  { volumeMounts = [] }: V1Container,
  volumes: ReadonlyMap<string, File[]>,
  through: 'volume' | 'subPath',
): File[] {
  return volumeMounts.flatMap(({ name, subPath }) => {
    const files = volumes.get(name) ?? [];
    if (!subPath) return through === 'volume' ? files : [];
    return through === 'subPath' ? files.filter(({ path }) => `${path}/`.startsWith(`${subPath}/`)) : [];
  });
}
