import { setImmediate } from 'node:timers/promises';
import { chunk } from 'es-toolkit/array/chunk';
import pMap from 'p-map';

/** In items. */
const TURN = 100;

/** For many reads of the cache in a row. Their promises settle at once, so they would keep all else from running. */
export async function mapInTurns<T, R>(
  items: readonly T[],
  map: (item: T) => Promise<R> | R,
  concurrency = 1,
): Promise<R[]> {
  const results: R[] = [];
  for (const turn of chunk(items, TURN)) {
    if (results.length > 0) await setImmediate();
    results.push(...(await pMap(turn, map, { concurrency })));
  }
  return results;
}
