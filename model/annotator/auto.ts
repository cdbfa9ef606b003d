import { groupBy } from '../collections.js';
import { describeIssues, PlainError } from '../errors.js';
import { placeOf, type Manifest } from '../manifest/objects.js';
import { valueAt, type Path } from '../manifest/patch.js';
import { groupOf, nameOf } from '../object.js';
import { podSpecSchema, readsOf } from '../reference.js';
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
        key: `${namespaceOf(source)}/${nameOf({ kind: source.kind, name })}`,
      })),
    );
    this.byName = groupBy(entries, ({ key }) => key);
  }

  sourcesOf(workload: Manifest, template: Path, warn: (message: string) => void): Manifest[] {
    const spec = podSpecSchema.safeParse(valueAt(workload.object, [...template, 'spec']));
    if (spec.error)
      throw new PlainError(`${placeOf(workload)}: in the pod spec, ${describeIssues(spec.error).join('; ')}`);
    const lineage = (one: Manifest): string => JSON.stringify([buildNote(one, 'prefixes'), buildNote(one, 'suffixes')]);
    return [...new Set(readsOf(spec.data).map(({ source }) => source))].flatMap((id) => {
      const found = this.find(namespaceOf(workload), id);
      if (found.length === 0 && this.find('default', id).some(({ namespace }) => namespace === ''))
        warn(
          `${nameOf(workload)} is in namespace ${workload.namespace}, and ${id} names none, so it is not hashed there.`,
        );
      const kin = found.filter((source) => lineage(source) === lineage(workload));
      return kin.length > 0 ? kin : found;
    });
  }

  private find(namespace: string, id: string): Manifest[] {
    return (this.byName.get(`${namespace}/${id}`) ?? []).map(({ source }) => source);
  }
}
