import { readIgnore } from '../kube/annotations.js';
import { GROUP, type Namespace, type Strings } from '../kube/object.js';
import { splitSource, type SourceId } from '../kube/reference.js';
import { isSnapshotName } from '../kube/snapshots.js';
import type { Policy } from './policy.js';

/** With the value `true` on a namespace, its new pods go through the webhook. */
export const VERSIONED_LABEL = `${GROUP}/versioned-config`;

interface Versionable {
  id: SourceId;
  annotations: Strings;
  operator?: string;
  immutable: boolean;
}

export function isVersionedNamespace({ labels }: Pick<Namespace, 'labels'>): boolean {
  return labels[VERSIONED_LABEL] === 'true';
}

/** An old password may be revoked, an old CA may be, and an operator expects its pods to see what it writes. */
export function isVersioned(source: Versionable, namespace: Namespace, { excludeNamespaces }: Policy): boolean {
  const { kind, name } = splitSource(source.id);
  const isOwnConfig = kind === 'configmap' && name !== 'kube-root-ca.crt' && source.operator === undefined;
  const isIgnored = [source, namespace].some(({ annotations }) => readIgnore(annotations).ignored);
  return (
    isVersionedNamespace(namespace) &&
    !excludeNamespaces.includes(namespace.name) &&
    isOwnConfig &&
    !isIgnored &&
    !source.immutable &&
    !isSnapshotName(name)
  );
}
