import { hasCode, KubeError } from '../../../kube/errors.js';
import { RECORDS } from '../../../kube/resources.js';
import { saveRecord } from '../../../kube/restart/store.js';
import { compareText } from '../../../model/collections.js';
import { queuedAtOf, workloadOf, type RestartRecord } from '../../../model/restart/record/record.js';
import type { RolloutState } from '../../../model/restart/step.js';
import { workloadKey } from '../../../model/workload/workload.js';
import type { ControllerContext } from '../context.js';

/** Keeps to `maxConcurrentRollouts`, first come, first served. A new leader rebuilds it from the records. */
export class Admission {
  /** With the version of the record that admitted each, or that its admission was written over. */
  private readonly admitted = new Map<string, string>();
  /** With the time at which each began to wait. */
  private readonly queue = new Map<string, number>();
  private limit = 0;

  /** `onTurn` is told of a workload that would now be admitted if it asked. */
  constructor(
    private readonly context: ControllerContext,
    private readonly onTurn: (key: string) => void,
  ) {
    context.cache.of(RECORDS).observe((record, { before, after }) => {
      const key = workloadKey(workloadOf(record));
      const queuedAt = after && queuedAtOf(after);
      if (after?.admitted) this.hold(key, after.resourceVersion);
      else if (!before && queuedAt !== undefined) this.queue.set(key, queuedAt);
      else if (!after || after.resourceVersion !== this.admitted.get(key)) this.release(key);
    });
  }

  /** Admits the rollout if it is its turn. Otherwise it takes a place in the queue, or keeps the one that it has. */
  async request(state: RolloutState, recordOf = (): RestartRecord => state.stored): Promise<boolean> {
    const { workload, stored, policy, checkpoint, now } = state;
    const key = workloadKey(workload);
    this.limit = policy.maxConcurrent;
    if (!this.admitted.has(key)) {
      if (!this.queue.has(key)) this.queue.set(key, checkpoint.queuedAt ?? now);
      if (!this.nextInTurn().includes(key)) return false;
    }
    // The place is taken before the write, and kept if that may have gone through.
    this.hold(key, stored.resourceVersion);
    try {
      await saveRecord(this.context.api, stored, { ...recordOf(), admitted: true });
    } catch (error) {
      // After a conflict, the version that won settles it when it reaches the cache.
      if (hasCode(error, 409)) return true;
      if (error instanceof KubeError && !error.isTransient) this.release(key);
      throw error;
    }
    return true;
  }

  leaveQueue(key: string): void {
    if (this.queue.delete(key)) this.callNext();
  }

  /** It holds no place, whatever its record says. */
  dismiss(key: string): void {
    this.leaveQueue(key);
    this.release(key);
  }

  private release(key: string): void {
    if (this.admitted.delete(key)) this.callNext();
  }

  private hold(key: string, version: string): void {
    this.queue.delete(key);
    this.admitted.set(key, version);
  }

  private callNext(): void {
    for (const key of this.nextInTurn()) this.onTurn(key);
  }

  private nextInTurn(): string[] {
    const free = this.limit - this.admitted.size;
    if (free <= 0) return [];
    return [...this.queue]
      .sort(([a, first], [b, second]) => first - second || compareText(a, b))
      .slice(0, free)
      .map(([key]) => key);
  }
}
