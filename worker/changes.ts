import type { Rollouts } from '../client/rollouts.js';
import { RECORDS } from '../kube/resources.js';
import type { Member } from '../model/change.js';
import { isOpen } from '../model/record.js';
import type { SourceId } from '../model/reference.js';
import type { Survey } from '../model/restart/survey.js';
import { workloadKey } from '../model/workload.js';
import { lookAgainSignal } from '../workflows/contract.js';
import { workQueue, type LoopContext } from './context.js';
import type { WorkQueue } from './queue.js';

/** One signal does for all that happens within this time, and the rollouts themselves get a head start. */
const GATHER = 500;

/** Tells each change's workflow of the workloads that it has reached, and wakes it when one of them moves. */
export class Changes {
  private readonly joining = new Map<string, Member[]>();
  /** By workload, the changes that it is part of. */
  private readonly memberships = new Map<string, Set<string>>();
  private readonly queue: WorkQueue;

  constructor(
    context: LoopContext,
    private readonly rollouts: Rollouts,
  ) {
    this.queue = workQueue(context, 'changes', 4, (key) => this.tell(key));
    context.cache.of(RECORDS).subscribe((record, { after }) => {
      const workload = workloadKey({ ...record.workload, namespace: record.namespace });
      for (const key of this.memberships.get(workload) ?? []) this.queue.add(key, GATHER);
      if (!isOpen(after)) this.memberships.delete(workload);
    });
  }

  /** The workload's rollout has been started for these causes. */
  join({ workload, causes, revision }: Survey): void {
    const keys = this.memberships.get(workloadKey(workload)) ?? new Set();
    this.memberships.set(workloadKey(workload), keys);
    for (const { history } of causes) {
      const key = `${workload.namespace}/${history.source}`;
      keys.add(key);
      this.enlist(key, [{ kind: workload.kind, name: workload.name, revision }]);
      this.queue.add(key, GATHER);
    }
  }

  private enlist(key: string, members: Member[]): void {
    this.joining.set(key, [...(this.joining.get(key) ?? []), ...members]);
  }

  private async tell(key: string): Promise<void> {
    const namespace = key.slice(0, key.indexOf('/'));
    const source = key.slice(namespace.length + 1) as SourceId;
    const members = this.joining.get(key);
    this.joining.delete(key);
    if (!members) {
      await this.rollouts.signal(this.rollouts.changeId(namespace, source), lookAgainSignal.name);
      return;
    }
    await this.rollouts.joinChange(namespace, source, members).catch((error: unknown) => {
      this.enlist(key, members);
      throw error;
    });
  }
}
