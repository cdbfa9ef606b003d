import { sortedUnique } from '../collections.js';
import { AnnotationReader, lenientBoolean, parseBoolean } from '../kube/annotations.js';
import { GROUP, type Strings } from '../kube/object.js';
import { SOURCE_KINDS, splitSource, type Read, type SourceId, type SourceKind } from '../kube/reference.js';
import { isSnapshotName } from '../kube/snapshots.js';
import { commaList } from '../text.js';
import type { Pattern } from './pattern.js';
import { localName, readReloader, RELOADER } from './reloader.js';
import { parseSource, parseSourcePattern } from './source-list.js';

/** Which sources restart a workload, by our annotations and by those of Reloader and Wave. */
export interface Selection {
  /** On a source's id. */
  ignored: Pattern[];
  /** Watched whole, although no pod refers to them. */
  extra: SourceId[];
  /** Those of the extras that only Wave names, while Wave is not switched on. They opt nothing in. */
  dormant: SourceId[];
  /** Reloader's named lists. */
  named: { kind: SourceKind; pattern: Pattern }[];
  /** Follow the referenced sources that carry Reloader's `match` annotation. */
  search: Record<SourceKind, boolean>;
  /** Follow all referenced sources of a kind. Absent when the annotations leave that to the policy's mode. */
  auto: Record<SourceKind, boolean | undefined>;
  /** Reloader or Wave would restart for every referenced source of a kind. */
  byOtherTool: Record<SourceKind, boolean>;
  /** Warnings of values that those tools pass over, and that therefore hold nothing up. */
  mistakes: string[];
}

export const WAVE = 'wave.pusher.com';

export interface Annotated {
  namespace: string;
  own: Strings;
  template: Strings;
  /** The workload carries one of our own settings, which is to ask for our service. */
  optedIn: boolean;
}

/** `reader` has the annotations of both the workload and its template, and gathers what holds the workload. */
export function readSelection(reader: AnnotationReader, { namespace, own, template, optedIn }: Annotated): Selection {
  const reloader = byKind((kind) => readReloader(kind, namespace, own, template));
  const choices = Object.values(reloader);
  const lenient = new AnnotationReader({ ...template, ...own });
  const wave = lenientBoolean(lenient, `${WAVE}/update-on-config-change`);
  const waveExtras = (['configmap', 'secret'] as const).flatMap((kind) =>
    (wave ? reader : lenient).readEach(
      `${WAVE}/extra-${kind}s`,
      (item): SourceId => `${kind}/${localName(item, namespace)}`,
    ),
  );
  const enabled = reader.read(`${GROUP}/enabled`, parseBoolean);
  const extra = reader.read(`${GROUP}/extra-sources`, (text) => commaList(text).map(parseSource)) ?? [];
  const ignored = reader.read(`${GROUP}/ignore-sources`, (text) => commaList(text).map(parseSourcePattern)) ?? [];

  const auto = (kind: SourceKind): boolean | undefined => {
    const said = [enabled, reloader[kind].auto, wave];
    if (said.includes(true)) return enabled !== false;
    // Whoever chose sources the Reloader way expects those and no others.
    return said.includes(false) || choices.some(({ selective }) => selective) ? false : optedIn || undefined;
  };
  return {
    ignored: [...ignored, ...choices.flatMap(({ excluded }) => excluded)],
    extra: [...extra, ...waveExtras],
    dormant: wave ? [] : waveExtras.filter((id) => !extra.includes(id)),
    named: SOURCE_KINDS.flatMap((kind) => reloader[kind].named.map((pattern) => ({ kind, pattern }))),
    search: byKind((kind) => reloader[kind].search),
    auto: byKind(auto),
    byOtherTool: byKind((kind) => [reloader[kind].auto, wave].includes(true)),
    mistakes: sortedUnique([...choices.flatMap(({ mistakes }) => mistakes), ...lenient.problems]).map(
      (mistake) => `${mistake}. That value selects nothing.`,
    ),
  };
}

function byKind<T>(of: (kind: SourceKind) => T): Record<SourceKind, T> {
  return Object.fromEntries(SOURCE_KINDS.map((kind) => [kind, of(kind)])) as Record<SourceKind, T>;
}

export function hasExtras(selection: Selection): boolean {
  return selection.extra.length > 0 || selection.named.length > 0;
}

export function asksFor(selection: Selection, source: SourceId): boolean {
  const { kind, name } = splitSource(source);
  // A pattern that was meant for sources may fit their snapshots too.
  const isNamed = selection.named.some((one) => one.kind === kind && one.pattern.test(name)) && !isSnapshotName(name);
  return selection.extra.includes(source) || isNamed;
}

/** Whether Reloader's `search` finds a source with these annotations. */
export function isMatched(selection: Selection, source: SourceId, annotations: Strings = {}): boolean {
  return selection.search[splitSource(source).kind] && annotations[`${RELOADER}/match`] === 'true';
}

/** A pod's reads of one source. A source that was asked for by name counts whole. */
export function readsOfSource(reads: readonly Read[], selection: Selection | undefined, source: SourceId): Read[] {
  const own = reads.filter((read) => read.source === source);
  return selection && asksFor(selection, source) ? [...own, { source, via: 'file' }] : own;
}
