import { builtInKind } from '../kube/kind-order.js';
import { GROUP, metadataSchema, type Strings } from '../kube/object.js';
import type { Fields } from '../manifest/objects.js';
import { valueAt } from '../manifest/patch.js';
import { commaList } from '../text.js';
import { identityOf, type Identity } from './result.js';
import { SET_ANNOTATION } from './set.js';

/** What these objects say under our key or Flux's. Anything but `enabled` counts as `disabled`. */
function switches(name: 'force' | 'prune', ...objects: Fields[]): boolean[] {
  const keys = [`${GROUP}/${name}`, `kustomize.toolkit.fluxcd.io/${name}`];
  return objects
    .flatMap((object) =>
      ['annotations', 'labels'].flatMap((map) => keys.map((key) => valueAt(object, ['metadata', map, key]))),
    )
    .filter((value) => value !== undefined)
    .map((value) => typeof value === 'string' && value.toLowerCase() === 'enabled');
}

/** Why an object whose immutable fields have changed may not be replaced, if it may not. */
export function whyNotReplace(identity: Identity, live: Fields, next: Fields, force: boolean): string | undefined {
  const kind = builtInKind(identity);
  if (kind === 'Namespace' || kind === 'CustomResourceDefinition')
    return `A ${kind} is never replaced: all that it holds would go with it.`;
  const said = switches('force', live, next);
  if (said.includes(false)) return 'Its force annotation is not "enabled", on the live object or the new one.';
  if (said.includes(true)) return undefined;
  const annotation = `annotate it with ${GROUP}/force: enabled`;
  if (kind === undefined || kind === 'PersistentVolume' || kind === 'PersistentVolumeClaim')
    return `Replacing it can lose data, so --force is not enough: ${annotation}.`;
  return force ? undefined : `To delete it and create it anew, add --force or ${annotation}.`;
}

export function whyNotPrune(live: Fields, owner: string): string | undefined {
  const actual = valueAt(live, ['metadata', 'annotations', SET_ANNOTATION]);
  if (actual !== owner)
    return typeof actual === 'string'
      ? `It belongs to the set ${actual} now.`
      : 'It is not marked as part of this set.';
  const mark = keepMarkOf(metadataSchema.parse(live.metadata));
  return mark && `It is marked ${mark}.`;
}

/** How Helm, Argo CD, kapp, kpt and Config Sync are told to leave an object in place. Nobody is here to `confirm`. */
const KEEP_MARKS: Record<string, RegExp> = {
  'helm.sh/resource-policy': /^keep$/i,
  'argocd.argoproj.io/sync-options': /^(Prune|Delete)=(false|confirm)$/i,
  'kapp.k14s.io/delete-strategy': /^orphan$/i,
  'cli-utils.sigs.k8s.io/on-remove': /^keep$/i,
  'client.lifecycle.config.k8s.io/deletion': /^detach$/i,
};

/** The mark that says not to delete an object, as `key: value`. */
export function keepMarkOf({ labels, annotations }: { labels: Strings; annotations: Strings }): string | undefined {
  if (switches('prune', { metadata: { labels, annotations } }).includes(false)) return 'prune: disabled';
  return Object.entries(KEEP_MARKS).flatMap(([key, keeps]) =>
    commaList(annotations[key]).flatMap((value) => (keeps.test(value) ? `${key}: ${value}` : [])),
  )[0];
}

export function isWaitDisabled(object: Fields): boolean {
  return valueAt(object, ['metadata', 'annotations', `${GROUP}/wait`]) === 'disabled';
}

/** One of the objects that must stay, if deleting this Namespace or CRD would take it along. */
export function heldBy(container: Identity, live: Fields, staying: readonly Identity[]): Identity | undefined {
  const kind = builtInKind(container);
  if (kind === 'Namespace') return staying.find(({ namespace }) => namespace === container.name);
  if (kind !== 'CustomResourceDefinition') return undefined;
  const defined = [valueAt(live, ['spec', 'group']), valueAt(live, ['spec', 'names', 'kind'])];
  return staying.find((one) =>
    identityOf(one)
      .split('/', 2)
      .every((part, index) => part === defined[index]),
  );
}
