import { nameOf } from '../../model/kube/object.js';
import { classifyPods } from '../../model/restart/classify.js';
import { needsRollout } from '../../model/restart/facts.js';
import { openSources, recordName, type RestartRecord } from '../../model/restart/record/record.js';
import type { History } from '../../model/source/history.js';
import type { State } from '../../model/status/status.js';
import { mapInTurns } from '../turns.js';
import { ownersOfPinned } from './consumers.js';
import { observe } from './observation.js';
import type { Readers } from './readers.js';

export const NOT_BEGUN: State = { reason: 'Starting', message: 'Its rollout has yet to begin.' };

/** The workloads that a source has made stale, and of which none of these records says so yet. */
export async function findUnbegun(
  readers: Readers,
  history: History,
  records: readonly RestartRecord[],
): Promise<[target: string, State][]> {
  const begun = new Set(records.filter((one) => openSources(one).includes(history.source)).map(({ name }) => name));
  const owners = (await ownersOfPinned(readers.reader, history)).filter((ref) => !begun.has(recordName(ref)));
  const unbegun = await mapInTurns(owners, async (ref) => {
    const observed = await observe(readers, ref);
    const state = observed && classifyPods(observed, Date.now());
    const isDue = state?.causes.some((cause) => cause.history.source === history.source) && needsRollout(state);
    return isDue ? [nameOf(ref)] : [];
  });
  return unbegun.flat().map((target) => [target, NOT_BEGUN]);
}
