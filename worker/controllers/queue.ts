import { hasCode } from '../../kube/errors.js';
import { backoff } from '../../model/backoff.js';
import { SECOND } from '../../model/duration.js';

const RETRY = { first: 100, longest: 5 * SECOND };
/** A key that has failed this often in a row is stuck. */
const STUCK_AFTER = 5;
/** However many keys are refused for good, one is tried again only this often. */
const REFUSED_PACE = 50;

export interface QueueOptions {
  concurrency: number;
  signal: AbortSignal;
  onError(key: string, error: unknown): void;
  /** Hears once that a key is stuck, until it has succeeded again. */
  onStuck?(key: string, error: unknown): void;
}

/** Runs a handler for each key that is added: never twice at once for one key, and again after a failure. */
export class WorkQueue {
  private readonly due = new Set<string>();
  /** Those of the due that go before the others. */
  private readonly urgent = new Set<string>();
  private readonly running = new Set<string>();
  private readonly delayed = new Map<string, { at: number; timer: NodeJS.Timeout }>();
  private readonly failures = new Map<string, number>();

  constructor(
    private readonly handle: (key: string) => Promise<void>,
    private readonly options: QueueOptions,
  ) {}

  /** The keys that are due, running or waiting for a retry, but for those that are stuck. */
  get busy(): string[] {
    return [...this.due, ...this.running, ...this.failures.keys()].filter((key) => !this.isStuck(key));
  }

  /** Of several delays for one key, the shortest counts. */
  add(key: string, delay = 0): void {
    const at = Date.now() + delay;
    const waiting = this.delayed.get(key);
    if (waiting && waiting.at <= at && delay > 0) return;
    clearTimeout(waiting?.timer);
    this.delayed.delete(key);
    if (delay > 0) {
      this.delayed.set(key, { at, timer: setTimeout(() => this.add(key), delay).unref() });
    } else {
      this.due.add(key);
      this.drain();
    }
  }

  addFirst(key: string): void {
    this.urgent.add(key);
    this.add(key);
  }

  private drain(): void {
    this.start(this.urgent);
    this.start(this.due);
  }

  private start(keys: ReadonlySet<string>): void {
    for (const key of keys) {
      if (this.running.size >= this.options.concurrency || this.options.signal.aborted) return;
      if (this.running.has(key)) continue;
      this.due.delete(key);
      this.urgent.delete(key);
      this.running.add(key);
      // Deferred, so that every listener of the event that added the key has run by then.
      setImmediate(() => void this.run(key));
    }
  }

  private async run(key: string): Promise<void> {
    try {
      await this.handle(key);
      this.failures.delete(key);
    } catch (error) {
      const failures = this.failures.get(key) ?? 0;
      this.failures.set(key, failures + 1);
      if (this.options.signal.aborted) return;
      this.options.onError(key, error);
      if (failures + 1 === STUCK_AFTER) this.options.onStuck?.(key, error);
      const isRefused = this.isStuck(key) && hasCode(error, 400, 403, 413, 422);
      this.add(key, Math.max(backoff(failures, RETRY), isRefused ? this.failures.size * REFUSED_PACE : 0));
    }
    this.running.delete(key);
    this.drain();
  }

  private isStuck(key: string): boolean {
    return (this.failures.get(key) ?? 0) >= STUCK_AFTER;
  }
}
