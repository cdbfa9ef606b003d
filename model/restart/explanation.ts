import { sortedUnique } from '../collections.js';
import { nameOf } from '../kube/object.js';
import { availableAt } from '../kube/pod.js';
import { splitSource, WATCH_FLAGS, type Read } from '../kube/reference.js';
import { whyReloaded } from '../policy/following.js';
import { isOpen } from './record.js';
import { readsOfSource } from '../policy/selection.js';
import { phaseOf, type Phase, type State } from '../status/status.js';
import { followedSources, isUnrecorded, lacksHistory, whyNotBegun, whyUnwatched } from './backlog.js';
import { decide } from './decide.js';
import { allReads, readingOf, whyProtected, whySkipped, type SourceSnapshot } from './classify.js';
import { works } from './pod-health.js';
import { healthOf, type RolloutState } from './step.js';
import { warningsFor } from './warnings.js';

/** Why a workload is, or is not, being restarted. */
export interface Explanation extends State {
  workload: string;
  namespace: string;
  phase: Phase;
  /** No `keys` means all of them. */
  reads: { source: string; keys?: string[]; changed: string[]; note?: string }[];
  pods: { name: string; state: 'stale' | 'current' | 'spared' | 'unknown'; available: boolean; note?: string }[];
  warnings: string[];
}

export function explain(state: RolloutState): Explanation {
  const { workload, live, causes, skipped, stale } = state;
  const status = stateOf(state);
  const reads = allReads(workload, live);
  const doubtful = followedSources(state).filter(
    (source) => isUnrecorded(source) || lacksHistory(state, source) || source.unwatched === 'no longer',
  );
  return {
    workload: nameOf(workload),
    namespace: workload.namespace,
    phase: phaseOf(status.reason),
    ...status,
    reads: state.sources.map((snapshot) => {
      const own = readsOfSource(reads, workload.settings.selection, snapshot.id);
      return {
        source: snapshot.id,
        keys: own.every(({ keys }) => keys) ? sortedUnique(own.flatMap(({ keys }) => keys ?? [])) : undefined,
        changed: causes.find(({ history }) => history.source === snapshot.id)?.keys ?? [],
        note: whyLeftAlone(state, snapshot, own) ?? remark(snapshot),
      };
    }),
    pods: live.map((pod) => ({
      name: pod.name,
      state: stale.includes(pod) ? 'stale' : skipped.has(pod) ? 'spared' : doubtful.length > 0 ? 'unknown' : 'current',
      available: works(healthOf(state, pod)) && availableAt(pod, workload.minReady) <= state.now,
      note: skipped.get(pod) ?? whyProtected(state, pod),
    })),
    warnings: [
      ...doubtful.flatMap((source) => whyUnwatched(source) ?? []),
      ...warningsFor(state),
      ...workload.settings.selection.mistakes,
    ],
  };
}

/** A running rollout knows of timers and signals that the rules alone do not, so its own word comes first. */
function stateOf(state: RolloutState): State {
  const { record, checkpoint } = state;
  if (record.status && isOpen(record)) return { reason: record.status.reason, message: record.status.message };
  const { reason, message, action } = decide({ ...state, checkpoint: { ...checkpoint, gatheringSince: undefined } });
  if (action.do === 'wait') return { reason, message };
  const lapsed = followedSources(state).find(({ unwatched }) => unwatched === 'no longer');
  const finished: State = lapsed ? { reason: 'Excluded', message: whyUnwatched(lapsed) ?? '' } : { reason, message };
  return whyNotBegun(state) ?? finished;
}

function whyLeftAlone(state: RolloutState, source: SourceSnapshot, reads: Read[]): string | undefined {
  const excuses = reads.map((read) => whyReloaded(readingOf(state, source), read));
  const excuse = excuses.find(Boolean);
  const reloaded = excuse && excuses.includes(undefined) ? `apart from its other uses, ${excuse}` : excuse;
  return [whySkipped(state, source), reloaded].filter(Boolean).join('; ') || undefined;
}

function remark(snapshot: SourceSnapshot): string | undefined {
  const { id, source, history, watched, unwatched } = snapshot;
  const flag = WATCH_FLAGS[splitSource(id).kind];
  const lapse = unwatched === 'no longer' ? unwatched : 'not';
  if (!history) return flag && !watched ? `${lapse} watched: the worker needs ${flag}` : 'no worker has recorded it';
  if (isUnrecorded(snapshot)) return 'no worker has recorded its latest write';
  return source ? undefined : 'does not exist';
}
