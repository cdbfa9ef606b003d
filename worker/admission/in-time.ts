import { setTimeout as sleep } from 'node:timers/promises';

/** A review that runs out of time lets its pod read the source itself, which is worse than an answer from the cache. */
const PATIENCE = 600;

export async function inTime<T>(live: Promise<T>, cached: T): Promise<T> {
  const answered = new AbortController();
  try {
    return await Promise.race([live.catch(() => cached), sleep(PATIENCE, cached, answered)]);
  } finally {
    answered.abort();
  }
}
