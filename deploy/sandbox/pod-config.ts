/**
 * What a pod reads when it starts. This shares no code with the product's own reading of references,
 * so that tests can hold one against the other.
 */
import type { V1ConfigMap, V1PodSpec } from '@kubernetes/client-node';

export type Fetch = (plural: 'configmaps' | 'secrets', name: string) => Promise<V1ConfigMap | undefined>;

interface Use {
  plural: 'configmaps' | 'secrets';
  name?: string;
  optional?: boolean;
  keys?: string[];
  isFile?: boolean;
}

function usesOf({ containers, initContainers = [], volumes = [] }: V1PodSpec): Use[] {
  const all = [...initContainers, ...containers];
  const variables = all.flatMap(({ env = [] }) => env.map(({ valueFrom }) => valueFrom ?? {}));
  const wholes = all.flatMap(({ envFrom = [] }) => envFrom);
  const files = volumes
    .filter(({ name }) => !name.startsWith('kube-api-access-'))
    .flatMap(({ configMap, secret, projected }) => [
      { configMap, secret: secret && { name: secret.secretName, items: secret.items, optional: secret.optional } },
      ...(projected?.sources ?? []),
    ]);
  type Ref = { name?: string; optional?: boolean; key?: string; items?: { key: string }[] } | undefined;
  const pair = (configMap: Ref, secret: Ref, isFile = false): Use[] =>
    (
      [
        ['configmaps', configMap],
        ['secrets', secret],
      ] as const
    ).flatMap(([plural, ref]) =>
      ref
        ? [
            {
              plural,
              name: ref.name,
              optional: ref.optional,
              keys: ref.key ? [ref.key] : ref.items?.map(({ key }) => key),
              isFile,
            },
          ]
        : [],
    );
  return [
    ...variables.flatMap((from) => pair(from.configMapKeyRef, from.secretKeyRef)),
    ...wholes.flatMap((from) => pair(from.configMapRef, from.secretRef)),
    ...files.flatMap((from) => pair(from.configMap, from.secret, true)),
  ];
}

/** Values by `NAME/KEY`, or nothing when something required is missing. */
export async function readConfig(spec: V1PodSpec, fetch: Fetch): Promise<Record<string, string> | undefined> {
  const config: Record<string, string> = {};
  for (const { plural, name = '', optional, keys, isFile } of usesOf(spec)) {
    const source = await fetch(plural, name);
    const values = new Map(Object.entries({ ...source?.data, ...(isFile && source?.binaryData) }));
    if (!optional && (!source || keys?.some((key) => !values.has(key)))) return undefined;
    for (const [key, value] of values) {
      if (keys?.includes(key) ?? true)
        config[`${name}/${key}`] = plural === 'secrets' ? Buffer.from(value, 'base64').toString() : value;
    }
  }
  return config;
}
