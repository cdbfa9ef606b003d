import type { Reader } from '../../kube/api.js';
import { CONFIGS, NAMESPACES, NODES, RECORDS, type Endpoint } from '../../kube/resources.js';
import { observe } from '../../kube/restart/observation.js';
import { withBackup, type RecordBackup } from '../../model/restart/record/record.js';
import { rolloutState } from '../../model/restart/state.js';
import type { RolloutState } from '../../model/restart/step.js';
import type { WorkloadRef } from '../../model/workload/workload.js';
import type { Dependencies } from './dependencies.js';

/** The rollout that a workflow asks about. */
export interface RestartRef {
  workload: WorkloadRef;
  /** The workflow's first run. */
  run: string;
  /** How many of its steps in a row have failed. */
  failures: number;
  /** What the workflow last saw on its record. */
  last?: RecordBackup;
}

/** `confirmed` asks the API server about the workload, its pods and their config, and the cache about the rest. */
export type Freshness = 'cached' | 'confirmed' | 'live';

/** The record may come from the cache since a write over an outdated one fails. */
const SELDOM_CHANGED: Endpoint[] = [CONFIGS, NAMESPACES, NODES, RECORDS];

/** Nothing comes back when the workload is gone. */
export async function readRollout(
  deps: Dependencies,
  { workload, run, last }: RestartRef,
  freshness: Freshness,
): Promise<RolloutState | undefined> {
  const { cache, live, timing } = deps;
  const readerOf = (kind: Endpoint): Reader =>
    freshness === 'cached' || (freshness === 'confirmed' && SELDOM_CHANGED.includes(kind)) ? cache : live;
  const reader: Reader = {
    discovery: live.discovery,
    get: (kind, namespace, name) => readerOf(kind).get(kind, namespace, name),
    list: (kind, namespace, selector) => readerOf(kind).list(kind, namespace, selector),
  };
  const observed = await observe({ ...deps, reader }, workload);
  if (!observed) return undefined;
  const record = withBackup(observed.record, last);
  return rolloutState({ ...observed, record }, { now: Date.now(), timing, run });
}
