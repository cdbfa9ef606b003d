import type { ParsedNode } from 'yaml';
import type { YamlFile } from '../manifest/document.js';
import { isFields, type Manifest } from '../manifest/objects.js';
import { patchAt, valueAt, type Patch, type Path } from '../manifest/patch.js';
import { splice } from '../manifest/splice.js';
import { SourceIndex, templateOf } from './auto.js';
import type { AnnotatorConfig } from './config.js';
import { fieldSpecSchema, placesOf } from './field-spec.js';
import { hashOf } from './hash.js';
import { keysOf } from './keys.js';
import { matches, type ResourceSelector } from './selector.js';

type Hashes = Map<string, string>;
type Warn = (message: string) => void;

/** The hashes that belong in one map of one object. */
interface Assignment {
  target: Manifest;
  path: Path;
  hashes: Hashes;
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
  const known = new Map<Manifest, string>();
  const hash = (resource: Manifest): string =>
    known.get(resource) ?? known.set(resource, hashOf(resource)).get(resource) ?? '';
  const hashesOf = (resources: Manifest[]): Hashes =>
    new Map([...keysOf(resources, config.prefix)].map(([key, resource]) => [key, hash(resource)]));
  let current: Set<string> | undefined;
  const isStillTrue = (value: unknown): boolean =>
    shared && (current ??= new Set(manifests.map(hash))).has(String(value));

  const patches = new Map(files.map((file) => [file, new Map<ParsedNode, Patch>()]));
  for (const { target, path, hashes } of (config.auto ? assignByUse : assignBySelector)(
    manifests,
    config,
    hashesOf,
    warn,
  )) {
    const found = valueAt(target.object, path);
    const present = isFields(found) ? found : {};
    const changes = [
      ...[...hashes].filter(([key, value]) => present[key] !== value),
      ...Object.keys(present)
        .filter((key) => key.startsWith(`${config.prefix}/hash-`) && !hashes.has(key) && !isStillTrue(present[key]))
        .map((key) => [key, null] as const),
    ];
    if (changes.length === 0) continue;
    const patch: Patch = patches.get(target.file)?.get(target.root) ?? new Map<string, Patch>();
    patches.get(target.file)?.set(target.root, patch);
    const inner = patchAt(patch, [...target.path, ...path]);
    for (const [key, value] of changes) inner.set(key, value);
  }
  return { texts: [...patches].map(([file, byDocument]) => splice(file, byDocument)), warnings };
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

function assignBySelector(
  manifests: Manifest[],
  config: AnnotatorConfig,
  hashesOf: (resources: Manifest[]) => Hashes,
  warn: Warn,
): Assignment[] {
  const targets = select(manifests, config, 'targets', warn);
  const hashes = hashesOf(select(manifests, config, 'resources', warn));
  const specs =
    config.fieldSpecs.length > 0 ? config.fieldSpecs : [fieldSpecSchema.parse({ path: 'metadata/annotations' })];
  return specs.flatMap((spec, index) => {
    const assignments = targets.flatMap((target) => placesOf(spec, target).map((path) => ({ target, path, hashes })));
    if (assignments.length === 0 && targets.length > 0)
      warn(`fieldSpecs[${index}] (${spec.path.join('/')}) matches nothing in any target.`);
    return assignments;
  });
}

function assignByUse(
  manifests: Manifest[],
  config: AnnotatorConfig,
  hashesOf: (resources: Manifest[]) => Hashes,
  warn: Warn,
): Assignment[] {
  const index = new SourceIndex(select(manifests, config, 'resources', warn));
  const assignments = select(manifests, config, 'targets', warn).flatMap((target) => {
    const template = templateOf(target);
    if (!template) return [];
    const hashes = hashesOf(index.sourcesOf(target, template, warn));
    const spec = fieldSpecSchema.parse({ path: `${template.join('/')}/metadata/annotations`, create: true });
    return placesOf(spec, target).map((path) => ({ target, path, hashes }));
  });
  if (assignments.every(({ hashes }) => hashes.size === 0))
    warn('No workload refers to a ConfigMap or Secret of the input.');
  return assignments;
}
