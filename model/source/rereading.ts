/** A container reads its config at each start, so a restart in place changes what a pod holds, though not its UID. */
import { compareText } from '../collections.js';
import { MINUTE, SECOND } from '../duration.js';
import type { Container } from '../kube/container.js';
import type { Pod } from '../kube/pod.js';
import { readsKey, type Read } from '../kube/reference.js';
import { inDoubt, noticed, withoutPods, type Edit, type History } from './history.js';
import { changedKeys, type Content } from './source.js';

/** A live pod with its reads of one source. */
export interface Consumer {
  pod: Pod;
  reads: Read[];
}

/** The kubelet looks variables up this long, at most, before the container runs. */
export const START_UP = 5 * SECOND;
/** It renews mounted files every 60 to 90 seconds, and a restart does not wait for that. */
export const VOLUME_LAG = 2 * MINUTE;

export function hasRestarted({ containers }: Pod): boolean {
  return containers.some(({ restarts }) => restarts > 0);
}

/**
 * Brings the pins of restarted pods up to date. The same history comes back when there is nothing to change.
 * `sourceCreatedAt` is absent while the source does not exist.
 */
export function repin(history: History, consumers: readonly Consumer[], sourceCreatedAt?: number): History {
  // A container that restarts then gets what its node has, or what is withdrawn.
  if (history.replacedAt !== undefined || history.versions?.withdrawal) return history;
  const moved = new Map<string, Content>();
  for (const consumer of consumers.filter(({ pod }) => hasRestarted(pod) && !pod.snapshots?.has(history.source))) {
    const { pod, reads } = consumer;
    const pinned: Content = history.pins.find(({ pods }) => pods.has(pod.uid))?.keys ?? new Map();
    const keys = new Map(pinned);
    for (const [key, edit] of history.edits) {
      const current = history.content?.get(key) ?? '';
      const held = heldBy(consumer, key, edit, { current, pinned: pinned.get(key) ?? current });
      if (held !== current) keys.set(key, held);
      // A node can go on serving a source that has been deleted, if it was immutable.
      else if (pinned.has(key) && (sourceCreatedAt ?? Infinity) > pod.createdAt)
        keys.set(key, inDoubt(current, edit.was));
      else keys.delete(key);
    }
    const isStale = noticed(reads, keys, history.content).length > 0;
    if (changedKeys(pinned, keys).length > 0 && (isStale || pinned.size > 0))
      moved.set(pod.uid, isStale ? keys : new Map());
  }
  return moved.size === 0 ? history : withPins(withoutPods(history, new Set(moved.keys())), moved);
}

/** Of one key: its digest now, and the one that the pod held by its pin. */
interface Digests {
  current: string;
  pinned: string;
}

function heldBy({ pod, reads }: Consumer, key: string, edit: Edit, digests: Digests): string {
  // Times are whole seconds. A pod from the edit's own second that was left unpinned came after it.
  const isReplacement = pod.createdAt === edit.at && edit.since !== edit.at && digests.pinned === digests.current;
  if (pod.createdAt > edit.at || isReplacement) return digests.pinned;
  const held = reads
    .filter((read) => readsKey(read, key))
    .flatMap((read) =>
      pod.containers
        .filter(({ name }) => read.containers?.includes(name) ?? true)
        .map((container) => heldByContainer(container, read, edit, digests)),
    );
  const [first = digests.pinned] = held;
  return held.every((digest) => digest === first) ? first : inDoubt(digests.current, edit.was);
}

function heldByContainer(container: Container, { via }: Read, edit: Edit, { current, pinned }: Digests): string {
  const { restarts, startedAt, lastRun } = container;
  const { at, was, since = 0 } = edit;
  if (restarts === 0 || startedAt === undefined || startedAt < since) return pinned;
  const endOfRunBefore = lastRun && lastRun.startedAt < startedAt ? lastRun.finishedAt : 0;
  const readFrom = Math.max(startedAt - START_UP, endOfRunBefore) - (via === 'file' ? VOLUME_LAG : 0);
  if (readFrom > at) return current;
  return startedAt < at && pinned === was ? pinned : inDoubt(current, was);
}

export function withPins(history: History, moved: ReadonlyMap<string, Content>): History {
  const nameOf = (keys: Content): string => JSON.stringify([...keys].sort(([a], [b]) => compareText(a, b)));
  const pins = new Map<string, { keys: Content; pods: Set<string> }>();
  const all = [...history.pins, ...[...moved].map(([uid, keys]) => ({ keys, pods: new Set([uid]) }))];
  for (const { keys, pods } of all.filter(({ keys }) => keys.size > 0))
    pins.set(nameOf(keys), { keys, pods: new Set([...(pins.get(nameOf(keys))?.pods ?? []), ...pods]) });
  return { ...history, pins: [...pins.values()] };
}
