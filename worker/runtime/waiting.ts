import { addAbortListener, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';

/** For work that takes no signal: it goes on, and the caller gets the signal's reason instead of its result. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  let listener: Disposable | undefined;
  const aborted = new Promise<never>((_, reject) => {
    listener = addAbortListener(signal, () => reject(signal.reason as Error));
  });
  try {
    return await Promise.race([work, aborted]);
  } finally {
    listener?.[Symbol.dispose]();
  }
}

/** For work that takes no deadline: it goes on, and the caller gets an error instead of its result. */
export async function within<T>(limit: number, work: Promise<T>): Promise<T> {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new PlainError(`no answer within ${formatDuration(limit)}`)), limit);
  return unlessAborted(work, late.signal).finally(() => clearTimeout(timer));
}

/** Opens once, and stays open. */
export class Latch {
  private readonly opening = new AbortController();

  constructor() {
    setMaxListeners(0, this.opening.signal);
  }

  open(): void {
    this.opening.abort();
  }

  opensWithin(limit: number): Promise<boolean> {
    return sleep(limit, false, { signal: this.opening.signal, ref: false }).catch(() => true);
  }
}
