/** Follows a rollout with few queries, since Temporal Cloud bills each one. */
import { isEqual } from 'es-toolkit';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../model/duration.js';
import { isOver } from '../model/status/status.js';
import type { Rollout } from './temporal/rollouts.js';

export interface Watched {
  status(id: string): Promise<Rollout>;
  /** Changes whenever the status may have. There is none where the status itself costs nothing. */
  version(id: string): Promise<string | undefined>;
}

const POLL = 250;
/** Only a query shows that no worker is left. */
const ASK_ANYWAY = 30 * SECOND;
/** A rollout outlives its worker, so a watch sits out a restart of the worker or of Temporal. */
const OUTAGE = 30 * SECOND;

/** Yields the first status and then every change, until the rollout ends. */
export async function* watchRollout(first: Rollout, watched: Watched): AsyncGenerator<Rollout> {
  const look = sparingly(first.id, watched);
  let last = first;
  yield last;
  for (let heardAt = Date.now(); !isOver(last.phase);) {
    await sleep(POLL);
    const next = await look().catch((error: unknown) => {
      if (Date.now() - heardAt > OUTAGE) throw error;
    });
    if (!next) continue;
    heardAt = Date.now();
    if (!isEqual({ ...next, startedAt: last.startedAt }, last)) yield (last = next);
  }
}

/** Reads the status, or repeats the last one for as long as that is sure to stand. */
function sparingly(id: string, watched: Watched): () => Promise<Rollout> {
  let known: { rollout: Rollout; version?: string; at: number } | undefined;
  return async () => {
    // Before the status, so that a change between the two is read again and not missed.
    const version = await watched.version(id);
    if (version === undefined || known?.version !== version || Date.now() - known.at >= ASK_ANYWAY)
      known = { rollout: await watched.status(id), version, at: Date.now() };
    return known.rollout;
  };
}
