import { clamp, isEqual } from 'es-toolkit';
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
/** A summary takes time for each workload, so a large change hears less often of those that are not its canary. */
const GATHER_PER_POD = 4;
const LONGEST_GATHER = 3000;

/** Gives each change a workflow, and wakes it when the record of one of its workloads changes. */
export class ChangeController {
  /** The changes that need a workflow, with the time at which each began. */
  private readonly starting = new Map<string, number>();
  private readonly queue: WorkQueue;

  constructor(
    private readonly context: ControllerContext,
    private readonly rollouts: Rollouts,
  ) {
    this.queue = workQueue(context, 'changes', 4, (key) => this.reconcile(key));
    context.cache.of(RECORDS).observe((record, { before, after }) => {
      const shown = (one: RestartRecord): unknown => [one.status, one.pendingRequests];
      if (before && after && isEqual(shown(before), shown(after))) return;
      const [then, now] = [startedSources(before), startedSources(after)];
      for (const source of now)
        if (!then.includes(source)) this.start(record.namespace, source, record.status?.updatedAt ?? Date.now());
      const ended = before && after && !isUnstarted(after) ? rolledSources(after) : [];
      for (const source of new Set([...then, ...now, ...ended]))
        this.wake(record.namespace, source, workloadOf(record));
      if (record.request && (isOpen(before) || isOpen(after))) void this.wakeByHand(record).catch(() => undefined);
    });
    context.cache.of(HISTORIES).observe(({ namespace, source, revisionLog }, { before, after }) => {
      if (before && (comebackOf(after) ?? 0) > (comebackOf(before) ?? 0)) this.start(namespace, source, Date.now());
      if (!after || revisionLog?.seal === before?.revisionLog?.seal) return;
      if (revisionLog?.undoDue) this.start(namespace, source, Date.now());
      else if (rollbackNotes(revisionLog).length > 0) this.wake(namespace, source);
    });
    context.cache.of(PODS).subscribe((pod, { before, after }) => {
      if (before?.readySince === after?.readySince) return;
      for (const { source } of pod.reads)
        this.wakeForCanary(context.cache.of(HISTORIES).get(pod.namespace, historyName(source)));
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

  start(namespace: string, source: SourceId, since: number): void {
    const key = `${namespace}/${source}`;
    this.starting.set(key, Math.min(since, this.starting.get(key) ?? since));
    this.queue.add(key, GATHER);
  }

  private wake(namespace: string, source: SourceId, member?: WorkloadRef): void {
    const history = this.context.cache.of(HISTORIES).get(namespace, historyName(source));
    const canary = history && canaryStatusOf(history).canary;
    const pods = history && member && !(canary && isCanary(canary, member)) ? pinnedCount(history) : 0;
    this.queue.add(`${namespace}/${source}`, clamp(pods * GATHER_PER_POD, GATHER, LONGEST_GATHER));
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
