import { SECOND } from '../../../model/duration.js';
import { workloadKey, type WorkloadRef } from '../../../model/workload/workload.js';

const AT_ONCE = 8;
/** A workflow that cannot write its record holds its place for this long. */
const TIMEOUT = 5 * SECOND;

interface Line {
  awake: Map<string, NodeJS.Timeout>;
  waiting: Set<string>;
}

/**
 * Starts and wakes a namespace's workflows only as fast as they write their records. Temporal hands out tasks in order,
 * so a thousand at once would stand before every batch, pause and query in the cluster.
 */
export class WakeLimiter {
  private readonly lines = new Map<string, Line>();

  /** `onTurn` is told of a workload that has been given a place. */
  constructor(private readonly onTurn: (key: string) => void) {}

  /** Whether its workflow may be woken now. If not, it waits in line. */
  request(ref: WorkloadRef): boolean {
    const key = workloadKey(ref);
    const line = this.lines.get(ref.namespace) ?? { awake: new Map(), waiting: new Set() };
    this.lines.set(ref.namespace, line);
    if (!line.awake.has(key)) line.waiting.add(key);
    this.callNext(ref.namespace, line, key);
    return line.awake.has(key);
  }

  /** It has answered, or has no need to. */
  leave(namespace: string, key: string): void {
    const line = this.lines.get(namespace);
    if (!line) return;
    clearTimeout(line.awake.get(key));
    line.awake.delete(key);
    line.waiting.delete(key);
    this.callNext(namespace, line);
    if (line.awake.size === 0) this.lines.delete(namespace);
  }

  private callNext(namespace: string, { awake, waiting }: Line, asker?: string): void {
    for (const key of waiting) {
      if (awake.size >= AT_ONCE) return;
      waiting.delete(key);
      awake.set(key, setTimeout(() => this.leave(namespace, key), TIMEOUT).unref());
      if (key !== asker) this.onTurn(key);
    }
  }
}
