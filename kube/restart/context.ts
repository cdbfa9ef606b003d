import type { Timing } from '../../model/restart/step.js';
import type { Digester } from '../../model/source/source.js';
import type { Api, Reader } from '../api.js';
import type { Cache } from '../cache.js';
import type { Sources } from '../resources.js';

/** How a worker reaches the cluster, for its activities and its controllers alike. */
export interface ClusterContext {
  api: Api;
  /** As new as `api`, and cheaper when many rollouts read at once. */
  live: Reader;
  cache: Cache;
  sources: Sources;
  digester: Digester;
  systemNamespace: string;
  timing: Timing;
}
