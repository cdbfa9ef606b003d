import type { History } from '../../model/config/history.js';
import type { WorkloadRef } from '../../model/kube/workload.js';
import { workloadOf } from '../../model/restart/record.js';
import { rolloutState } from '../../model/restart/state.js';
import type { RolloutState } from '../../model/restart/step.js';
import { failureOf, isFailure, type Failure } from '../../model/rollback/blame.js';
import type { Reader } from '../api.js';
import { RECORDS } from '../resources.js';
import type { ClusterContext } from '../restart/context.js';
import { readSnapshot } from '../restart/snapshot.js';
import { mapInTurns } from '../turns.js';
import { archiveOf } from './archive.js';

/** Those of these workloads that still exist. `history` stands in for the reader's version of it. */
export async function readStates(
  context: ClusterContext,
  reader: Reader,
  refs: WorkloadRef[],
  history?: History,
): Promise<RolloutState[]> {
  const snapshots = await mapInTurns(refs, (ref) => readSnapshot({ ...context, reader }, ref), 8);
  const found = snapshots.filter((snapshot) => snapshot !== undefined);
  return mapInTurns(found, (snapshot) => {
    const sources = snapshot.sources.map((one) => (one.id === history?.source ? { ...one, history } : one));
    return rolloutState({ ...snapshot, sources }, { now: Date.now(), timing: context.timing });
  });
}

/** The rollouts of a namespace whose new pods have failed. The cache says which to look at. */
export async function readFailures(context: ClusterContext, reader: Reader, namespace: string): Promise<Failure[]> {
  const halted = context.cache
    .of(RECORDS)
    .list(namespace)
    .filter(({ status }) => isFailure(status?.reason));
  const states = await readStates(context, reader, halted.map(workloadOf));
  return states.flatMap((state) => failureOf(state, archiveOf(context)) ?? []);
}
