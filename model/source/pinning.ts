import { sortedUnique } from '../collections.js';
import type { Pod } from '../kube/pod.js';
import { inDoubt, noticed, type Edit, type History, type Pin } from './history.js';
import { hasRestarted, repin, type Consumer } from './rereading.js';
import { changedKeys, lacking, type Content } from './source.js';

/** What a watcher saw happen to a source since its history was last written. */
export interface ObservedEdit {
  /** The pods that were already running when the first edit arrived. */
  running: ReadonlySet<string>;
  /** Every key that an edit touched, even if a later one put it back. */
  touched: ReadonlySet<string>;
  firstWrittenAt?: number;
}

export interface Change {
  content: Content | undefined;
  writtenAt?: number;
  writer?: string;
  /** Stands in for the time of a change that the server did not date. */
  recordedAt?: number;
  sourceCreatedAt?: number;
  unordered?: Content;
  /** Absent when the change was made while nobody watched. */
  observed?: ObservedEdit;
}

const NOTHING: Content = new Map();

/** Moves a history on to new content, and pins the consumers that this leaves behind. */
export function recordChange(history: History, change: Change, consumers: readonly Consumer[]): History {
  const withRestarts = (one: History): History => repin(one, consumers, change.sourceCreatedAt);
  return withRestarts(pinConsumers(withRestarts(history), change, consumers));
}

function pinConsumers(history: History, change: Change, consumers: readonly Consumer[]): History {
  const before = history.content ?? NOTHING;
  const after = change.content ?? NOTHING;
  const changed = changedKeys(before, after);
  const touched = sortedUnique([...changed, ...(change.observed?.touched ?? [])]);

  const rebase = (then: Content): Content =>
    new Map(
      sortedUnique([...then.keys(), ...changed])
        .map((key): [string, string] => [key, then.get(key) ?? before.get(key) ?? ''])
        .filter(([key, digest]) => digest !== (after.get(key) ?? '')),
    );
  const unknown: Content = new Map(touched.map((key) => [key, inDoubt(before.get(key), after.get(key))]));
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
    const couldNotStart = reads.some((read) => lacking(read, history.content).length > 0);
    // The news that a pod has started can overtake that of the edit which let it.
    const wasLetIn = couldNotStart && changedAt !== undefined && !startedBefore(pod, undefined, changedAt);
    if (change.observed?.running.has(pod.uid) && !wasLetIn) return outgoing;
    if (couldNotStart) return NOTHING;
    return !sameSecond && startedBefore(pod, change.observed, changedAt) ? outgoing : unknown;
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
    writer: change.writer,
    pins: [...pins].map(([keys, pods]): Pin => ({ keys, pods })),
    edits: editsAfter(history, change, changedAt ?? change.recordedAt, [...pins.keys()]),
    changes: history.changes + 1,
    unordered,
    reordered: unordered.size > 0 && changedKeys(history.unordered, unordered).length === 0,
  };
}

/** Dates the keys that a change touched. Those that are gone are forgotten once no pin names them. */
function editsAfter(history: History, change: Change, at: number | undefined, pins: Content[]): Map<string, Edit> {
  const [before, after] = [history.content ?? NOTHING, change.content ?? NOTHING];
  const edits = new Map([...history.edits].filter(([key]) => [after, ...pins].some((keys) => keys.has(key))));
  if (at === undefined) return edits;
  const edit = { change: history.changes + 1, at, writer: change.writer };
  // A pod that names the source itself has been reading what was withdrawn until now.
  for (const [key, was] of Object.entries(history.versions?.withdrawal?.keys ?? {})) edits.set(key, { ...edit, was });
  // An edit and its undo that were seen together had a value between them that nobody recorded.
  for (const key of change.observed?.touched ?? [])
    edits.set(key, { ...edit, was: inDoubt(before.get(key)), since: change.observed?.firstWrittenAt });
  for (const key of changedKeys(before, after))
    edits.set(key, { ...edit, was: before.get(key) ?? '', since: history.edits.get(key)?.at });
  return edits;
}

/** Whether nothing suggests that one of the pod's containers started amid the change. */
function startedBefore(pod: Pod, observed: ObservedEdit | undefined, changedAt: number | undefined): boolean {
  const first = observed ? observed.firstWrittenAt : changedAt;
  if (first === undefined) return !observed && !hasRestarted(pod);
  return pod.containers.every(({ startedAt }) => (startedAt ?? (observed ? Infinity : 0)) < first);
}
