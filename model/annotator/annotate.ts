import { memoize } from 'es-toolkit/function/memoize';
import { partition } from '../collections.js';
import type { YamlFile } from '../manifest/document.js';
import { isFields, type Manifest } from '../manifest/objects.js';
import { patchAt, valueAt, type Patch, type Path } from '../manifest/patch.js';
import type { Value } from '../manifest/scalars.js';
import { splice } from '../manifest/splice.js';
import { SourceIndex, templateOf } from './auto.js';
import type { AnnotatorConfig } from './config.js';
import { fieldSpecSchema, placesOf } from './field-spec.js';
import { hashOf } from './hash.js';
import { keysOf } from './keys.js';
import { matches, type ResourceSelector, type Selection } from './selector.js';
import { describeUnhashed } from './unhashed.js';

type Hashes = Map<string, string>;
type Warn = (message: string) => void;

/** The hashes that belong in one map of one object. */
interface Assignment {
  target: Manifest;
  path: Path;
  resources: Manifest[];
}

export interface Annotated {
  /** The text of each file. */
  texts: string[];
  warnings: string[];
}

/**
 * Writes hashes into the manifests of these files. A kustomize build may hold several annotators, so with
 * `shared`, a hash that this one would not write is left in place as long as it is true.
 */
export function annotate(files: YamlFile[], manifests: Manifest[], config: AnnotatorConfig, shared = false): Annotated {
  const warnings: string[] = [];
  const warn: Warn = (message) => warnings.push(message);
  const hash = memoize((resource: Manifest) => hashOf(resource));
  // With selectors, every target gets the same list.
  const hashesOf = memoize(
    (resources: Manifest[]): Hashes =>
      new Map([...keysOf(resources, config.prefix)].map(([key, resource]) => [key, hash(resource)])),
  );
  let current: Set<string> | undefined;
  const isStillTrue = (value: unknown): boolean =>
    shared && (current ??= new Set(manifests.map(hash))).has(String(value));

  const patches = new Map(files.map((file) => [file, new Map<number, Patch>()]));
  const selection = {
    targets: new Set(select(manifests, config, 'targets', warn)),
    resources: new Set(select(manifests, config, 'resources', warn)),
  };
  const sources = new SourceIndex(manifests);
  const assignments = config.auto ? assignByUse(selection, sources, warn) : assignBySelector(selection, config, warn);
  /** The hashes that each target ends up with, another annotator's among them. */
  const carried = new Map<Manifest, Set<Value>>();
  for (const { target, path, resources } of assignments) {
    const [hashes, found] = [hashesOf(resources), valueAt(target.object, path)];
    const present = isFields(found) ? found : {};
    const [kept, outdated] = partition(
      Object.entries(present).filter(([key]) => key.startsWith(`${config.prefix}/hash-`) && !hashes.has(key)),
      ([, value]) => isStillTrue(value),
    );
    carried.set(target, new Set([...(carried.get(target) ?? []), ...[...hashes, ...kept].map(([, value]) => value)]));
    const changes = [
      ...[...hashes].filter(([key, value]) => present[key] !== value),
      ...outdated.map(([key]) => [key, null] as const),
    ];
    if (changes.length === 0) continue;
    const patch: Patch = patches.get(target.file)?.get(target.root) ?? new Map<string, Patch>();
    patches.get(target.file)?.set(target.root, patch);
    const inner = patchAt(patch, [...target.path, ...path]);
    for (const [key, value] of changes) inner.set(key, value);
  }
  const texts = [...patches].map(([file, byDocument]) => splice(file, byDocument));
  const isHashed = (object: Manifest, source: Manifest): boolean => carried.get(object)?.has(hash(source)) ?? false;
  const unhashed = describeUnhashed(manifests, { ...selection, sources, isHashed, auto: config.auto });
  return { texts, warnings: [...files.flatMap((file) => file.warnings), ...warnings, ...unhashed] };
}

function select(
  manifests: Manifest[],
  config: AnnotatorConfig,
  field: 'targets' | 'resources',
  warn: Warn,
): Manifest[] {
  const selectors: ResourceSelector[] = config[field];
  if (selectors.length === 0 && config.auto) return manifests;
  if (selectors.length === 0) warn(`The config has no ${field}, so no hash is written.`);
  const matched = selectors.map((selector) => new Set(manifests.filter((manifest) => matches(selector, manifest))));
  matched.forEach(({ size }, index) => size === 0 && warn(`${field}[${index}] matches nothing.`));
  return manifests.filter((manifest) => matched.some((set) => set.has(manifest)));
}

function assignBySelector(selection: Selection, config: AnnotatorConfig, warn: Warn): Assignment[] {
  const targets = [...selection.targets];
  const resources = [...selection.resources];
  const specs =
    config.fieldSpecs.length > 0 ? config.fieldSpecs : [fieldSpecSchema.parse({ path: 'metadata/annotations' })];
  return specs.flatMap((spec, index) => {
    const assignments = targets.flatMap((target) =>
      placesOf(spec, target).map((path) => ({ target, path, resources })),
    );
    if (assignments.length === 0 && targets.length > 0)
      warn(`fieldSpecs[${index}] (${spec.path.join('/')}) matches nothing in any target.`);
    return assignments;
  });
}

function assignByUse(selection: Selection, sources: SourceIndex, warn: Warn): Assignment[] {
  const assignments = [...selection.targets].flatMap((target) => {
    const template = templateOf(target);
    if (!template) return [];
    const resources = sources.sourcesOf(target, template).filter((source) => selection.resources.has(source));
    const spec = fieldSpecSchema.parse({ path: `${template.join('/')}/metadata/annotations`, create: true });
    return placesOf(spec, target).map((path) => ({ target, path, resources }));
  });
  if (assignments.every(({ resources }) => resources.length === 0))
    warn('No workload refers to a ConfigMap or Secret of the input.');
  return assignments;
}
