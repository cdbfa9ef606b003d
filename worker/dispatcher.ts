import { saveRecord } from '../activities/restart/journal.js';
import { look } from '../activities/restart/look.js';
import { ownerOf } from '../activities/restart/owners.js';
import type { Reader } from '../kube/api.js';
import { BUDGETS, CONFIGS, HISTORIES, NAMESPACES, PODS, RECORDS, WORKLOADS } from '../kube/resources.js';
import { SECOND } from '../model/duration.js';
import { fingerprint } from '../model/fingerprint.js';
import { historyName, pinnedPods, type History } from '../model/history.js';
import type { Pod } from '../model/pod.js';
import { isOpen } from '../model/record.js';
import { survey, type Survey } from '../model/restart/survey.js';
import { isReplicaSet, workloadKey, type WorkloadRef } from '../model/workload.js';
import { workQueue, type LoopContext } from './context.js';
import type { WorkQueue } from './queue.js';
import type { Usage } from './usage.js';

/** How the dispatcher reaches workflows. */
export interface Launcher {
  /** There is a new revision: tell the rollout, or start one. */
  start(facts: Survey): Promise<unknown>;
  /** Wakes the rollout, if there is one. */
  nudge(workload: WorkloadRef): Promise<unknown>;
  isRunning(workload: WorkloadRef): Promise<boolean>;
}

interface Tracked {
  ref: WorkloadRef;
  /** The revision that its workflow was last told of. */
  told?: string;
  /** Its rollout sleeps, and needs waking when something changes. */
  asleep: boolean;
  stirred: boolean;
  checkedAt: number;
}

const NUDGE_AFTER = 200;
/** How soon a workflow that was terminated, or lost with Temporal's data, is started again. */
const CHECK_EVERY = 15 * SECOND;

/** Sees to it that every workload with stale pods has a running rollout, and wakes those that sleep. */
export class Dispatcher {
  private readonly tracked = new Map<string, Tracked>();
  /** Those of the tracked that go after others, with the keys of these. */
  private readonly followers = new Map<string, string[]>();
  private readonly queue: WorkQueue;

  constructor(
    private readonly context: LoopContext,
    private readonly usage: Usage,
    private readonly launcher: Launcher,
  ) {
    this.queue = workQueue(context, 'dispatcher', 16, (key) => this.reconcile(key));
    const { cache, sources } = context;
    cache.of(HISTORIES).observe((history, { before }) => {
      if (before && gistOf(before) === gistOf(history)) return;
      void this.trackOwners([history, before].flatMap((one) => (one ? this.pinned(one) : [])));
    });
    cache.of(RECORDS).observe((record) => {
      const ref = { ...record.workload, namespace: record.namespace, uid: undefined };
      if (isOpen(record) || record.cancelled !== undefined || this.tracked.has(workloadKey(ref)))
        this.track(ref, NUDGE_AFTER);
      for (const [key, after] of this.followers) if (after.includes(workloadKey(ref))) this.wake(key, true);
    });
    cache.of(PODS).subscribe((pod, { before }) => void this.onPod(pod, before?.uid !== pod.uid));
    for (const kind of WORKLOADS) cache.of(kind).subscribe((workload) => this.wake(workloadKey(workload), false));
    cache.of(CONFIGS).subscribe(() => this.wakeAll());
    cache.of(NAMESPACES).subscribe(({ name }) => this.wakeAll(name));
    cache.of(BUDGETS).subscribe(({ namespace }, { before, after }) => {
      if (before?.allowed !== after?.allowed || after?.allowed === 0) this.wakeAll(namespace, true);
    });
    for (const resource of Object.values(sources)) {
      cache.of(resource).subscribe(({ namespace }, { before, after }) => {
        if (fingerprint([before?.annotations]) !== fingerprint([after?.annotations])) this.wakeAll(namespace);
      });
    }
  }

  private pinned(history: History): Pod[] {
    return pinnedPods(history).flatMap((uid) => this.usage.pod(uid) ?? []);
  }

  private async trackOwners(pods: Pod[]): Promise<void> {
    for (const pod of new Map(pods.map((one) => [`${one.owner?.kind ?? ''}/${one.owner?.name ?? ''}`, one])).values()) {
      const ref = await ownerOf(this.context.cache, pod);
      if (ref) this.track(ref, 0);
    }
  }

  private async onPod(pod: Pod, isNew: boolean): Promise<void> {
    const { cache } = this.context;
    // A pod can be pinned before the cache has heard of it.
    const histories = isNew
      ? pod.reads.flatMap(({ source }) => cache.of(HISTORIES).get(pod.namespace, historyName(source)) ?? [])
      : [];
    if (histories.some(({ pins }) => pins.some(({ pods }) => pods.has(pod.uid)))) return this.trackOwners([pod]);
    const ref = await ownerOf(cache, pod);
    if (ref) this.wake(workloadKey(ref), true);
  }

  private track(ref: WorkloadRef, delay: number): void {
    const key = workloadKey(ref);
    const tracked = this.tracked.get(key) ?? { ref, asleep: false, checkedAt: 0 };
    this.tracked.set(key, Object.assign(tracked, { stirred: true }));
    this.queue.add(key, delay);
  }

  private wake(key: string, onlyIfAsleep: boolean): void {
    const tracked = this.tracked.get(key);
    if (tracked && (tracked.asleep || !onlyIfAsleep)) this.track(tracked.ref, NUDGE_AFTER);
  }

  private wakeAll(namespace?: string, onlyIfAsleep = false): void {
    for (const [key, { ref }] of this.tracked)
      if (ref.namespace === (namespace ?? ref.namespace)) this.wake(key, onlyIfAsleep);
  }

  private async reconcile(key: string): Promise<void> {
    const tracked = this.tracked.get(key);
    if (!tracked) return;
    const { ref, stirred } = tracked;
    tracked.stirred = false;
    const facts = await this.survey(this.context.cache, ref);
    // A ReplicaSet that the cache had not heard of stood in for its own owner.
    if (facts?.workload.owner && isReplicaSet(ref)) return this.retrack(key, facts.live);

    if (!facts || !needsRollout(facts)) {
      if (facts && hasOutlivedCancel(facts)) await this.forgetCancel(ref);
      if (!facts && tracked.told !== undefined) await this.launcher.nudge(ref);
      Object.assign(tracked, { told: undefined, asleep: false });
      this.followers.delete(key);
      // Pods that are spared or cancelled now may be due once a policy or an annotation changes.
      const isBehind = facts && facts.spared.size + facts.stale.length > 0;
      if (!isBehind && !this.tracked.get(key)?.stirred) this.tracked.delete(key);
      return;
    }
    const after = facts.workload.settings.after.map((name) => `${ref.namespace}/${name}`);
    if (after.length > 0) this.followers.set(key, after);
    tracked.asleep = facts.record.status?.phase !== 'Rolling';
    if (tracked.told !== facts.revision && facts.causes.length > 0) {
      await this.launcher.start(facts);
      tracked.checkedAt = Date.now();
    } else if (Date.now() - tracked.checkedAt >= CHECK_EVERY) {
      await this.revive(ref, stirred);
      tracked.checkedAt = Date.now();
    } else if (stirred && (tracked.asleep || tracked.told !== facts.revision)) {
      await this.launcher.nudge(ref);
    }
    tracked.told = facts.revision;
    this.queue.add(key, CHECK_EVERY);
  }

  private retrack(key: string, pods: Pod[]): Promise<void> {
    this.tracked.delete(key);
    return this.trackOwners(pods);
  }

  /** Asks the API server before starting anything, as the cache may trail a rollout that has just ended. */
  private async revive(ref: WorkloadRef, stirred: boolean): Promise<void> {
    if (await this.launcher.isRunning(ref)) {
      if (stirred) await this.launcher.nudge(ref);
      return;
    }
    const facts = await this.survey(this.context.api, ref);
    if (facts && needsRollout(facts)) await this.launcher.start(facts);
  }

  /** An undo may leave no pod stale, and so start no rollout. The cancelled value is a new change if it comes again. */
  private async forgetCancel(ref: WorkloadRef): Promise<void> {
    const facts = await this.survey(this.context.api, ref);
    if (facts && hasOutlivedCancel(facts))
      await saveRecord(this.context, facts.record, { ...facts.record, cancelled: undefined });
  }

  private async survey(reader: Reader, ref: WorkloadRef): Promise<Survey | undefined> {
    const view = await look({ ...this.context, reader }, ref);
    return view && survey(view, Date.now());
  }
}

/** What of a history bears on its consumers. Pins that are tidied away do not. */
function gistOf({ changes, keyId, trial }: History): string {
  return JSON.stringify([changes, keyId, trial && { ...trial, canary: { ...trial.canary, triedAt: undefined } }]);
}

function hasOutlivedCancel({ record, revision }: Survey): boolean {
  return record.cancelled !== undefined && record.cancelled !== revision;
}

function needsRollout({ stale, record, revision }: Survey): boolean {
  return isOpen(record) || (stale.length > 0 && record.cancelled !== revision);
}
