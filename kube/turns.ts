import { setImmediate } from 'node:timers/promises';

/** In items. */
const TURN = 100;

/** For many reads of the cache in a row. Their promises settle at once, so they would keep all else from running. */
export async function mapInTurns<T, R>(items: readonly T[], map: (item: T) => Promise<R> | R): Promise<R[]> {
  const results: R[] = [];
  for (const item of items) if (results.push(await map(item)) % TURN === 0) await setImmediate();
  return results;
}
