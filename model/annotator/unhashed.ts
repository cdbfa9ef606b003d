import { partition } from '../collections.js';
import { builtInKind } from '../kube/kind-order.js';
import { nameOf } from '../kube/object.js';
import { isFields, placeOf, type Manifest } from '../manifest/objects.js';
import { child } from '../manifest/patch.js';
import type { Value } from '../manifest/scalars.js';
import { enumerate } from '../text.js';
import { templateOf, type SourceIndex } from './auto.js';
import type { Selection } from './selector.js';

/** The fields that name a source, in a pod spec and in the custom resources that borrow from it. */
const REFERENCE = /(configmap|secret)s?(key)?(ref|name)?s?$/i;

/** Every ConfigMap and Secret that is named anywhere in a value, as `configmap/app`. */
function* referencesIn(value: Value, field = ''): Generator<string> {
  if (Array.isArray(value)) {
    for (const item of value) yield* referencesIn(item, field);
    return;
  }
  const kind = REFERENCE.exec(field)?.[1];
  const name = child(value, 'name') ?? value;
  if (kind && typeof name === 'string') yield nameOf({ kind, name });
  if (!isFields(value)) return;
  for (const [key, inner] of Object.entries(value))
    if (!/^(metadata|status)$/.test(key)) yield* referencesIn(inner, key);
}

/** An Ingress or a ServiceAccount names Secrets too, and has no pod that a hash could restart. */
function mayRunPods(manifest: Manifest): boolean {
  return /^(|Pod|PodTemplate)$/.test(builtInKind(manifest) ?? '') || templateOf(manifest) !== undefined;
}

/** What an annotator has done. */
interface Outcome extends Selection {
  auto: boolean;
  sources: SourceIndex;
  isHashed: (object: Manifest, source: Manifest) => boolean;
}

/** Warnings for the references that name a source of the input, and that no hash follows. */
export function describeUnhashed(manifests: readonly Manifest[], outcome: Outcome): string[] {
  const { sources, targets, isHashed } = outcome;
  const unhashed = manifests
    .filter(mayRunPods)
    .flatMap((object) =>
      [...new Set(referencesIn(object.object))]
        .filter((id) => sources.has(id) && !sources.resolve(object, id).some((source) => isHashed(object, source)))
        .map((id) => ({ object, id })),
    );
  // Selectors often leave most of the input out on purpose, so all of that shares one line.
  const [missed, leftOut] = partition(unhashed, ({ object }) => targets.has(object));
  const pairs = leftOut.map(({ object, id }) => `${nameOf(object)} (${id})`);
  return [
    ...missed.map(
      ({ object, id }) =>
        `${placeOf(object)}: ${nameOf(object)} refers to ${id}, which is not hashed: ${whyUnhashed(object, id, outcome)}.`,
    ),
    ...(pairs.length > 0 ? [`Not among the targets, and so not given a hash: ${enumerate(pairs)}.`] : []),
  ];
}

function whyUnhashed(object: Manifest, id: string, { sources, resources, auto }: Outcome): string {
  const candidates = sources.resolve(object, id);
  if (candidates.length === 0)
    return object.namespace === ''
      ? 'the object names no namespace, and the input has that name in several'
      : `the input has that name only outside namespace ${object.namespace}`;
  if (!candidates.some((source) => resources.has(source))) return 'no selector in resources matches it';
  if (!auto) return 'no field spec matches the object';
  return templateOf(object)
    ? 'no container reads it through its environment or a volume'
    : 'the object has no pod template at spec.template. Use selectors and fieldSpecs for it';
}
