import { groupBy } from '../collections.js';
import { describeIssues, PlainError } from '../errors.js';
import { placeOf, type Manifest } from '../manifest/objects.js';
import { valueAt, type Path } from '../manifest/patch.js';
import { groupOf, nameOf } from '../kube/object.js';
import { podSpecSchema, readsOf } from '../kube/reference.js';
import { buildNote, namespaceOf } from './selector.js';

const TEMPLATES: Path[] = [
  ['spec', 'template'],
  ['spec', 'jobTemplate', 'spec', 'template'],
];

/** Where a workload of any kind keeps its pod template. */
export function templateOf({ object }: Manifest): Path | undefined {
  return TEMPLATES.find((path) => Array.isArray(valueAt(object, [...path, 'spec', 'containers'])));
}

/** Finds the ConfigMaps and Secrets that a workload refers to. */
export class SourceIndex {
  private readonly byName: Map<string, { source: Manifest }[]>;

  constructor(manifests: readonly Manifest[]) {
    const sources = manifests.filter(
      ({ apiVersion, kind }) => groupOf(apiVersion) === '' && /^(ConfigMap|Secret)$/.test(kind),
    );
    // kustomize renames references only after its transformers have run, so earlier names count too.
    const entries = sources.flatMap((source) =>
      [...new Set([source.name, ...buildNote(source, 'previousNames')])].map((name) => ({
        source,
        id: nameOf({ kind: source.kind, name }),
      })),
    );
    this.byName = groupBy(entries, ({ id }) => id);
  }

  sourcesOf(workload: Manifest, template: Path): Manifest[] {
    const spec = podSpecSchema.safeParse(valueAt(workload.object, [...template, 'spec']));
    if (spec.error)
      throw new PlainError(`${placeOf(workload)}: in the pod spec, ${describeIssues(spec.error).join('; ')}`);
    return [...new Set(readsOf(spec.data).map(({ source }) => source))].flatMap((id) => this.resolve(workload, id));
  }

  has(id: string): boolean {
    return this.byName.has(id);
  }

  /** What a reference of this object stands for. Whichever of the two names no namespace may be applied to the other's. */
  resolve(object: Manifest, id: string): Manifest[] {
    const named = (this.byName.get(id) ?? []).map(({ source }) => source);
    const beside = named.filter((source) => namespaceOf(source) === namespaceOf(object));
    const possible = named.filter(({ namespace }) => namespace === '' || object.namespace === '');
    const found = beside.length === 0 && new Set(possible.map(namespaceOf)).size === 1 ? possible : beside;
    const lineage = (one: Manifest): string => JSON.stringify([buildNote(one, 'prefixes'), buildNote(one, 'suffixes')]);
    const kin = found.filter((source) => lineage(source) === lineage(object));
    return kin.length > 0 ? kin : found;
  }
}
