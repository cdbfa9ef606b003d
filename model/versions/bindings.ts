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

type Choice = Pick<Binding, 'digest' | 'isOnTrial'>;

/** An update makes its first pods before its record tells of it, and Kubernetes rounds its times down. */
const HEAD_START = 2 * SECOND;

/** The history must have its snapshots and pins up to date. `before` are the bindings that the workload has. */
export function bindTemplates(history: History, before: readonly Binding[], readers: Readers): Binding[] {
  const { workload, consumers, record } = readers;
  const oldestFirst = consumers.toSorted((a, b) => a.pod.createdAt - b.pod.createdAt);
  const templates = [...groupBy(oldestFirst, ({ pod }) => templateOf(pod))];
  const bound = templates.flatMap(([template, pods], index): Binding[] => {
    const earlier = before.find((one) => one.template === template && !one.isOnTrial);
    const choice = goodIn(history, pods, earlier) ?? earlier ?? firstChoice(history, record, pods, index === 0);
    return choice ? [{ ...choice, workload, template }] : [];
  });
  // A template keeps its content while it has no pod, until another has taken its place.
  const isReplaced = templates.length > 0 && bound.length === templates.length && !isOpen(record);
  const idle = before.filter(({ template }) => !isReplaced && templates.every(([other]) => other !== template));
  // What has passed may be that the source is gone.
  const digest = history.content && history.revisionLog && currentOf(history.revisionLog).digest;
  const isPassed = hasPassed(history, record);
  return [...idle, ...bound].flatMap((binding) => {
    if (!isPassed && !isTakenBack(history, binding)) return binding;
    return digest ? { workload, template: binding.template, digest } : [];
  });
}

/** Whether the workload's last rollout ended well, on the content that the history has now. */
export function hasPassed(history: History, record: RestartRecord | undefined): boolean {
  const { reason, changes, updatedAt = 0 } = record?.status ?? {};
  // A history that was lost counts its changes anew.
  const isOfContent = changes?.[history.source] === history.changes && updatedAt >= lastEditOf(history);
  return (reason === 'Restarted' || reason === 'Rushed') && !isOpen(record) && history.changes > 0 && isOfContent;
}

/** Nobody is to be given what was withdrawn for good content, not even a workload that it had passed for. */
function isTakenBack({ versions, revisionLog }: History, { digest }: Binding): boolean {
  if (!versions?.withdrawal || !revisionLog || currentOf(revisionLog).verdict !== 'Good') return false;
  const { revision = Infinity } = versions.snapshots.find((one) => one.digest === digest) ?? {};
  return digest === versions.withdrawal.digest || revision > versions.withdrawal.served.revision;
}

/** The latest good revision that a Ready pod holds. A template that is bound moves to it only once all its pods do. */
function goodIn(history: History, pods: readonly Consumer[], earlier: Binding | undefined): Choice | undefined {
  const witness = pods.find(isReady);
  const good = witness && revisionsHeldBy(history, witness).findLast(({ verdict }) => verdict === 'Good');
  const isAgreed = good && (!earlier || pods.every((one) => revisionsHeldBy(history, one).includes(good)));
  return isAgreed ? { digest: good.digest } : undefined;
}

/**
 * A template stays with what its first pods run on, so that no later edit reaches it unchosen. While that content is
 * itself on trial, any sign of failure lets go of it, or the template's own update would keep a fix out.
 */
function firstChoice(
  history: History,
  record: RestartRecord | undefined,
  pods: readonly Consumer[],
  isOldest: boolean,
): Choice | undefined {
  const witness = pods.find(isReady);
  if (!witness || hasRestarted(witness.pod)) return undefined;
  const digest = witness.pod.snapshots?.get(history.source) ?? revisionsHeldBy(history, witness)[0]?.digest;
  const last = history.revisionLog?.revisions.findLast((revision) => revision.digest === digest);
  if (digest === undefined || (last && isBad(last))) return undefined;
  if (isOldest && !isMadeOnTrial(record, witness.pod)) return { digest };
  const failed = record?.status?.checkpoint?.failedPods ?? [];
  const isFailing = record?.halt !== undefined || pods.some(({ pod }) => hasRestarted(pod) || failed.includes(pod.uid));
  return isFailing ? undefined : { digest, isOnTrial: true };
}

function isReady({ pod }: Consumer): boolean {
  return pod.readySince !== undefined;
}

/** The revisions that have not failed, and that this pod cannot tell from what it holds. */
function revisionsHeldBy({ pins, versions, revisionLog, content }: History, { pod, reads }: Consumer): Revision[] {
  const held = new Map([...(content ?? []), ...(pins.find(({ pods }) => pods.has(pod.uid))?.keys ?? [])]);
  const current = [...held.keys()].map((key): [string, string] => [key, content?.get(key) ?? '']);
  return (revisionLog?.revisions ?? []).filter((revision) => {
    const { keys } = versions?.snapshots.find(({ digest }) => digest === revision.digest) ?? {};
    return (
      keys && !isBad(revision) && noticed(reads, new Map([...current, ...Object.entries(keys)]), held).length === 0
    );
  });
}

/** It was made during a rollout that has not ended well. */
function isMadeOnTrial(record: RestartRecord | undefined, { createdAt }: Pod): boolean {
  const { status, update } = record ?? {};
  const isCancelled = status?.phase === 'Cancelled' && createdAt <= (status.updatedAt ?? Infinity);
  const startedAt = isOpen(record) || isCancelled ? (status?.checkpoint?.startedAt ?? 0) : Infinity;
  return createdAt > Math.min(startedAt, update?.at ?? Infinity) - HEAD_START;
}
