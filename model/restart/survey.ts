import { readIgnore } from '../annotations.js';
import { partition, sortedUnique } from '../collections.js';
import { fingerprint } from '../fingerprint.js';
import { staleKeys, type History } from '../history.js';
import type { Strings } from '../object.js';
import { availableAt, isFinished, isLive, isOverdue, type Pod } from '../pod.js';
import { whyExcluded, type Policy } from '../policy.js';
import type { RestartRecord } from '../record.js';
import type { Read, SourceId } from '../reference.js';
import { readsOfSource, whyUnfollowed } from '../selection.js';
import { seenBy, type Source } from '../source.js';
import type { Workload } from '../workload.js';

export interface SourceView {
  id: SourceId;
  /** Absent when it does not exist, and 'unreadable' when the one who looks may not know. */
  source: Source | 'unreadable' | undefined;
  history: History | undefined;
}

/** What `autoapply.io/after` comes to. */
export interface Order {
  /** A cycle, or a name that is unknown. */
  problem?: string;
  /** The workload that has to go first, and why. */
  busy?: string;
}

/** All that the cluster says about one workload at one moment. */
export interface View {
  workload: Workload;
  pods: Pod[];
  deadNodes: ReadonlySet<string>;
  sources: SourceView[];
  policy: Policy;
  namespaceAnnotations: Strings;
  record: RestartRecord;
  order: Order;
}

/** A source, with the keys that changed under the stale pods. */
export interface Cause {
  history: History;
  keys: string[];
}

/** A view, with its pods sorted into the groups that the rules speak of. */
export interface Survey extends View {
  live: Pod[];
  available: ReadonlySet<Pod>;
  /** On a dead node: down, and not worth waiting for. */
  stranded: Pod[];
  stale: Pod[];
  /** Not stale, and so either a replacement or never affected. */
  fresh: Pod[];
  /** Behind their config, but left alone, with the reason. */
  spared: Map<Pod, string>;
  causes: Cause[];
  /** Whether someone asked for the restart of a stale pod by hand. */
  requested: boolean;
  /** Names the config that the workload reads. It changes when, and only when, there is something new to roll out. */
  revision: string;
}

export function survey(view: View, now: number): Survey {
  const { workload, policy, record } = view;
  const pods = view.pods.filter((pod) => !isFinished(pod));
  const live = pods.filter(isLive);
  const isStranded = (pod: Pod): boolean => view.deadNodes.has(pod.node ?? '') || isOverdue(pod, now);
  const sources = view.sources.flatMap(({ history, ...rest }) =>
    history ? [{ history, skip: whySkipped(view, rest), keys: new Set<string>() }] : [],
  );
  const asked = new Set(record.request?.pods);

  const stale: Pod[] = [];
  const fresh: Pod[] = [];
  const spared = new Map<Pod, string>();
  for (const pod of live) {
    const behind = sources
      .map((source) => ({ source, keys: staleKeys(source.history, pod.uid, readsOf(view, pod.reads, source.history)) }))
      .filter(({ keys }) => keys.length > 0);
    const [followed, skipped] = partition(behind, ({ source }) => source.skip === undefined);
    const isDue = followed.length > 0 || asked.has(pod.uid);
    const exclusion = whyExcluded(pod, policy);
    const excuse = isDue ? exclusion : skipped[0]?.source.skip;
    if (excuse !== undefined) spared.set(pod, excuse);
    if (exclusion !== undefined) continue;
    (isDue ? stale : fresh).push(pod);
    for (const { source, keys } of followed) for (const key of keys) source.keys.add(key);
  }

  const followed = sources.filter(({ skip }) => skip === undefined);
  const reads = allReads(workload, live);
  return {
    ...view,
    live,
    available: new Set(live.filter((pod) => availableAt(pod, workload.minReady) <= now && !isStranded(pod))),
    stranded: pods.filter(isStranded),
    stale,
    fresh,
    spared,
    causes: followed
      .filter(({ keys }) => keys.size > 0)
      .map(({ history, keys }) => ({ history, keys: [...keys].sort() })),
    requested: stale.some((pod) => asked.has(pod.uid)),
    revision: fingerprint([
      record.request?.id,
      sortedUnique(followed.flatMap(({ history }) => visible(readsOf(view, reads, history), history))),
    ]),
  };
}

function readsOf({ workload }: View, reads: readonly Read[], { source }: History): Read[] {
  return readsOfSource(reads, workload.settings.selection, source);
}

/** The distinct reads of the template and of the pods, which differ when a webhook injects a sidecar. */
export function allReads(workload: Workload, pods: readonly Pod[]): Read[] {
  const reads = [workload, ...pods].flatMap((one) => one.reads);
  return [
    ...new Map(
      reads.map((read) => [[read.source, read.via, read.keys, '', read.needs?.length].join(' '), read]),
    ).values(),
  ];
}

function visible(reads: readonly Read[], { source, content }: History): string[] {
  return [...(content ?? [])].flatMap(([key, digest]) =>
    reads.map((read) => seenBy(read, key, digest)).flatMap((seen) => (seen ? [`${source} ${key} ${seen}`] : [])),
  );
}

/** Why changes to this source do not restart this workload, if they do not. */
export function whySkipped(view: View, { id, source }: Pick<SourceView, 'id' | 'source'>): string | undefined {
  const { settings, namespace } = view.workload;
  if (readIgnore(view.namespaceAnnotations).ignored) return `namespace ${namespace} is annotated to be ignored`;
  if (settings.ignored) return 'the workload is annotated to be ignored';
  return whyUnfollowed(settings.selection, id, source === 'unreadable' ? {} : source?.annotations, view.policy.optIn);
}

export function isDown(facts: Survey, pod: Pod): boolean {
  return !facts.available.has(pod);
}
