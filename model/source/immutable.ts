/**
 * A kubelet stops watching an immutable source, and serves what it has for as long as any pod on its node refers to
 * that name. So after such a source is deleted and made again, a new pod may start on the old content.
 */
import { SECOND } from '../duration.js';
import { isFinished, isLive, isReplaceable, isScheduled, type Pod } from '../kube/pod.js';
import type { SourceId } from '../kube/reference.js';
import { inDoubt, isPinned, noticed, type History } from './history.js';
import { withPins } from './rereading.js';
import type { Content, Source } from './source.js';
import { isRecorded } from './summarized.js';

/** The history once it has noted whether the source that it knew has been replaced. `readers` refer to that name. */
export function withReplacement(
  history: History,
  source: Source | undefined,
  readers: readonly Pod[],
  now: number,
): History {
  const { immutable, replacedAt, pins } = history;
  const isReplaced = immutable && !(source?.immutable && isRecorded(history, source.content));
  const isRemembered = pins.length > 0 || readers.some(({ createdAt }) => createdAt < (replacedAt ?? 0));
  return {
    ...history,
    immutable: source?.immutable || undefined,
    replacedAt: isReplaced ? now : isRemembered ? replacedAt : undefined,
  };
}

/** Pins the pods that have joined one with the old content on its node. The same history comes back if there are none. */
export function withInheritedPins(history: History, readers: readonly Pod[]): History {
  const { replacedAt, edits, content } = history;
  if (replacedAt === undefined) return history;
  const running = readers.filter((pod) => isScheduled(pod) && !isFinished(pod));
  const isKeeper = (pod: Pod): boolean =>
    isPinned(history, pod.uid) || (!isReplaceable(pod) && pod.createdAt < replacedAt);
  const nodes = new Set(running.filter(isKeeper).map(({ node }) => node));
  const edited = [...edits].filter(([, { at }]) => at + SECOND > replacedAt);
  const doubtful = new Map(edited.map(([key, { was }]) => [key, inDoubt(was, content?.get(key))]));
  const heirs = running
    .filter((pod) => isLive(pod) && isReplaceable(pod) && nodes.has(pod.node) && !isPinned(history, pod.uid))
    .map((pod): [string, Content] => {
      const keeper = running.find((one) => one.node === pod.node && isPinned(history, one.uid));
      const keys = history.pins.find(({ pods }) => keeper && pods.has(keeper.uid))?.keys ?? doubtful;
      const reads = pod.reads.filter(({ source }) => source === history.source);
      return [pod.uid, noticed(reads, keys, content).length > 0 ? keys : new Map()];
    })
    .filter(([, keys]) => keys.size > 0);
  return heirs.length > 0 ? withPins(history, new Map(heirs)) : history;
}

export function describeReplaced(source: SourceId): string {
  return (
    `${source} was immutable, and has been made again with other content. A node gives new pods the old content while ` +
    'any pod there still refers to that name, so a restart may change nothing. Give the new content a new name, ' +
    'or stop all the pods that read it before you start any.'
  );
}
