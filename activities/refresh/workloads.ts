import type { Reader } from '../../kube/api.js';
import { observe } from '../../kube/restart/observation.js';
import { blankRecord } from '../../model/restart/record/record.js';
import { rolloutState } from '../../model/restart/state.js';
import type { RolloutState } from '../../model/restart/step.js';
import type { WorkloadRef } from '../../model/workload/workload.js';
import type { RefreshDependencies } from './dependencies.js';

/** A workload as the rules of a restart see it, but with no config and no rollout of its own: only its pods count. */
export async function readWorkloadState(
  { cache, systemNamespace, timing }: RefreshDependencies,
  reader: Reader,
  ref: WorkloadRef,
  size?: number,
): Promise<RolloutState | undefined> {
  const observed = await observe({ reader, cache, systemNamespace, sources: {} }, ref);
  if (!observed) return undefined;
  const workload = { ...observed.workload, desired: observed.workload.desired ?? size };
  return rolloutState(
    { ...observed, workload, record: blankRecord(workload, workload.uid) },
    { now: Date.now(), timing },
  );
}
