/** Stakater Reloader's annotations, read by its own rules. */
import { PlainError } from '../errors.js';
import { AnnotationReader, lenientBoolean } from '../kube/annotations.js';
import type { Strings } from '../kube/object.js';
import type { SourceKind } from '../kube/reference.js';
import { commaList } from '../text.js';
import { literal, unanchored, type Pattern } from './pattern.js';
import { NAME } from './source-list.js';

export const RELOADER = 'reloader.stakater.com';

/** What the annotations say of one kind of source. */
export interface ReloaderChoice {
  /** On a source's name. */
  named: Pattern[];
  /** On a source's id. */
  excluded: Pattern[];
  search: boolean;
  auto?: boolean;
  /** They pick some sources, and so not the others. */
  selective: boolean;
  /** Values that Reloader would pass over, and so do we. */
  mistakes: string[];
}

export function readReloader(kind: SourceKind, namespace: string, own: Strings, template: Strings): ReloaderChoice {
  const keys = {
    named: `${kind}.${RELOADER}/reload`,
    search: `${RELOADER}/search`,
    all: `${RELOADER}/auto`,
    ofKind: `${kind}.${RELOADER}/auto`,
  };
  // For each kind, the pod template speaks only when the workload has none of these.
  const annotations = Object.values(keys).some((key) => key in own) ? own : template;
  const reader = new AnnotationReader(annotations);
  const [all, ofKind] = [lenientBoolean(reader, keys.all), lenientBoolean(reader, keys.ofKind)];
  const search = lenientBoolean(reader, keys.search) ?? false;
  // With no group around it, so `web|api` matches `web-config`.
  const named = reader.readEach(keys.named, (item) => unanchored(`^${item}$`));

  const merged = new AnnotationReader({ ...template, ...own });
  const excluded = merged.readEach(`${kind}${kind.endsWith('s') ? 'es' : 's'}.exclude.${RELOADER}/reload`, (item) =>
    literal(`${kind}/${localName(item, namespace)}`),
  );
  return {
    named,
    excluded,
    search,
    auto: ofKind === true || (all ?? ofKind),
    selective: search || ofKind === true || commaList(annotations[keys.named]).length > 0,
    mistakes: [...reader.problems, ...merged.problems],
  };
}

/** Wave writes `NAME` or `NAMESPACE/NAME`. */
export function localName(text: string, namespace: string): string {
  const name = text.startsWith(`${namespace}/`) ? text.slice(namespace.length + 1) : text;
  if (!NAME.test(name)) throw new PlainError(`${JSON.stringify(text)} is not a name in namespace ${namespace}`);
  return name;
}
