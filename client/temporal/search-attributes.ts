import { isGrpcServiceError } from '@temporalio/client';
import type { SearchAttributePair } from '@temporalio/common';
import { SECOND } from '../../model/duration.js';
import { SEARCH_ATTRIBUTES } from '../../workflows/contract.js';
import type { Target } from '../target.js';

/** gRPC's INVALID_ARGUMENT. */
const INVALID = 3;
/** So that a server without the attributes is not asked twice for each of a thousand rollouts. */
const TRY_AGAIN_AFTER = 30 * SECOND;

/** Starts rollouts with their search attributes, or without them on a server that does not know them. */
export class Indexer {
  private refusedAt = -Infinity;

  constructor(private readonly cluster: string) {}

  async start<T>({ namespace, kind }: Target, start: (attributes?: SearchAttributePair[]) => Promise<T>): Promise<T> {
    if (performance.now() - this.refusedAt < TRY_AGAIN_AFTER) return start();
    try {
      return await start([
        { key: SEARCH_ATTRIBUTES.phase, value: 'Pending' },
        { key: SEARCH_ATTRIBUTES.cluster, value: this.cluster },
        { key: SEARCH_ATTRIBUTES.kind, value: kind.toLowerCase() },
        ...(namespace ? [{ key: SEARCH_ATTRIBUTES.namespace, value: namespace }] : []),
      ]);
    } catch (error) {
      if (!refusesAttributes(error)) throw error;
      this.refusedAt = performance.now();
      return start();
    }
  }
}

/** The wording depends on the server's version and its store. In every case nothing was started. */
function refusesAttributes(error: unknown): boolean {
  if (isGrpcServiceError(error)) return error.code.valueOf() === INVALID && /search.?attribute/i.test(error.details);
  return error instanceof Error && refusesAttributes(error.cause);
}
