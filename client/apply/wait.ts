import { hasCode } from '../../kube/errors.js';
import type { ObjectResult } from '../../model/apply/result.js';
import { nameOf } from '../../model/kube/object.js';
import { isSourceId } from '../../model/kube/reference.js';
import { whyOutOfSight, type ClientReaders } from '../restart/readers.js';
import { Waiter, type WaitOptions, type WaitResult } from '../restart/waiter.js';
import type { Subject } from '../target.js';

/**
 * Waits for the consumers of an apply's ConfigMaps and Secrets. Unchanged ones count, so that a second run of a
 * pipeline does not pass what failed the first.
 */
export async function awaitRestarts(
  readers: ClientReaders,
  objects: readonly ObjectResult[],
  options: WaitOptions,
): Promise<WaitResult> {
  try {
    const sources = objects.flatMap((object) => awaitedSource(readers, object));
    return await new Waiter(readers, sources, options, {}).wait();
  } catch (error) {
    // These are the user's own rights, which need not reach as far as the account that applies.
    if (!hasCode(error, 403)) throw error;
    const message = `The objects are applied, but you may not see whether their config runs: ${error.message}`;
    return { outcome: 'failed', message, workloads: [] };
  }
}

/** Outside the worker's namespaces, a source that was merely created or left as it was sets nothing off. */
function awaitedSource(readers: ClientReaders, object: ObjectResult): Subject[] {
  const { apiVersion, namespace, result } = object;
  const source = nameOf(object);
  if (apiVersion !== 'v1' || !isSourceId(source)) return [];
  const isEdited = result === 'configured' || result === 'replaced';
  const isKept = (result === 'created' || result === 'unchanged') && !whyOutOfSight(readers, namespace);
  return isEdited || isKept ? [{ namespace, source }] : [];
}
