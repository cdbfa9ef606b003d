import { sortedUnique } from './collections.js';
import { noticed, type History, type Pin } from './history.js';
import type { Pod } from './pod.js';
import type { Read } from './reference.js';
import { changedKeys, lacking, type Content } from './source.js';

/** A live pod with its reads of one source. */
export interface Consumer {
  pod: Pod;
  reads: Read[];
}

/** What a watcher saw happen to a source since its history was last written. */
export interface Sighting {
  /** The pods that were already running when the first edit arrived. */
  running: ReadonlySet<string>;
  /** Every key that an edit touched, even if a later one put it back. */
  touched: ReadonlySet<string>;
}

export interface Change {
  content: Content | undefined;
  writtenAt?: number;
  unordered?: Content;
  /** Absent when the change was made while nobody watched. */
  sighting?: Sighting;
}

const NOTHING: Content = new Map();

/** Moves a history on to new content, and pins the consumers that this leaves behind. */
export function recordChange(history: History, change: Change, consumers: readonly Consumer[]): History {
  const before = history.content ?? NOTHING;
  const after = change.content ?? NOTHING;
  const changed = changedKeys(before, after);
  const touched = sortedUnique([...changed, ...(change.sighting?.touched ?? [])]);

  const rebase = (then: Content): Content =>
    new Map(
      sortedUnique([...then.keys(), ...changed])
        .map((key): [string, string] => [key, then.get(key) ?? before.get(key) ?? ''])
        .filter(([key, digest]) => digest !== (after.get(key) ?? '')),
    );
  // A pod that started amid the change may have read either side. No later edit, not even an undo, makes it current.
  const isBinary = (key: string): boolean => [before, after].some((side) => side.get(key)?.startsWith('b'));
  const unknown: Content = new Map(touched.map((key) => [key, isBinary(key) ? 'b?' : 't?']));
  const outgoing = rebase(NOTHING);
  const rebased = history.pins.map(({ pods, keys }) => ({ pods, keys: rebase(keys) }));

  // A removed key leaves no time in managedFields, so then the change cannot be dated.
  const changedAt = touched.every((key) => after.has(key)) ? change.writtenAt : undefined;
  const older = consumers.filter(({ pod }) => changedAt !== undefined && pod.createdAt < changedAt);
  const oldChecksums = new Set(older.map(({ pod }) => pod.checksums));

  const revisionOf = ({ pod, reads }: Consumer): Content => {
    const pin = rebased.find(({ pods }) => pods.has(pod.uid));
    if (pin) return pin.keys;
    if (pod.node === undefined || pod.createdAt > (changedAt ?? Infinity)) return NOTHING;
    const sameSecond = pod.createdAt === changedAt;
    // Its template's new hash shows that it was made for this very change.
    if (sameSecond && pod.checksums && older.length > 0 && !oldChecksums.has(pod.checksums)) return NOTHING;
    if (change.sighting?.running.has(pod.uid)) return outgoing;
    const couldNotStart = reads.some((read) => lacking(read, history.content).length > 0);
    if (couldNotStart) return NOTHING;
    return change.sighting || sameSecond ? unknown : outgoing;
  };

  const pins = new Map<Content, Set<string>>();
  for (const consumer of consumers) {
    const keys = revisionOf(consumer);
    if (noticed(consumer.reads, keys, after).length > 0)
      pins.set(keys, (pins.get(keys) ?? new Set()).add(consumer.pod.uid));
  }
  const unordered = change.unordered ?? NOTHING;
  return {
    ...history,
    content: change.content,
    pins: [...pins].map(([keys, pods]): Pin => ({ keys, pods })),
    changes: history.changes + 1,
    unordered,
    reordered: unordered.size > 0 && changedKeys(history.unordered, unordered).length === 0,
  };
}
