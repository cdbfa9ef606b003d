import { constants } from 'node:os';

let stop: (() => void) | undefined;
let isStopping = false;

/**
 * To be called before anything is loaded, which is why this file imports no library. The kernel drops a signal that
 * PID 1 has no handler for, and the kubelet sends only one.
 */
export function catchStopSignals(): void {
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    process.on(signal, () => {
      if (isStopping) process.exit(128 + constants.signals[signal]);
      isStopping = true;
      // Until the worker is loaded there is nothing to put in order.
      if (!stop) process.exit(0);
      stop();
    });
  }
}

/** From now on the first signal calls `handler`. A second still ends the process at once. */
export function onStopSignal(handler: () => void): void {
  stop = handler;
}
