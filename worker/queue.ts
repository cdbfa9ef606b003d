import { SECOND } from '../model/duration.js';

const LONGEST_BACKOFF = 5 * SECOND;

/** Runs a handler for each key that is added: never twice at once for one key, and again after a failure. */
export class WorkQueue {
  private readonly due = new Set<string>();
  private readonly running = new Set<string>();
  private readonly delayed = new Map<string, { at: number; timer: NodeJS.Timeout }>();
  private readonly failures = new Map<string, number>();

  constructor(
    private readonly handle: (key: string) => Promise<void>,
    private readonly options: { concurrency: number; signal: AbortSignal; onError(key: string, error: unknown): void },
  ) {}

  /** No key is due, running or waiting for a retry. */
  get idle(): boolean {
    return this.due.size + this.running.size + this.failures.size === 0;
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

  private drain(): void {
    for (const key of this.due) {
      if (this.running.size >= this.options.concurrency || this.options.signal.aborted) return;
      if (this.running.has(key)) continue;
      this.due.delete(key);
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
      if (!this.options.signal.aborted) this.options.onError(key, error);
      this.add(key, Math.min(100 * 2 ** failures, LONGEST_BACKOFF));
    }
    this.running.delete(key);
    this.drain();
  }
}
