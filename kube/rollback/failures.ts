import type { SourceId } from '../../model/kube/reference.js';
import { workloadOf } from '../../model/restart/record/record.js';
import { rolloutState } from '../../model/restart/state.js';
import type { RolloutState } from '../../model/restart/step.js';
import { failureOf, isFailure, type Failure } from '../../model/rollback/blame.js';
import { mayUndoRename } from '../../model/rollback/renames.js';
import type { History } from '../../model/source/history.js';
import type { WorkloadRef } from '../../model/workload/workload.js';
import type { Reader } from '../api.js';
import { RECORDS } from '../resources.js';
import type { ClusterContext } from '../restart/context.js';
import { observe } from '../restart/observation.js';
import { mapInTurns } from '../turns.js';
import { archiveOf } from './archive.js';

/** Those of these workloads that still exist. `history` stands in for the reader's version of it. */
export async function readStates(
  context: ClusterContext,
  reader: Reader,
  refs: WorkloadRef[],
  history?: History,
): Promise<RolloutState[]> {
  const observations = await mapInTurns(refs, (ref) => observe({ ...context, reader }, ref), 8);
  const found = observations.filter((observed) => observed !== undefined);
  return mapInTurns(found, (observed) => {
    const sources = observed.sources.map((one) => (one.id === history?.source ? { ...one, history } : one));
    return rolloutState({ ...observed, sources }, { now: Date.now(), timing: context.timing });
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

/** The workloads that may have failed on this source for no other reason than that it took another's place. */
export function findRenameFailures({ cache }: ClusterContext, namespace: string, source: SourceId): WorkloadRef[] {
  return cache
    .of(RECORDS)
    .list(namespace)
    .filter((record) => mayUndoRename(record, source))
    .map(workloadOf);
}
