import { isEqual } from 'es-toolkit';
import { hasWork } from '../../../activities/stages/index.js';
import { stagedChangeId } from '../../../client/target.js';
import type { Rollouts } from '../../../client/temporal/rollouts.js';
import { ignore } from '../../../kube/errors.js';
import { CONFIGS, HISTORIES, NAMESPACES, RECORDS, STAGED_CHANGES } from '../../../kube/resources.js';
import { saveStagedChange } from '../../../kube/restart/staged.js';
import { HOUR, SECOND } from '../../../model/duration.js';
import { missingChanges } from '../../../model/restart/gates/stages.js';
import { isOpen, type RestartRecord } from '../../../model/restart/record/record.js';
import type { RolloutState } from '../../../model/restart/step.js';
import { hasEdit, isStopped, type StagedChange } from '../../../model/source/staged-change.js';
import { isHaltForHealth, isOver } from '../../../model/status/status.js';
import { lookAgainSignal } from '../../../workflows/contract.js';
import { workQueue, type ControllerContext } from '../context.js';
import type { WorkQueue } from '../queue.js';

/** One signal does for all that happens within this time, bar a failure. */
const GATHER = SECOND;
/** A change that failed holds the namespaces that get its edit for this long after the last of them has lost it. */
const KEPT_FOR = 7 * 24 * HOUR;

/** Makes a StagedChange of each edit in a stage, gives it a workflow, and wakes that on news of its namespaces. */
export class StagesController {
  private readonly queue: WorkQueue;
  private readonly creating = new Map<string, Promise<unknown>>();

  constructor(
    private readonly context: ControllerContext,
    private readonly rollouts: Rollouts,
  ) {
    const { cache } = context;
    const changes = cache.of(STAGED_CHANGES);
    this.queue = workQueue(context, 'stages', 4, (name) => this.reconcile(name));
    const wakeAll = (concerns: (change: StagedChange) => boolean): void => {
      for (const { name } of changes.list().filter(concerns)) this.wake(name);
    };

    cache.of(RECORDS).observe((_, { before, after }) => {
      const hasFailed =
        after?.status && isHaltForHealth(after.status.reason) && after.status.reason !== before?.status?.reason;
      for (const name of [...openChanges(before), ...openChanges(after)]) this.queue.add(name, hasFailed ? 0 : GATHER);
    });
    changes.observe((change, { before, after }) => {
      const isAsked = before && !isEqual(before.requests, change.requests);
      if (after && (isAsked ?? this.open.includes(change))) this.queue.add(change.name);
      // One that is stopped holds those that share a value with it.
      if (before && isStopped(before) && !(after && isStopped(after)))
        wakeAll((one) => one.source === change.source && isUnderWay(one));
    });
    cache.of(HISTORIES).subscribe((_, { before, after }) => {
      if (before?.changes === after?.changes) return;
      // A cancel and a skip end with the edit.
      const mayEnd = (one: StagedChange): boolean =>
        isUnderWay(one) || one.cancelled === true || one.skipped.length > 0;
      wakeAll((one) => hasEdit(before, one) !== hasEdit(after, one) && mayEnd(one));
    });
    cache.of(CONFIGS).subscribe(() => wakeAll(isUnderWay));
    cache.of(NAMESPACES).subscribe((_, { before, after }) => {
      if (before && !isEqual([before.labels, before.deleting], [after?.labels, after?.deleting])) wakeAll(isUnderWay);
    });

    const tidying = workQueue(context, 'spent-stages', 1, async (key) => {
      tidying.add(key, HOUR);
      await this.deleteSpent();
    });
    tidying.add('all');
  }

  /** Many namespaces ask for the same one at once. The workload is woken when the cache has it. */
  async create(state: RolloutState): Promise<void> {
    for (const change of missingChanges(state)) {
      const { name } = change;
      const created =
        this.creating.get(name) ??
        saveStagedChange(this.context.api, change)
          .catch(ignore(409))
          .finally(() => this.creating.delete(name));
      this.creating.set(name, created);
      await created;
    }
  }

  /** Those that may need a workflow. */
  get open(): StagedChange[] {
    const { cache } = this.context;
    const named = new Set(cache.of(RECORDS).list().flatMap(openChanges));
    return cache
      .of(STAGED_CHANGES)
      .list()
      .filter((change) => isUnderWay(change) || named.has(change.name));
  }

  wake(name: string): void {
    this.queue.add(name, GATHER);
  }

  /** A run with nothing to do would hide the timeline of the last one, whose end the cache may not have heard of. */
  private async reconcile(name: string): Promise<void> {
    const { context, rollouts } = this;
    const cached = context.cache.of(STAGED_CHANGES).get('', name);
    if (!cached || (await rollouts.signal(stagedChangeId(rollouts.cluster, cached), lookAgainSignal.name))) return;
    const stored = await context.api.get(STAGED_CHANGES, '', name);
    if (stored && (await hasWork(context, stored))) await rollouts.wakeStagedChange(stored);
  }

  /** One that a record names stays, since listings show that rollout as a part of it. */
  private async deleteSpent(): Promise<void> {
    const { api, cache } = this.context;
    const named = new Set(
      cache
        .of(RECORDS)
        .list()
        .flatMap(({ status }) => status?.stagedChanges ?? []),
    );
    for (const change of cache.of(STAGED_CHANGES).list()) {
      const { name, status, createdAt, resourceVersion } = change;
      const isOld = Date.now() > (status ? Date.parse(status.since) : createdAt) + KEPT_FOR;
      if (isOld && !isUnderWay(change) && !named.has(name))
        await api.delete(STAGED_CHANGES, change, { preconditions: { resourceVersion } });
    }
  }
}

function isUnderWay({ status }: StagedChange): boolean {
  return status !== undefined && !isOver(status.phase);
}

function openChanges(record: RestartRecord | undefined): string[] {
  return (isOpen(record) && record?.status?.stagedChanges) || [];
}
