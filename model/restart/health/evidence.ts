/** Success needs evidence: a healthy pod that has read the very content in question. */
import { readsKey, type SourceId } from '../../kube/reference.js';
import { readsOfSource } from '../../policy/selection.js';
import { allReads } from '../classify.js';
import { healthOf, type RolloutState } from '../step.js';

/** With no key, whether a healthy pod reads the source at all. */
export function hasRunOn(state: RolloutState, source: SourceId, key?: string): boolean {
  return [...state.available].some((pod) => healthOf(state, pod).hasRead(source, key));
}

/** Of these keys, those that one of the workloads reads, by its pods or its template, and no healthy pod has run on. */
export function unprovenKeys(consumers: readonly RolloutState[], source: SourceId, keys: Iterable<string>): string[] {
  const reads = consumers.flatMap(({ workload, live }) =>
    readsOfSource(allReads(workload, live), workload.settings.selection, source),
  );
  return [...keys].filter(
    (key) => reads.some((read) => readsKey(read, key)) && !consumers.some((state) => hasRunOn(state, source, key)),
  );
}

/** Whether these workloads together show that the source works, with these keys as they are now. */
export function isProven(consumers: readonly RolloutState[], source: SourceId, keys: Iterable<string>): boolean {
  return consumers.some((state) => hasRunOn(state, source)) && unprovenKeys(consumers, source, keys).length === 0;
}

/** Its pods were broken before this source's edit was rolled out to them, so they cannot speak against the edit. */
export function wasDownBefore({ stored: { status } }: RolloutState, source: SourceId): boolean {
  return status?.checkpoint?.wasDown === true && status.sources?.includes(source) === true;
}
