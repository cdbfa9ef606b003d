import type { Logger } from 'pino';
import type { Dependencies } from '../../activities/restart/index.js';
import { emitEvent, type Notice } from '../../kube/events.js';
import { NAMESPACES } from '../../kube/resources.js';
import { messageOf } from '../../model/errors.js';
import type { ObjectRef } from '../../model/kube/object.js';
import type { WorkerFlags } from '../options.js';
import { WorkQueue } from './queue.js';

/** What the leader's loops share. The signal aborts when they must stop. */
export interface ControllerContext extends Dependencies {
  flags: WorkerFlags;
  log: Logger;
  signal: AbortSignal;
}

export function workQueue(
  { log, signal }: ControllerContext,
  name: string,
  concurrency: number,
  handle: (key: string) => Promise<void>,
  onStuck?: (key: string, error: unknown) => void,
): WorkQueue {
  const onError = (key: string, error: unknown): void =>
    log.warn({ loop: name, key }, `Will try again: ${messageOf(error)}`);
  return new WorkQueue(handle, { concurrency, signal, onError, onStuck });
}

/** Tells of something in the log and in an Event, which nothing waits for. */
export function report({ api, log }: ControllerContext, about: ObjectRef, notice: Notice): void {
  const object = `${about.namespace}/${about.kind}/${about.name}`;
  log[notice.type === 'Warning' ? 'warn' : 'info']({ object, reason: notice.reason }, notice.message);
  emitEvent(api, about, notice).catch((error: unknown) =>
    log.warn({ object }, `Cannot emit an Event: ${messageOf(error)}`),
  );
}

/** Such a namespace takes no new objects, and needs none. */
export function isBeingDeleted({ cache }: ControllerContext, namespace: string): boolean {
  return cache.of(NAMESPACES).get('', namespace)?.deleting === true;
}
