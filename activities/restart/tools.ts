import type { Api, Reader } from '../../kube/api.js';
import type { Cache } from '../../kube/cache.js';
import type { Sources } from '../../kube/resources.js';
import type { Timing } from '../../model/restart/verdict.js';
import type { Meter } from '../meter.js';

/** What the restart activities are built from. */
export interface Tools {
  api: Api;
  /** As new as `api`, and cheaper when many rollouts read at once. */
  live: Reader;
  cache: Cache;
  sources: Sources;
  systemNamespace: string;
  timing: Timing;
  meter: Meter;
}
