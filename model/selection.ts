import { parseBoolean, readIgnore, type AnnotationReader } from './annotations.js';
import { PlainError } from './errors.js';
import { GROUP, type Strings } from './object.js';
import { anchored, type Pattern } from './pattern.js';
import { isSourceId, splitSource, type Read, type SourceId, type SourceKind } from './reference.js';
import { commaList } from './text.js';

/** Which sources restart a workload, by our annotations and by those of Reloader and Wave. */
export interface Selection {
  ignored: SourceId[];
  /** Watched whole, although no pod refers to them. */
  extra: SourceId[];
  /** Reloader's named lists. */
  named: { kind: SourceKind; pattern: Pattern }[];
  /** Follow the referenced sources that carry Reloader's `match` annotation. */
  search: boolean;
  /** Follow all referenced sources of a kind. Absent when the annotations leave that to the policy's mode. */
  auto: Record<SourceKind, boolean | undefined>;
}

const RELOADER = 'reloader.stakater.com';
const WAVE = 'wave.pusher.com';
const KINDS: SourceKind[] = ['configmap', 'secret'];

/** `optedIn` says that the workload carries one of our own settings, which is to ask for our service. */
export function readSelection(reader: AnnotationReader, namespace: string, optedIn: boolean): Selection {
  const names = (kind: SourceKind, key: string): SourceId[] =>
    reader.read(key, (text) => commaList(text).map((name): SourceId => `${kind}/${localName(name, namespace)}`)) ?? [];
  const named = KINDS.flatMap((kind) => {
    const patterns = reader.read(`${kind}.${RELOADER}/reload`, (text) => commaList(text).map(anchored));
    return (patterns ?? []).map((pattern) => ({ kind, pattern }));
  });
  const search = reader.read(`${RELOADER}/search`, parseBoolean) ?? false;
  const enabled = reader.read(`${GROUP}/enabled`, parseBoolean);
  const all = reader.read(`${RELOADER}/auto`, parseBoolean);
  const wave = reader.read(`${WAVE}/update-on-config-change`, parseBoolean);
  const [configmap, secret] = KINDS.map((kind) => reader.read(`${kind}.${RELOADER}/auto`, parseBoolean));

  // Whoever chose sources the Reloader way expects those and no others.
  const hasChosen = search || named.length > 0 || configmap === true || secret === true;
  const auto = (ofKind: boolean | undefined): boolean | undefined => {
    const said = [enabled, ofKind, all, wave];
    if (said.includes(true)) return enabled !== false;
    return said.includes(false) || hasChosen ? false : optedIn || undefined;
  };
  return {
    ignored: [
      ...(reader.read(`${GROUP}/ignore-sources`, parseSources) ?? []),
      ...KINDS.flatMap((kind) => names(kind, `${kind}s.exclude.${RELOADER}/reload`)),
    ],
    extra: [
      ...(reader.read(`${GROUP}/extra-sources`, parseSources) ?? []),
      ...KINDS.flatMap((kind) => names(kind, `${WAVE}/extra-${kind}s`)),
    ],
    named,
    search,
    auto: { configmap: auto(configmap), secret: auto(secret) },
  };
}

const NAME = /^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/;

function localName(text: string, namespace: string): string {
  const name = text.startsWith(`${namespace}/`) ? text.slice(namespace.length + 1) : text;
  if (!NAME.test(name)) throw new PlainError(`${JSON.stringify(text)} is not a name in namespace ${namespace}`);
  return name;
}

function parseSources(text: string): SourceId[] {
  return commaList(text).map((item) => {
    const id = item.replace(/^[^/]*/, (kind) => kind.toLowerCase().replace(/^cm$/, 'configmap').replace(/s$/, ''));
    if (isSourceId(id) && NAME.test(splitSource(id).name)) return id;
    throw new PlainError(`${JSON.stringify(item)} is neither configmap/NAME nor secret/NAME`);
  });
}

export function hasExtras(selection: Selection): boolean {
  return selection.extra.length > 0 || selection.named.length > 0;
}

export function asksFor(selection: Selection, source: SourceId): boolean {
  const { kind, name } = splitSource(source);
  return selection.extra.includes(source) || selection.named.some((one) => one.kind === kind && one.pattern.test(name));
}

/** A pod's reads of one source. A source that was asked for by name counts whole. */
export function readsOfSource(reads: readonly Read[], selection: Selection | undefined, source: SourceId): Read[] {
  const own = reads.filter((read) => read.source === source);
  return selection && asksFor(selection, source) ? [...own, { source, via: 'file' }] : own;
}

/** Why a change to this source does not restart the workload, if it does not. The first rule that applies wins. */
export function whyUnfollowed(
  selection: Selection,
  source: SourceId,
  annotations: Strings | undefined,
  optIn: boolean,
): string | undefined {
  if (readIgnore(annotations).ignored) return `${source} is annotated to be ignored`;
  if (selection.ignored.includes(source)) return `the workload's annotations ignore ${source}`;
  if (asksFor(selection, source)) return undefined;
  if (selection.search && annotations?.[`${RELOADER}/match`] === 'true') return undefined;
  const auto = selection.auto[splitSource(source).kind];
  if (auto === false) return `the workload's annotations do not select ${source}`;
  return auto === undefined && optIn ? 'the mode is OptIn and the workload has not opted in' : undefined;
}
