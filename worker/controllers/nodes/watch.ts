import pRetry from 'p-retry';
import { hasCode } from '../../../kube/errors.js';
import { Informer } from '../../../kube/informer.js';
import type { Resource } from '../../../kube/resources.js';
import { SECOND } from '../../../model/duration.js';
import { messageOf } from '../../../model/errors.js';
import type { Named } from '../../../model/kube/object.js';
import type { ControllerContext } from '../context.js';

const LOOK_AGAIN = 3 * SECOND;

/** Watches a kind of someone else's, whose CRD may come at any time. `start` resolves once it has. */
export function watchOptional<T extends Named>(
  { api, cache, flags, log, signal }: ControllerContext,
  resource: Resource<T>,
): { informer: Informer<T>; start: () => Promise<void> } {
  const complain = (error: unknown): void => {
    if (!hasCode(error, 404, 410)) log.warn({ resource: resource.plural }, `Watch: ${messageOf(error)}`);
  };
  const informer = new Informer(api, resource, resource.namespaced ? cache.scopes : [''], {
    timeout: flags.watchTimeout,
    onError: (_, error) => complain(error),
  });
  const forever = { retries: Infinity, factor: 1, minTimeout: LOOK_AGAIN, unref: true, signal };
  const start = (): Promise<void> =>
    pRetry(() => informer.start(signal), { ...forever, onFailedAttempt: ({ error }) => complain(error) }).catch(
      () => undefined,
    );
  return { informer, start };
}
