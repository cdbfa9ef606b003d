import { RECORDS } from '../../../kube/resources.js';
import { SECOND } from '../../../model/duration.js';
import { isAtWork } from '../../../model/restart/stand-in.js';
import { workloadKey, type WorkloadRef } from '../../../model/workload/workload.js';
import { workQueue, type ControllerContext } from '../context.js';
import type { WorkQueue } from '../queue.js';

/** A namespace has this long to show in a record that it is at work. */
const GRACE = 5 * SECOND;
const LOOK_EVERY = 250;

/** Lets the namespaces of a stage begin a few at a time. All workloads of one go together, since they wait for one canary. */
export class Turns {
  /** With the time at which each got its turn. */
  private readonly begun = new Map<string, number>();
  /** With the keys of their workloads. */
  private readonly waiting = new Map<string, Set<string>>();
  private readonly queue: WorkQueue;
  private limit = 0;

  /** `onTurn` is told of each workload whose namespace may now begin. */
  constructor(
    private readonly context: ControllerContext,
    private readonly onTurn: (key: string) => void,
  ) {
    this.queue = workQueue(context, 'turns', 1, () => Promise.resolve(this.callNext()));
  }

  /** Whether it may begin. If not, it waits in line. */
  request(ref: WorkloadRef, limit: number): boolean {
    const { namespace } = ref;
    this.limit = limit;
    if (this.begun.has(namespace)) return true;
    this.waiting.set(namespace, (this.waiting.get(namespace) ?? new Set<string>()).add(workloadKey(ref)));
    this.callNext();
    return this.begun.has(namespace);
  }

  private callNext(): void {
    const records = this.context.cache.of(RECORDS);
    for (const [namespace, since] of this.begun) {
      const isBusy = records.list(namespace).some(({ status }) => status?.stagedChanges && isAtWork(status.reason));
      if (!isBusy && Date.now() > since + GRACE) this.begun.delete(namespace);
    }
    for (const [namespace, keys] of this.waiting) {
      if (this.begun.size >= this.limit) return this.queue.add('all', LOOK_EVERY);
      this.waiting.delete(namespace);
      this.begun.set(namespace, Date.now());
      for (const key of keys) this.onTurn(key);
    }
  }
}
