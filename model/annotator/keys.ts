import { groupBy } from '../collections.js';
import { fingerprint } from '../fingerprint.js';
import type { Manifest } from '../manifest/objects.js';
import { groupOf } from '../kube/object.js';

export const DEFAULT_PREFIX = 'kustomize.config.k8s.io';

type Identity = Pick<Manifest, 'apiVersion' | 'kind' | 'namespace' | 'name'>;

export function identityOf({ apiVersion, kind, namespace, name }: Identity): string {
  return JSON.stringify([groupOf(apiVersion), kind, namespace, name]);
}

/** Ever more exact names, for resources that the one before does not tell apart. */
const NAMINGS: ((resource: Identity) => string[])[] = [
  ({ kind, name }) => [kind.toLowerCase(), name],
  ({ kind, namespace, name }) => [namespace, kind.toLowerCase(), name].filter(Boolean),
  (resource) => [resource.kind.toLowerCase(), resource.name, fingerprint(identityOf(resource))],
];

/** A valid annotation key for each resource, and no two alike. Of a resource that is given twice, the last counts. */
export function keysOf<T extends Identity>(resources: readonly T[], prefix: string): Map<string, T> {
  const keys = new Map<string, T>();
  let unnamed = [...new Map(resources.map((resource) => [identityOf(resource), resource])).values()];
  for (const naming of NAMINGS) {
    const rivals = groupBy(unnamed, (resource) => `${prefix}/${shorten(['hash', ...naming(resource)].join('-'))}`);
    unnamed = [];
    for (const [key, group] of rivals) {
      if (group[0] && group.length === 1 && !keys.has(key)) keys.set(key, group[0]);
      else for (const resource of group) unnamed.push(resource);
    }
  }
  return keys;
}

/** Kubernetes allows 63 characters after the slash. */
function shorten(name: string): string {
  if (/^[\w.-]{1,62}[a-zA-Z0-9]$/.test(name)) return name;
  return `${name.replace(/[^\w.-]/g, '-').slice(0, 46)}-${fingerprint(name)}`;
}
