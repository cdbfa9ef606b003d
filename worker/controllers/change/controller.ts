import { isEqual } from 'es-toolkit';
import type { Rollouts } from '../../../client/temporal/rollouts.js';
import { BUDGETS, HISTORIES, PODS, RECORDS } from '../../../kube/resources.js';
import { observe } from '../../../kube/restart/observation.js';
import type { SourceId } from '../../../model/kube/reference.js';
import {
  isOpen,
  isUnstarted,
  recordName,
  rolledSources,
  startedSources,
  workloadOf,
  type RestartRecord,
} from '../../../model/restart/record/record.js';
import { describeUntried } from '../../../model/rollback/awaited.js';
import { comebackOf } from '../../../model/rollback/comeback.js';
import { rollbackNotes } from '../../../model/rollback/undo.js';
import { historyName, pinnedCount, type History } from '../../../model/source/history.js';
import { canaryStatusOf, isCanary, needsCanary } from '../../../model/source/trial.js';
import type { WorkloadRef } from '../../../model/workload/workload.js';
import { lookAgainSignal } from '../../../workflows/contract.js';
import { workQueue, type ControllerContext } from '../context.js';
import type { WorkQueue } from '../queue.js';

/** One signal does for all that happens within this time, and the rollouts themselves get a head start. */
const GATHER = 500;
/** A summary takes time for each workload, so a large change rests between two. */
const REST = { perPod: 4, most: 5000 };

/** Gives each change a workflow, and wakes it when the record of one of its workloads changes. */
export class ChangeController {
  /** The changes that need a workflow, with the time at which each began. */
  private readonly starting = new Map<string, number>();
  /** With the time at which each rest ends. */
  private readonly resting = new Map<string, number>();
  private readonly queue: WorkQueue;

  constructor(
    private readonly context: ControllerContext,
    private readonly rollouts: Rollouts,
  ) {
    this.queue = workQueue(context, 'changes', 4, (key) => this.reconcile(key));
    context.cache.of(RECORDS).observe((record, { before, after }) => {
      const shown = (one: RestartRecord): unknown => [one.status, one.pendingRequests];
      if (before && after && isEqual(shown(before), shown(after))) return;
      const member = workloadOf(record);
      const [then, now] = [startedSources(before), startedSources(after)];
      for (const source of now)
        if (!then.includes(source))
          this.start(record.namespace, source, record.status?.updatedAt ?? Date.now(), member);
      const ended = before && after && !isUnstarted(after) ? rolledSources(after) : [];
      for (const source of new Set([...then, ...now, ...ended])) this.wake(record.namespace, source, member);
      if (record.request && (isOpen(before) || isOpen(after))) void this.wakeByHand(record).catch(() => undefined);
    });
    context.cache.of(HISTORIES).observe(({ namespace, source, revisionLog }, { before, after }) => {
      if (before && (comebackOf(after) ?? 0) > (comebackOf(before) ?? 0)) this.start(namespace, source, Date.now());
      const untried = after && describeUntried(after);
      if (before && untried && untried !== describeUntried(before))
        this.start(namespace, source, after.versions?.withdrawal?.at ?? Date.now());
      if (!after || revisionLog?.seal === before?.revisionLog?.seal) return;
      if (revisionLog?.undoDue) this.start(namespace, source, Date.now());
      else if (rollbackNotes(revisionLog).length > 0) this.wake(namespace, source);
    });
    context.cache.of(PODS).subscribe((pod, { before, after }) => {
      if (before?.readySince === after?.readySince) return;
      for (const { source } of pod.reads) this.wakeForCanary(this.historyOf(pod.namespace, source));
    });
    context.cache.of(BUDGETS).subscribe(({ namespace }, { before, after }) => {
      if (before?.allowed === after?.allowed) return;
      for (const history of context.cache.of(HISTORIES).list(namespace)) this.wakeForCanary(history);
    });
  }

  /** No record tells that another pod would be a better canary, nor of one that soaks after its own rollout has ended. */
  private wakeForCanary(history: History | undefined): void {
    const canary = history && needsCanary(history) && canaryStatusOf(history).canary;
    if (!history || !canary) return;
    const record = this.context.cache.of(RECORDS).get(history.namespace, recordName(canary));
    if (!isOpen(record) || !record?.active) this.wake(history.namespace, history.source);
  }

  start(namespace: string, source: SourceId, since: number, member?: WorkloadRef): void {
    const key = `${namespace}/${source}`;
    this.starting.set(key, Math.min(since, this.starting.get(key) ?? since));
    this.wake(namespace, source, member);
  }

  /** News of a `member` that is not the canary waits until the change has had its rest. */
  private wake(namespace: string, source: SourceId, member?: WorkloadRef): void {
    const key = `${namespace}/${source}`;
    const canary = this.historyOf(namespace, source)?.trial?.canary;
    const restEnds = member && !(canary && isCanary(canary, member)) ? (this.resting.get(key) ?? 0) : 0;
    this.queue.add(key, Math.max(GATHER, restEnds - Date.now()));
  }

  private rest(key: string, history: History | undefined): void {
    const time = Math.min((history ? pinnedCount(history) : 0) * REST.perPod, REST.most);
    const end = Date.now() + time;
    this.resting.set(key, end);
    setTimeout(() => this.resting.get(key) === end && this.resting.delete(key), time).unref();
  }

  private historyOf(namespace: string, source: SourceId): History | undefined {
    return this.context.cache.of(HISTORIES).get(namespace, historyName(source));
  }

  /** A restart by hand may be part of `rollkeeper restart configmap/NAME`, for any source that the workload reads. */
  private async wakeByHand(record: RestartRecord): Promise<void> {
    const { cache } = this.context;
    const observed = await observe({ ...this.context, reader: cache }, workloadOf(record));
    const sources =
      observed?.sources.map(({ id }) => id) ??
      cache
        .of(HISTORIES)
        .list(record.namespace)
        .map(({ source }) => source);
    for (const source of sources) this.wake(record.namespace, source);
  }

  private async reconcile(key: string): Promise<void> {
    const namespace = key.slice(0, key.indexOf('/'));
    const source = key.slice(namespace.length + 1) as SourceId;
    const since = this.starting.get(key);
    this.starting.delete(key);
    this.rest(key, this.historyOf(namespace, source));
    if (since === undefined) {
      await this.rollouts.signal(this.rollouts.changeId(namespace, source), lookAgainSignal.name);
      return;
    }
    await this.rollouts.joinChange(namespace, source, [], since).catch((error: unknown) => {
      this.start(namespace, source, since);
      throw error;
    });
  }
}
