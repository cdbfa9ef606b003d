/**
 * A source may have more keys than a ConfigHistory can hold. Its history then keeps a digest of the whole, for the
 * pods that read all of it, and the digests of the keys that pods read by name.
 */
import { fingerprint } from '../fingerprint.js';
import type { Read, SourceId } from '../kube/reference.js';
import { inDoubt, type History } from './history.js';
import type { Change } from './pinning.js';
import { sameContent, type Content } from './source.js';
import { fingerprintOfContent } from './versions.js';

/** No source can have these keys. The second stands for binaryData, which only volumes read. */
const WHOLE = { t: '*', b: '*binary' };
/** A history names a changed key about ten times, with the server's managedFields, and once more for each pin. */
const MOST_BYTES = 25_000;
const BYTES_BESIDE_NAME = 40;

/** Finds the keys that pods read by name. That takes a look at every pod, so it is asked only of a large source. */
type NamedKeys = () => ReadonlySet<string>;

type Entry = readonly [key: string, digest: string];

const wholes = new WeakMap<Content, Entry[]>();

export function isSummarized(content: Content | undefined): boolean {
  return content?.has(WHOLE.t) ?? false;
}

function isLarge(content: Content | undefined): boolean {
  return [...(content?.keys() ?? [])].reduce((sum, key) => sum + key.length + BYTES_BESIDE_NAME, 0) > MOST_BYTES;
}

export function standsForWhole(key: string): boolean {
  return key === WHOLE.t || key === WHOLE.b;
}

function wholeOf(content: Content): Entry[] {
  const digestOf = (form: string): string =>
    form + fingerprint([...content].flatMap((entry) => (entry[1].startsWith(form) ? entry.join() : [])).sort());
  const whole = wholes.get(content) ?? Object.entries(WHOLE).map(([form, key]) => [key, digestOf(form)] as const);
  wholes.set(content, whole);
  return whole;
}

/** A named key that is absent has the digest '', which tells it from one that was never followed. */
function summarize(content: Content, named: Iterable<string>): Content {
  return new Map([...[...named].map((key) => [key, content.get(key) ?? ''] as const), ...wholeOf(content)]);
}

/** A source's content in the form in which this history keeps it. */
export function asRecorded<T extends Content | undefined>({ content: recorded }: History, content: T): Content | T {
  return content && recorded && isSummarized(recorded) ? summarize(content, recorded.keys()) : content;
}

export function isRecorded(history: History, content: Content | undefined): boolean {
  const { withdrawal } = history.versions ?? {};
  if (withdrawal) return content !== undefined && fingerprintOfContent(content) === withdrawal.fingerprint;
  return sameContent(history.content, asRecorded(history, content));
}

/** Whether the history is in the form that it should have, for pods that read these keys by name. */
export function followsKeys({ content }: History, named: NamedKeys): boolean {
  return isSummarized(content) ? [...named()].every((key) => content?.has(key)) : !isLarge(content);
}

export function namedKeys(source: SourceId, readers: readonly { reads: readonly Read[] }[]): Set<string> {
  const reads = readers.flatMap((reader) => reader.reads);
  return new Set(reads.flatMap((read) => (read.source === source ? (read.keys ?? []) : [])));
}

/** The history, ready to be compared with what its source holds now. One that is summarized stays so. */
export function withKeysFollowed(history: History, now: Content | undefined, named: NamedKeys): History {
  const { content } = history;
  if (!content || !(isSummarized(content) || isLarge(content) || isLarge(now))) return history;
  if (!isSummarized(content)) return summarizeHistory(history, content, named());
  const isUnchanged = sameContent(content, asRecorded(history, now));
  const digestOf = (key: string): string => content.get(key) ?? (isUnchanged ? (now?.get(key) ?? '') : inDoubt());
  return { ...history, content: new Map([...content, ...[...named()].map((key) => [key, digestOf(key)] as const)]) };
}

function summarizeHistory(history: History, whole: Content, named: ReadonlySet<string>): History {
  const content = summarize(whole, named);
  const pins = history.pins.map(({ pods, keys }) => {
    const then = summarize(new Map([...whole, ...keys].filter(([key]) => keys.get(key) !== '')), named);
    return { pods, keys: new Map([...then].filter(([key, digest]) => content.get(key) !== digest)) };
  });
  return { ...history, content, pins };
}

/** A change in the form of the history that it goes into. A removed key would not show, so that cannot be dated. */
export function summarizeEdit(history: History, change: Change, named: NamedKeys): Change {
  const { content, observed } = change;
  if (!isSummarized(history.content) && !isLarge(content)) return change;
  const followed = new Set([...named(), ...(history.content?.keys() ?? [])]);
  const touched = new Set([WHOLE.t, ...[...(observed?.touched ?? [])].filter((key) => followed.has(key))]);
  return {
    ...change,
    content: content && summarize(content, followed),
    writtenAt: undefined,
    unordered: undefined,
    observed: observed && { ...observed, touched },
  };
}
