/** Content that was undone, and that a deploy tool has put back. It is not undone again, so a person has to know. */
import { isLive, isReplaceable, namesOf, type Pod } from '../kube/pod.js';
import { isPinned, lastEditOf, type History } from '../source/history.js';
import { currentOf, hasComeBack, UNDO_MANAGER } from '../source/revisions.js';
import { withSnapshotPins } from '../source/snapshot-pins.js';
import { count } from '../text.js';

/** When it came back, if the source holds such content. An undo that is yet to be recorded looks the same but for the time. */
export function comebackOf(history: History | undefined): number | undefined {
  const current = history?.revisionLog && currentOf(history.revisionLog);
  if (!current || !hasComeBack(current) || current.failure?.cleared || isWithdrawnAtOnce(history)) return undefined;
  const isRewritten = lastEditOf(history) > current.at;
  const isReturn = isRewritten || (current.verdict === 'KnownBad' && current.writer !== UNDO_MANAGER);
  return isReturn ? lastEditOf(history) : undefined;
}

/** A withdrawal writes nothing, so to make it again is no fight. What failed only beside other sources is merely held. */
export function isWithdrawnAtOnce({ versions, revisionLog, content }: History): boolean {
  if (!versions?.isOn || !revisionLog || !content) return false;
  const { verdict, failure } = currentOf(revisionLog);
  const isAlone = failure?.together.length === 0 && !failure.cleared;
  return verdict === 'KnownBad' && isAlone;
}

export function describeReaders(recorded: History, pods: readonly Pod[]): string {
  const { source } = recorded;
  const consumers = pods
    .filter((pod) => isLive(pod) && isReplaceable(pod))
    .map((pod) => ({ pod, reads: pod.reads.filter((read) => read.source === source) }))
    .filter(({ reads }) => reads.length > 0);
  const history = withSnapshotPins(recorded, consumers);
  const started = consumers.filter(({ pod }) => !isPinned(history, pod.uid)).map(({ pod }) => pod);
  const exposed = consumers.filter(({ pod }) => isPinned(history, pod.uid) && !pod.snapshots?.has(source));
  const mounting = exposed.filter(({ reads }) => reads.some(({ inPlace }) => inPlace)).map(({ pod }) => pod);
  const named = (some: Pod[]): string => `${count(some.length, 'pod')} (${namesOf(some)})`;
  return [
    started.length > 0 ? `It is now read by ${named(started)}.` : 'No pod has started on it.',
    mounting.length > 0 && `It reaches the mounted files of ${named(mounting)} within minutes.`,
    exposed.length > 0 && `A container's restart would bring it to ${named(exposed.map(({ pod }) => pod))}.`,
  ]
    .filter(Boolean)
    .join(' ');
}
