import pMap from 'p-map';
import { hasCode } from '../kube/errors.js';
import { readSource } from '../kube/restart/snapshot.js';
import type { ObjectResult } from '../model/apply/result.js';
import { nameOf } from '../model/kube/object.js';
import { isSourceId } from '../model/kube/reference.js';
import { whyUnwatched } from '../model/restart/convergence.js';
import { whyOutOfSight, type ClientReaders } from './restart/readers.js';
import { Waiter, type WaitOptions, type WaitResult } from './restart/waiter.js';
import type { Subject } from './target.js';

/**
 * Waits for the consumers of an apply's ConfigMaps and Secrets. Unchanged ones count, so that a second run of a
 * pipeline does not pass what failed the first.
 */
export async function awaitRestarts(
  readers: ClientReaders,
  objects: readonly ObjectResult[],
  options: WaitOptions,
): Promise<WaitResult> {
  const warn = (message: string): void => options.onProgress?.(`warning: ${message}`);
  const subjects = await pMap(
    objects,
    (object) =>
      subjectsOf(readers, object, warn).catch((error: unknown) => {
        // These are the user's own rights, which need not reach as far as the account that applies.
        if (!hasCode(error, 403)) throw error;
        warn(`cannot wait for the consumers of ${nameOf(object)}: ${error.message}`);
        return [];
      }),
    { concurrency: 8 },
  );
  return new Waiter(readers, subjects.flat()).wait(options);
}

/** A source that the worker was never told to watch sets off no restart, and so an edit to it is only warned of. */
async function subjectsOf(
  readers: ClientReaders,
  object: ObjectResult,
  warn: (message: string) => void,
): Promise<Subject[]> {
  const { apiVersion, namespace, result } = object;
  const source = nameOf(object);
  const isEdited = result === 'configured' || result === 'replaced';
  if (apiVersion !== 'v1' || !isSourceId(source) || !(isEdited || result === 'created' || result === 'unchanged'))
    return [];
  const snapshot = await readSource(readers, namespace, source);
  const unwatched = whyOutOfSight(readers, namespace) ?? (snapshot.unwatched === 'never' && whyUnwatched(snapshot));
  if (!unwatched) return isEdited || snapshot.history || snapshot.unwatched ? [{ namespace, source }] : [];
  if (isEdited) warn(unwatched);
  return [];
}
