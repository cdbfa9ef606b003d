import { z } from 'zod';
import { parseSelector, selects } from '../kube/labels.js';
import { isFields, type Manifest } from '../manifest/objects.js';
import { valueAt } from '../manifest/patch.js';
import { groupOf, parsedBy, type Strings } from '../kube/object.js';
import { anchored, type Pattern } from '../policy/pattern.js';
import { commaList } from '../text.js';

/** A Go regex. Users also write `foo*` for "starts with foo", so name characters with stars match as a glob too. */
export function parsePattern(source: string): Pattern {
  if (source === '') return { source, test: () => true };
  if (!source.includes('*') || !/^[\w.:*-]+$/.test(source)) return anchored(source);
  const glob = source.replaceAll('.', '\\.').replace(/\*+/g, '.*');
  const isRegexToo = !/^\*|\*\*/.test(source);
  return anchored(isRegexToo ? `${source}|${glob}` : glob);
}

const pattern = parsedBy(parsePattern).optional();
const labels = parsedBy(parseSelector).default([]);

export const resourceSelectorSchema = z.strictObject({
  group: pattern,
  version: pattern,
  kind: pattern,
  name: pattern,
  namespace: pattern,
  labelSelector: labels,
  annotationSelector: labels,
});
export type ResourceSelector = z.output<typeof resourceSelectorSchema>;

/** The built-in kinds that have no namespace. Like kustomize, we take every other kind to have one. */
const CLUSTER_SCOPED =
  /^(Namespace|Node|PersistentVolume|ClusterRole(Binding)?|CustomResourceDefinition|APIService|CSI(Driver|Node)|(Storage|Priority|Ingress|Runtime)Class|VolumeAttachment|(Mutating|Validating)WebhookConfiguration|CertificateSigningRequest)$/;

export function versionOf(apiVersion: string): string {
  return apiVersion.slice(apiVersion.indexOf('/') + 1);
}

export function namespaceOf({ kind, namespace }: Manifest): string {
  return CLUSTER_SCOPED.test(kind) ? '' : namespace || 'default';
}

/** A list that kustomize keeps on a resource during a build, such as its `previousNames`, oldest first. */
export function buildNote({ object }: Manifest, note: string): string[] {
  const text = valueAt(object, ['metadata', 'annotations', `internal.config.kubernetes.io/${note}`]);
  return commaList(typeof text === 'string' ? text : '');
}

export function matches(selector: ResourceSelector, manifest: Manifest): boolean {
  const fits = (field: Pattern | undefined, now: string, note?: string): boolean => {
    if (!field || field.test(now)) return true;
    const [original] = note ? buildNote(manifest, note) : [];
    return original !== undefined && field.test(original);
  };
  return (
    fits(selector.kind, manifest.kind) &&
    fits(selector.name, manifest.name, 'previousNames') &&
    fits(selector.namespace, namespaceOf(manifest), 'previousNamespaces') &&
    fits(selector.group, groupOf(manifest.apiVersion)) &&
    fits(selector.version, versionOf(manifest.apiVersion)) &&
    selects(selector.labelSelector, stringsAt(manifest, 'labels')) &&
    selects(selector.annotationSelector, stringsAt(manifest, 'annotations'))
  );
}

function stringsAt({ object }: Manifest, field: string): Strings {
  const map = valueAt(object, ['metadata', field]);
  const entries = Object.entries(isFields(map) ? map : {});
  return Object.fromEntries(entries.map(([key, value]) => [key, typeof value === 'object' ? '' : String(value)]));
}

/** What the selectors of a config pick from the input. */
export interface Selection {
  targets: Set<Manifest>;
  resources: Set<Manifest>;
}
