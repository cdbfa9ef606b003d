/** Which content has passed for each pod template of a workload. New pods of that template are given it. */
import { groupBy } from '../collections.js';
import { SECOND } from '../duration.js';
import { nameOf } from '../kube/object.js';
import type { Pod } from '../kube/pod.js';
import type { SourceId } from '../kube/reference.js';
import { readsOfSource } from '../policy/selection.js';
import type { Classification } from '../restart/classify.js';
import { isOpen, type RestartRecord } from '../restart/record/record.js';
import { noticed, type History } from '../source/history.js';
import { hasRestarted, type Consumer } from '../source/rereading.js';
import { currentOf, isBad, type Revision } from '../source/revisions.js';
import { bindingOf, templateOf, type Binding } from '../source/versions.js';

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
    const digest = passedFor(history, readers, pods, { isBound: earlier !== undefined, isOldest: index === 0 });
    const kept = digest ?? earlier;
    return kept === undefined ? [] : { workload, template, digest: kept };
  });
  // A template keeps its content while it has no pod, until another has taken its place.
  const isReplaced = templates.length > 0 && bound.length === templates.length && !isOpen(readers.record);
  const idle = before.filter(({ template }) => !isReplaced && templates.every(([other]) => other !== template));
  const served = servedByUndo(history);
  return [...idle, ...bound].map((binding) => ({ ...binding, digest: served ?? binding.digest }));
}

/** What the leader is about to bind this pod's template to, for one who has seen a rollout end before it has. */
export function boundIn(
  { workload, sources, live, record }: Classification,
  source: SourceId,
  pod: Pod,
): string | undefined {
  const { history } = sources.find(({ id }) => id === source) ?? {};
  if (!history?.versions) return undefined;
  const consumers = live
    .map((one) => ({ pod: one, reads: readsOfSource(one.reads, workload.settings.selection, source) }))
    .filter(({ reads }) => reads.length > 0);
  const before = history.versions.bindings.filter((one) => one.workload === nameOf(workload));
  const bindings = bindTemplates(history, before, { workload: nameOf(workload), consumers, record });
  return bindingOf({ ...history.versions, bindings }, pod)?.digest;
}

/** Nobody is to be given what was withdrawn for good content, not even a workload that it had passed for. */
function servedByUndo({ versions, revisionLog: log }: History): string | undefined {
  return versions?.withdrawal && log && currentOf(log).verdict === 'Good' ? currentOf(log).digest : undefined;
}

/** What the pods of one template show to have passed, if they show anything. */
function passedFor(
  history: History,
  { record }: Readers,
  pods: readonly Consumer[],
  { isBound, isOldest }: { isBound: boolean; isOldest: boolean },
): string | undefined {
  const witness = pods.find(({ pod }) => pod.readySince !== undefined);
  const held = witness && revisionsHeldBy(history, witness);
  if (!held) return undefined;
  const own = witness.pod.snapshots?.get(history.source);
  const good = held.findLast(({ verdict }) => verdict === 'Good');
  const revision = good ?? held.find(({ digest }) => digest === own) ?? held[0];
  if (!revision) return undefined;
  if (isBound && !pods.every((one) => revisionsHeldBy(history, one).includes(revision))) return undefined;
  if (good) return good.digest;
  const isUnjudged = isOnTrial(record, witness.pod) || (!isBound && (!isOldest || hasRestarted(witness.pod)));
  return isUnjudged ? undefined : revision.digest;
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
