/** Which content has passed for each pod template of a workload. New pods of that template are given it. */
import { groupBy } from '../collections.js';
import { SECOND } from '../duration.js';
import type { Pod } from '../kube/pod.js';
import { isOpen, type RestartRecord } from '../restart/record/record.js';
import { lastEditOf, noticed, type History } from '../source/history.js';
import { hasRestarted, type Consumer } from '../source/rereading.js';
import { currentOf, isBad, type Revision } from '../source/revisions.js';
import { templateOf, type Binding } from '../source/versions.js';

/** The live pods of one workload that read the source. */
export interface Readers {
  workload: string;
  consumers: readonly Consumer[];
  record: RestartRecord | undefined;
}

/** An update makes its first pods before its record tells of it, and Kubernetes rounds its times down. */
const HEAD_START = 2 * SECOND;

/** The history must have its snapshots and pins up to date. `before` are the bindings that the workload has. */
export function bindTemplates(history: History, before: readonly Binding[], readers: Readers): Binding[] {
  const { workload, consumers } = readers;
  const oldestFirst = consumers.toSorted((a, b) => a.pod.createdAt - b.pod.createdAt);
  const templates = [...groupBy(oldestFirst, ({ pod }) => templateOf(pod))];
  const bound = templates.flatMap(([template, pods], index) => {
    const earlier = before.find((one) => one.template === template)?.digest;
    const digest = shownBy(history, readers, pods, { isBound: earlier !== undefined, isOldest: index === 0 });
    const kept = digest ?? earlier;
    return kept === undefined ? [] : { workload, template, digest: kept };
  });
  // A template keeps its content while it has no pod, until another has taken its place.
  const isReplaced = templates.length > 0 && bound.length === templates.length && !isOpen(readers.record);
  const idle = before.filter(({ template }) => !isReplaced && templates.every(([other]) => other !== template));
  const passed = currentIfPassed(history, readers.record);
  return [...idle, ...bound].map((binding) => ({ ...binding, digest: passed ?? binding.digest }));
}

/** Whether the workload's last rollout ended well, on the content that the history has now. */
export function hasPassed(history: History, record: RestartRecord | undefined): boolean {
  const { reason, changes, updatedAt = 0 } = record?.status ?? {};
  // A history that was lost counts its changes anew.
  const isOfContent = changes?.[history.source] === history.changes && updatedAt >= lastEditOf(history);
  return (reason === 'Restarted' || reason === 'Rushed') && !isOpen(record) && history.changes > 0 && isOfContent;
}

/** Nobody is to be given what was withdrawn for good content, not even a workload that it had passed for. */
function currentIfPassed(history: History, record: RestartRecord | undefined): string | undefined {
  const current = history.revisionLog && currentOf(history.revisionLog);
  const isUndo = history.versions?.withdrawal !== undefined && current?.verdict === 'Good';
  return isUndo || hasPassed(history, record) ? current?.digest : undefined;
}

/** What the pods of one template show to have passed, if they show anything. */
function shownBy(
  history: History,
  { record }: Readers,
  pods: readonly Consumer[],
  { isBound, isOldest }: { isBound: boolean; isOldest: boolean },
): string | undefined {
  const witness = pods.find(({ pod }) => pod.readySince !== undefined);
  if (!witness) return undefined;
  const ownOf = ({ pod }: Consumer): string | undefined => pod.snapshots?.get(history.source);
  const held = revisionsHeldBy(history, witness);
  const good = held.findLast(({ verdict }) => verdict === 'Good');
  const digest = good?.digest ?? ownOf(witness) ?? held[0]?.digest;
  const isIt = (revision: Revision): boolean => revision.digest === digest;
  const holdsIt = (one: Consumer): boolean => ownOf(one) === digest || revisionsHeldBy(history, one).some(isIt);
  if (isBound && !pods.every(holdsIt)) return undefined;
  if (good) return digest;
  const last = history.revisionLog?.revisions.findLast(isIt);
  const isUnjudged = isOnTrial(record, witness.pod) || (!isBound && (!isOldest || hasRestarted(witness.pod)));
  return isUnjudged || (last && isBad(last)) ? undefined : digest;
}

/** The revisions that have not failed, and that this pod cannot tell from what it holds. */
function revisionsHeldBy({ pins, versions, revisionLog, content }: History, { pod, reads }: Consumer): Revision[] {
  const held = new Map([...(content ?? []), ...(pins.find(({ pods }) => pods.has(pod.uid))?.keys ?? [])]);
  return (revisionLog?.revisions ?? []).filter((revision) => {
    const snapshot = versions?.snapshots.find(({ digest }) => digest === revision.digest);
    if (!snapshot || isBad(revision)) return false;
    const absent = [...held.keys()].map((key): [string, string] => [key, content?.get(key) ?? '']);
    return noticed(reads, new Map([...absent, ...Object.entries(snapshot.keys)]), held).length === 0;
  });
}

/** It was made during a rollout that has not ended well. */
function isOnTrial(record: RestartRecord | undefined, { createdAt }: Pod): boolean {
  if (!record) return false;
  const { status, update } = record;
  const isCancelled = status?.phase === 'Cancelled' && createdAt <= (status.updatedAt ?? Infinity);
  const startedAt = (isOpen(record) || isCancelled) && (status?.checkpoint?.startedAt ?? 0);
  return createdAt > Math.min(startedAt === false ? Infinity : startedAt, update?.at ?? Infinity) - HEAD_START;
}
