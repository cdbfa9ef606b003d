import { CancellationScope, condition, defineSignal, setHandler } from '@temporalio/workflow';
import { readSignal, SIGNALS, type ControlRequest } from '../model/status/control.js';
import { lookAgainSignal } from './contract.js';
import { summaryOf } from './timeline.js';

/** No wait is longer, in case news of what it is about never comes. */
const LONGEST_WAIT = 900_000;

/** Hears every request that people can signal. Temporal's own Cancel is taken as `cancel`. */
export function onRequests(handle: (request: ControlRequest, payload?: unknown) => void): void {
  for (const name of SIGNALS) {
    setHandler(defineSignal<[unknown]>(name), (payload) => {
      const request = readSignal(name, payload);
      if (request) handle(request, payload);
    });
  }
  CancellationScope.current().cancelRequested.catch(() => handle({ control: 'cancel' }));
}

/** A workflow's signals. It keeps a request only until that is stored in the cluster. */
export class Inbox<Request> {
  private isWoken = false;

  constructor(public pending: Request[]) {}

  /** Signals that came before the first task are handled in this very call, so the caller must be ready for them. */
  listen(onRequest: (request: ControlRequest, payload?: unknown) => void): void {
    setHandler(lookAgainSignal, () => this.wake());
    onRequests(onRequest);
  }

  /** Whether a signal has come since the last `open`. */
  get hasNews(): boolean {
    return this.isWoken;
  }

  add(request: Request): void {
    this.pending.push(request);
    this.wake();
  }

  wake(): void {
    this.isWoken = true;
  }

  /** The requests that have yet to be stored. */
  open(): Request[] {
    this.isWoken = false;
    return [...this.pending];
  }

  acknowledge(stored: Request[]): void {
    this.pending = this.pending.filter((request) => !stored.includes(request));
  }

  /** Sleeps on a durable timer, which has this title in the timeline, until a signal comes. */
  async wait(title: string, timeout: number): Promise<void> {
    const time = Math.min(Math.max(Math.ceil(timeout), 1), LONGEST_WAIT);
    if (!this.isWoken) await condition(() => this.isWoken, time, { summary: summaryOf(title) });
  }
}
