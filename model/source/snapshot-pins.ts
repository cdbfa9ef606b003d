/** A pod that reads a snapshot holds exactly that, however often it restarts. So its pin follows from its spec. */
import type { Pod } from '../kube/pod.js';
import { inDoubt, noticed, withoutPods, type History } from './history.js';
import { withPins, type Consumer } from './rereading.js';
import { changedKeys, type Content } from './source.js';

const NOTHING: Content = new Map();

/** The same history comes back when its pins of these pods are right. */
export function withSnapshotPins(history: History, consumers: readonly Consumer[]): History {
  const { versions, source, content } = history;
  if (!versions) return history;
  const asContent = (keys: object): Content => new Map(Object.entries(keys));
  const snapshots = new Map(versions.snapshots.map(({ digest, keys }) => [digest, asContent(keys)]));
  const withdrawn = asContent(versions.withdrawal?.keys ?? {});
  const pins = new Map(history.pins.flatMap(({ pods, keys }) => [...pods].map((uid) => [uid, keys] as const)));
  const heldBy = (pod: Pod): Content | undefined => {
    const digest = pod.snapshots?.get(source);
    if (digest === undefined) return readsWithdrawn(history, pod) ? withdrawn : undefined;
    return snapshots.get(digest) ?? new Map([...(content ?? [])].map(([key, now]) => [key, inDoubt(now)]));
  };

  const moved = new Map<string, Content>();
  for (const { pod, reads } of consumers) {
    const held = heldBy(pod);
    if (!held) continue;
    const keys = noticed(reads, held, content).length > 0 ? held : NOTHING;
    if (changedKeys(pins.get(pod.uid) ?? NOTHING, keys).length > 0) moved.set(pod.uid, keys);
  }
  return moved.size === 0 ? history : withPins(withoutPods(history, new Set(moved.keys())), moved);
}

/** It names the source itself, and has started since that got the content which is withdrawn. */
export function readsWithdrawn({ source, versions }: History, pod: Pod): boolean {
  const { writtenAt = Infinity } = versions?.withdrawal ?? {};
  const lastStart = Math.max(pod.createdAt, ...pod.containers.map(({ startedAt = 0 }) => startedAt));
  return lastStart > writtenAt && !pod.snapshots?.has(source) && pod.reads.some((read) => read.source === source);
}
