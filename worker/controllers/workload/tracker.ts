import { KubeError } from '../../../kube/errors.js';
import {
  BUDGETS,
  CONFIGS,
  HISTORIES,
  NAMESPACES,
  NODES,
  PODS,
  RECORDS,
  STAGED_CHANGES,
} from '../../../kube/resources.js';
import { observe } from '../../../kube/restart/observation.js';
import { ownerOf } from '../../../kube/restart/owners.js';
import { fingerprint } from '../../../model/fingerprint.js';
import { isReleased, type Pod } from '../../../model/kube/pod.js';
import type { SourceId } from '../../../model/kube/reference.js';
import { needsRollout } from '../../../model/restart/facts.js';
import { isOpen, workloadOf, type Topic } from '../../../model/restart/record/record.js';
import { rolloutState } from '../../../model/restart/state.js';
import type { RolloutState } from '../../../model/restart/step.js';
import { historyName, isPinned, pinnedPods, type History } from '../../../model/source/history.js';
import { hasEdit } from '../../../model/source/staged-change.js';
import {
  hasPendingTemplate,
  isReplicaSet,
  refOf,
  workloadKey,
  type WorkloadRef,
} from '../../../model/workload/workload.js';
import { workQueue, type ControllerContext } from '../context.js';
import type { WorkQueue } from '../queue.js';
import { watchedWorkloads, type Usage } from '../source/usage.js';

/** Acts on a workload's state, which is absent when it is gone. It returns when to be called again at the latest. */
export type Reconcile = (ref: WorkloadRef, state: RolloutState | undefined) => Promise<number | undefined>;

interface Tracked {
  ref: WorkloadRef;
  sources: string[];
  /** What its workflow waits for. */
  about: readonly Topic[];
  hasUnreadyPods: boolean;
  /** How long an event waits for others, so that a large workload does not take all the CPU. */
  rest: number;
  isDue: boolean;
}

/** Pods become ready in bursts, and one look does for all of a burst. */
const REST = { least: 5, most: 200 };

/** Follows the workloads that have stale pods or an open rollout, and reconciles each when the cache has news of it. */
export class Tracker {
  private readonly tracked = new Map<string, Tracked>();
  /** Those of the tracked that go after others, with the keys of these. */
  private readonly followers = new Map<string, string[]>();
  private readonly queue: WorkQueue;

  constructor(
    private readonly context: ControllerContext,
    usage: Usage,
    private readonly reconcile: Reconcile,
    private readonly onUnreadable?: (key: string) => void,
  ) {
    this.queue = workQueue(context, 'workloads', 16, (key) => this.run(key));
    const { cache, sources } = context;
    cache.of(HISTORIES).observe((history, { before, after }) => {
      const [now, then] = [new Set(pinnedPods(history)), new Set(before ? pinnedPods(before) : [])];
      const isNews = !before || !after || fingerprintOf(before) !== fingerprintOf(history);
      const concerned = [...now, ...then].filter((uid) => isNews || now.has(uid) !== then.has(uid));
      void this.trackOwners(concerned.flatMap((uid) => usage.pod(uid) ?? []));
      this.wakeReaders(history.namespace, history.source, isNews);
    });
    cache.of(RECORDS).observe((record) => {
      // People may write to a record, so one that merely says that it is admitted is looked at too.
      const isAskedOf = record.cancelled !== undefined || record.pendingRequests !== undefined || record.admitted;
      if (isOpen(record) || record.update || isAskedOf) this.track(workloadOf(record));
      this.wake(workloadKey(workloadOf(record)));
    });
    cache.of(PODS).subscribe((pod, { before }) => void this.onPod(pod, before?.uid !== pod.uid));
    void this.trackOwners(cache.of(PODS).list().filter(isReleased));
    for (const kind of watchedWorkloads(cache)) {
      cache.of(kind).observe((workload, { before }) => {
        // An update may have begun while no leader watched, and only its pods tell that of a StatefulSet.
        const isUpdating =
          workload.updates !== undefined &&
          (workload.raised !== undefined || workload.hasOurFields || hasPendingTemplate(workload, []));
        if (isUpdating || (!before && workload.updateRevision)) this.track(refOf(workload, workload.namespace));
        this.wake(workloadKey(workload));
      });
    }
    cache.of(STAGED_CHANGES).subscribe((change, { before, after }) => {
      const [then, now] = [before, after].map((one) =>
        JSON.stringify(one && [one.released, one.paused, one.cancelled, one.failure]),
      );
      const name = historyName(change.source);
      if (then !== now)
        this.wakeAll(undefined, ({ ref }) => hasEdit(cache.of(HISTORIES).get(ref.namespace, name), change));
    });
    cache.of(CONFIGS).subscribe(() => this.wakeAll(undefined));
    cache.of(NAMESPACES).subscribe(({ name }) => this.wakeAll(name));
    cache.of(BUDGETS).subscribe(({ namespace }) => this.wakeAll(namespace, ({ about }) => about.includes('budgets')));
    cache.of(NODES).subscribe((_, { before, after }) => {
      if (before?.dead !== after?.dead) this.wakeAll(undefined, ({ hasUnreadyPods }) => hasUnreadyPods);
    });
    for (const resource of Object.values(sources)) {
      cache.of(resource).subscribe(({ namespace, id }, { before, after }) => {
        const [then, now] = [before, after].map((one) =>
          fingerprint([one?.annotations, one?.operator, one?.immutable]),
        );
        this.wakeReaders(namespace, id, then !== now);
      });
    }
  }

  /** Has the workload reconciled if it is tracked, and those that go after it. */
  wake(key: string): void {
    this.schedule(key);
    for (const [follower, after] of this.followers) if (after.includes(key)) this.schedule(follower);
  }

  /** Any write is news to those that wait for one to be recorded. */
  private wakeReaders(namespace: string, source: SourceId, isNews: boolean): void {
    this.wakeAll(
      namespace,
      ({ sources, about }) => sources.includes(source) && (isNews || about.includes('recording')),
    );
  }

  private wakeAll(namespace: string | undefined, concerns: (tracked: Tracked) => boolean = () => true): void {
    for (const [key, tracked] of this.tracked)
      if (tracked.ref.namespace === (namespace ?? tracked.ref.namespace) && concerns(tracked)) this.schedule(key);
  }

  private schedule(key: string): void {
    const tracked = this.tracked.get(key);
    if (!tracked) return;
    tracked.isDue = true;
    this.queue.add(key, tracked.rest);
  }

  track(ref: WorkloadRef): void {
    const key = workloadKey(ref);
    const blank = { ref, sources: [], about: [], hasUnreadyPods: false, rest: 0, isDue: true };
    if (!this.tracked.has(key)) this.tracked.set(key, blank);
    this.schedule(key);
  }

  private async trackOwners(pods: Pod[]): Promise<void> {
    for (const pod of new Map(pods.map((one) => [`${one.owner?.kind ?? ''}/${one.owner?.name ?? ''}`, one])).values()) {
      const ref = await ownerOf(this.context.cache, pod);
      if (ref) this.track(ref);
    }
  }

  private async onPod(pod: Pod, isNew: boolean): Promise<void> {
    const { cache } = this.context;
    // A pod can be pinned before the cache has heard of it.
    const histories = isNew
      ? pod.reads.flatMap(({ source }) => cache.of(HISTORIES).get(pod.namespace, historyName(source)) ?? [])
      : [];
    if (isReleased(pod) || histories.some((history) => isPinned(history, pod.uid))) return this.trackOwners([pod]);
    const ref = await ownerOf(cache, pod);
    if (ref) this.wake(workloadKey(ref));
  }

  private async run(key: string): Promise<void> {
    const tracked = this.tracked.get(key);
    if (!tracked) return;
    const { ref } = tracked;
    tracked.isDue = false;
    const began = performance.now();
    const observed = await observe({ ...this.context, reader: this.context.cache }, ref).catch((error: unknown) => {
      if (!(error instanceof KubeError && error.isTransient)) this.onUnreadable?.(key);
      throw error;
    });
    const state = observed && rolloutState(observed, { now: Date.now(), timing: this.context.timing });
    // A ReplicaSet that the cache had not heard of stood in for its own owner.
    if (state?.workload.owner && isReplicaSet(ref)) {
      this.tracked.delete(key);
      return this.trackOwners(state.live);
    }
    tracked.rest = Math.min(Math.max((performance.now() - began) * 10, REST.least), REST.most);
    this.noteInterests(key, tracked, state);

    const again = await this.reconcile(ref, state);
    if (again !== undefined) this.queue.add(key, Math.max(again - Date.now(), 1));
    // Pods that are skipped or cancelled now may be due once a policy or an annotation changes.
    const isBehind = state && (needsRollout(state) || state.skipped.size + state.stale.length > 0);
    if (!isBehind && again === undefined && !this.tracked.get(key)?.isDue) this.tracked.delete(key);
  }

  private noteInterests(key: string, tracked: Tracked, state: RolloutState | undefined): void {
    tracked.sources = state?.sources.map(({ id }) => id) ?? [];
    tracked.about = state?.stored.status?.wait?.about ?? [];
    tracked.hasUnreadyPods = state?.pods.some(({ readySince }) => readySince === undefined) ?? false;
    const after = state && needsRollout(state) ? state.workload.settings.after : [];
    if (after.length > 0)
      this.followers.set(
        key,
        after.map((name) => `${tracked.ref.namespace}/${name}`),
      );
    else this.followers.delete(key);
  }
}

/** What of a history bears on all its consumers. */
function fingerprintOf({ changes, keyId, replacedAt, trial, requests, revisionLog, versions }: History): string {
  const canary = trial && { ...trial, canary: { ...trial.canary, triedAt: undefined } };
  return JSON.stringify([changes, keyId, replacedAt, canary, requests, revisionLog?.seal, versions?.isOn]);
}
