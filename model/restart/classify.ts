import { sortedUnique } from '../collections.js';
import { fingerprint } from '../fingerprint.js';
import { isFinished, isLive, isOverdue, isReleased, isTerminating, type Pod } from '../kube/pod.js';
import { readsKey, type Read, type SourceId } from '../kube/reference.js';
import { readsOfSource } from '../policy/selection.js';
import { staleKeys, type Edit, type History } from '../source/history.js';
import { withSnapshotPins } from '../source/snapshot-pins.js';
import { seenBy } from '../source/source.js';
import { isSummarized, standsForWhole } from '../source/summarized.js';
import type { Coverage } from '../status/control.js';
import { hasPendingTemplate, outdatedPods, replicaSetOf, type Workload } from '../workload/workload.js';
import { excuser, whyProtected, whySkipped, type Observation, type ObservedSource } from './observation.js';
import { isOpen } from './record/record.js';

/** A source, with the keys that changed under the stale pods. */
export interface SourceChange {
  history: History;
  keys: string[];
}

/** A view, with its pods sorted into the groups that the rules speak of. */
export interface Classification extends Observation {
  live: Pod[];
  /** Terminating, and within their grace period. */
  draining: Pod[];
  /** On a dead node: down, and not worth waiting for. */
  onDeadNode: Pod[];
  stale: Pod[];
  /** Of an earlier template, and so being replaced by their own controller. */
  outdated: Pod[];
  /** Stale for no other reason than that the template reads a source which they do not. */
  superseded: Pod[];
  /** Not stale, and so either a replacement or never affected. */
  upToDate: Pod[];
  /** Behind their config, but left alone, with the reason. */
  skipped: Map<Pod, string>;
  causes: SourceChange[];
  /** Whether someone asked for the restart of a stale pod by hand. */
  requested: boolean;
  /** Names the config that the workload reads. It changes when, and only when, there is something new to roll out. */
  revision: string;
  /** Names that config together with the program that reads it. */
  config: string;
  /** When that config last changed, or 0 if that is not known. */
  changedAt: number;
  /** By source, the number of its last change to a key that the workload reads. */
  lastChanges: Coverage;
}

export function classifyPods(read: Observation, now: number): Classification {
  const observed = withNewPodsPinned(read);
  const { workload, record } = observed;
  const pods = observed.pods.filter((pod) => !isFinished(pod));
  const live = pods.filter(isLive);
  const isOnDeadNode = (pod: Pod): boolean => observed.deadNodes.has(pod.node ?? '') || isOverdue(pod, now);
  const sources = observed.sources.flatMap((source) =>
    source.history ? [{ history: source.history, excuse: excuser(observed, source), keys: new Set<string>() }] : [],
  );
  const followedReads = (reads: readonly Read[], { history, excuse }: (typeof sources)[number]): Read[] =>
    readsOf(observed, reads, history).filter((read) => excuse(read) === undefined);
  const asked = new Set(record.request?.pods);
  const outdated = outdatedPods(workload, live, observed.replicaSets ?? []);
  const ofOtherSources = new Set(
    observed.policy.yolo ? [] : outdated.filter((pod) => addedSources(observed, pod).length > 0),
  );

  const stale: Pod[] = [];
  const superseded: Pod[] = [];
  const upToDate: Pod[] = [];
  const skipped = new Map<Pod, string>();
  for (const pod of live) {
    const behind = sources.flatMap((source) =>
      readsOf(observed, pod.reads, source.history).flatMap((read) => {
        const keys = staleKeys(source.history, pod.uid, [read]);
        return keys.length > 0 ? [{ source, keys, excuse: source.excuse(read) }] : [];
      }),
    );
    const followed = behind.filter(({ excuse }) => excuse === undefined);
    const isDue = followed.length > 0 || asked.has(pod.uid);
    const exclusion = whyProtected(observed, pod);
    const excuse = isDue ? exclusion : behind[0]?.excuse;
    if (excuse !== undefined) skipped.set(pod, excuse);
    if (exclusion !== undefined) continue;
    (isDue || ofOtherSources.has(pod) ? stale : upToDate).push(pod);
    if (!isDue && ofOtherSources.has(pod)) superseded.push(pod);
    for (const { source, keys } of followed) for (const key of keys) source.keys.add(key);
  }

  const reads = allReads(
    workload,
    live.filter((pod) => !ofOtherSources.has(pod)),
  );
  const seenThrough = (readsIn: (source: (typeof sources)[number]) => Read[]): string[] =>
    sortedUnique(sources.flatMap((one) => visible(readsIn(one), one.history)));
  const seen = seenThrough((source) => followedReads(reads, source));
  const revision = fingerprint([record.request?.id, seen]);
  const edits = sources.map((one) => [one.history.source, editsRead(followedReads(reads, one), one.history)] as const);
  // Following fewer sources than at the time of a cancel is no new change.
  const isStillCancelled =
    record.cancelled !== undefined &&
    record.cancelled ===
      fingerprint([record.request?.id, seenThrough(({ history }) => readsOf(observed, reads, history))]);
  return {
    ...observed,
    record: isStillCancelled ? { ...record, cancelled: revision } : record,
    live,
    draining: pods.filter((pod) => isTerminating(pod) && !isOnDeadNode(pod)),
    onDeadNode: pods.filter(isOnDeadNode),
    stale,
    outdated,
    superseded,
    upToDate,
    skipped,
    causes: sources
      .filter(({ keys }) => keys.size > 0)
      .map(({ history, keys }) => ({ history, keys: [...keys].sort() })),
    requested: stale.some((pod) => asked.has(pod.uid)),
    revision,
    config: fingerprint([workload.program, seen]),
    changedAt: Math.max(0, ...edits.flatMap(([, read]) => read.map(({ at }) => at))),
    lastChanges: Object.fromEntries(edits.map(([id, read]) => [id, Math.max(0, ...read.map(({ change }) => change))])),
  };
}

/** A pod may be given an earlier snapshot at any time, and must never count as current until its pin is stored. */
function withNewPodsPinned(observed: Observation): Observation {
  const pinned = (history: History): History =>
    withSnapshotPins(
      history,
      observed.pods.filter(isLive).map((pod) => ({ pod, reads: readsOf(observed, pod.reads, history) })),
    );
  const sources = observed.sources.map((one) =>
    one.history?.versions ? { ...one, history: pinned(one.history) } : one,
  );
  return { ...observed, sources };
}

/** What `config` was when this stale pod started, if its template is known. */
export function configHeldBy(state: Classification, pod: Pod): string | undefined {
  const { workload, live, replicaSets = [] } = state;
  const isOfTemplate = !hasPendingTemplate(workload, live) && workload.partition === 0;
  const maker = replicaSetOf(pod, replicaSets) ?? (isOfTemplate ? workload : undefined);
  const seen = state.sources.flatMap((source) => {
    const { history } = source;
    if (!history) return [];
    const excuse = excuser(state, source);
    const { keys = [] } = history.pins.find(({ pods }) => pods.has(pod.uid)) ?? {};
    const reads = readsOf(state, pod.reads, history).filter((read) => excuse(read) === undefined);
    return visible(reads, { ...history, content: new Map([...(history.content ?? []), ...keys]) });
  });
  return maker && fingerprint([maker.program, sortedUnique(seen)]);
}

/** The followed sources that the template reads, and that this pod or earlier template does not. */
export function addedSources(observed: Observation, earlier: { reads: readonly Read[] }): SourceId[] {
  const ids = new Set(observed.workload.reads.map(({ source }) => source));
  return [...ids].filter((id) => earlier.reads.every(({ source }) => source !== id) && isFollowed(observed, id));
}

/** It needs no look at the source, which may be of a kind that is not watched. */
export function isFollowed(observed: Observation, id: SourceId): boolean {
  const source = observed.sources.find((one) => one.id === id);
  return !whySkipped(observed, source ?? { id, source: undefined, history: undefined });
}

function readsOf({ workload }: Observation, reads: readonly Read[], { source }: History): Read[] {
  return readsOfSource(reads, workload.settings.selection, source);
}

/** The distinct reads of the template and of the pods, which differ when a webhook injects a sidecar. */
export function allReads(workload: Workload, pods: readonly Pod[]): Read[] {
  const reads = [workload, ...pods].flatMap((one) => one.reads);
  return [
    ...new Map(
      reads.map((read) => [
        [read.source, read.via, read.keys, '', read.needs?.length, read.inPlace, read.reloader].join(' '),
        read,
      ]),
    ).values(),
  ];
}

function visible(reads: readonly Read[], { source, content }: History): string[] {
  // Which keys a summarized history names depends on other workloads, and is no news to one that reads them all.
  const readersOf = (key: string): readonly Read[] =>
    isSummarized(content) && !standsForWhole(key) ? reads.filter(({ keys }) => keys) : reads;
  return [...(content ?? [])].flatMap(([key, digest]) =>
    readersOf(key)
      .map((read) => seenBy(read, key, digest))
      .flatMap((seen) => (seen ? [`${source} ${key} ${seen}`] : [])),
  );
}

function editsRead(reads: readonly Read[], { edits }: History): Edit[] {
  return [...edits].flatMap(([key, edit]) => (reads.some((read) => readsKey(read, key)) ? [edit] : []));
}

/** It takes traffic now, however briefly it may have done so. */
export function isServing({ onDeadNode }: Classification, pod: Pod): boolean {
  return pod.readySince !== undefined && !onDeadNode.includes(pod);
}

/** The sources whose edits can restart a pod of this workload. */
export function followedSources(state: Classification): ObservedSource[] {
  const isExcluded = state.live.length > 0 && state.stale.length + state.upToDate.length === 0;
  return isExcluded ? [] : state.sources.filter((source) => !whySkipped(state, source));
}

/** Once the last stale pod has gone, only the record knows them. */
export function changedSources({ sources, causes, record, revision }: Classification): ObservedSource[] {
  const recorded = (record.status?.revision === revision && record.status.sources) || [];
  return sources.filter(({ id }) => recorded.includes(id) || causes.some(({ history }) => history.source === id));
}

/** The pods that serve on outside their ReplicaSet, until their replacements have shown that they work. */
export function releasedPods({ live }: Classification): Pod[] {
  return live.filter(isReleased);
}

/** The stale pods that have no replacement yet. */
export function unreplacedPods({ stale }: Classification): Pod[] {
  return stale.filter((pod) => !isReleased(pod));
}

/** Its pods have run well on this very config before. If that halts now, only a later rollout treats it as new. */
export function isGoingBack({ record, config, revision }: Classification): boolean {
  const { checkpoint } = (isOpen(record) && record.status) || {};
  return (
    record.passed?.includes(config) === true || (checkpoint?.revision === revision && checkpoint.isGoingBack === true)
  );
}
