/** What `rollkeeper post-render` makes of a chart's manifests. */
import { stringify } from 'yaml';
import { z } from 'zod';
import { SourceIndex } from '../annotator/auto.js';
import { hashOf } from '../annotator/hash.js';
import { keysOf } from '../annotator/keys.js';
import { compareText, groupBy } from '../collections.js';
import { fingerprint } from '../fingerprint.js';
import { readIgnore, WAITS_FOR } from '../kube/annotations.js';
import { GROUP, nameOf, type Strings } from '../kube/object.js';
import { isSourceId, podSpecSchema, readsOf, type SourceId } from '../kube/reference.js';
import type { YamlFile } from '../manifest/document.js';
import { hookPhases } from '../manifest/drift.js';
import { goJson } from '../manifest/json.js';
import { isFields, manifestsIn, type Manifest } from '../manifest/objects.js';
import { patchAt, valueAt, type Patch, type Path } from '../manifest/patch.js';
import { splice } from '../manifest/splice.js';
import { readSettings } from '../policy/settings.js';
import { AWAITED_KINDS, digestOfValues, placeholderFor, RENDERED, type Awaited } from './placeholder.js';

const TEMPLATE = ['spec', 'template'];

interface Consumer {
  manifest: Manifest;
  /** For its pod template. */
  hashes: [key: string, hash: string][];
  awaited: Awaited['workloads'][number];
}

export function postRender(file: YamlFile): string {
  const all = manifestsIn(file);
  if (all.some((one) => WAITS_FOR in annotationsOf(one))) return splice(file, new Map());
  // Helm 3 shows no hook to a post-renderer, and Helm 4 is to give the same result.
  const manifests = all
    .filter(({ name, object }) => name !== '' && hookPhases(object).length === 0)
    .toSorted((a, b) => compareText(nameOf(a), nameOf(b)));
  const index = new SourceIndex(manifests);
  const consumers = manifests.flatMap((manifest) => consumerOf(manifest, index) ?? []);
  const sources = manifests.filter((one) => one.apiVersion === 'v1' && isSourceId(nameOf(one)));

  const namespaces = groupBy([...consumers.map(({ manifest }) => manifest), ...sources], ({ namespace }) => namespace);
  const placeholders = [...namespaces].map(([namespace, [anchor]]) => {
    const awaited = {
      workloads: consumers.filter(({ manifest }) => manifest.namespace === namespace).map((one) => one.awaited),
      sources: sources.filter((source) => source.namespace === namespace).map(awaitedSource),
    };
    return placeholderFor(awaited, { namespace, anchor: anchor ? nameOf(anchor) : '', image: imageOf(anchor) });
  });
  const added = placeholders.map((one) => `---\n${stringify(one, { version: '1.1', aliasDuplicateObjects: false })}`);
  return [splice(file, patchesOf(consumers)).replace(/(?<=[^\n])$/, '\n'), ...added].join('');
}

/**
 * ConfigMaps get no hash, since the worker's own rollout is safer than the update that a hash would start. Secrets do,
 * since the worker may not be watching them.
 */
function consumerOf(manifest: Manifest, index: SourceIndex): Consumer | undefined {
  const { apiVersion, name, object } = manifest;
  const kind = AWAITED_KINDS.find((one) => one === manifest.kind);
  const { data: spec } = podSpecSchema.safeParse(valueAt(object, [...TEMPLATE, 'spec']));
  if (apiVersion !== 'apps/v1' || !kind || !spec || readsOf(spec).length === 0) return undefined;
  if (readSettings(manifest.namespace, annotationsOf(manifest), annotationsOf(manifest, TEMPLATE)).ignored)
    return undefined;
  const secrets = index
    .sourcesOf(manifest, TEMPLATE)
    .filter((source) => source.kind === 'Secret' && !readIgnore(annotationsOf(source)).ignored);
  const hashes = [...keysOf(secrets, GROUP)].map(([key, secret]): [string, string] => [key, hashOf(secret)]);
  return { manifest, hashes, awaited: { kind, name, rendered: fingerprint([goJson(object.spec ?? null), hashes]) } };
}

function awaitedSource(source: Manifest): Awaited['sources'][number] {
  const digest = source.kind === 'ConfigMap' ? digestOfValues(source.object) : undefined;
  return { source: nameOf(source) as SourceId, digest };
}

function patchesOf(consumers: readonly Consumer[]): Map<number, Patch> {
  const patches = new Map<number, Patch>();
  for (const { manifest, hashes, awaited } of consumers) {
    const patch: Patch = patches.get(manifest.root) ?? new Map<string, Patch>();
    patches.set(manifest.root, patch);
    const annotations = (path: Path): Patch => patchAt(patch, [...manifest.path, ...path, 'metadata', 'annotations']);
    annotations([]).set(RENDERED, awaited.rendered);
    for (const [key, hash] of hashes) annotations(TEMPLATE).set(key, hash);
  }
  return patches;
}

function annotationsOf({ object }: Manifest, path: Path = []): Strings {
  const found = valueAt(object, [...path, 'metadata', 'annotations']);
  const entries = Object.entries(isFields(found) ? found : {});
  return Object.fromEntries(entries.flatMap(([key, value]) => (typeof value === 'string' ? [[key, value]] : [])));
}

function imageOf(workload: Manifest | undefined): string {
  const image = valueAt(workload?.object, [...TEMPLATE, 'spec', 'containers', 0, 'image']);
  return z.string().min(1).catch('placeholder:none').parse(image);
}
