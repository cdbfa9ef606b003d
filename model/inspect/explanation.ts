import { sortedUnique } from '../collections.js';
import { nameOf } from '../kube/object.js';
import { availableAt, isReleased, type Pod } from '../kube/pod.js';
import { splitSource, WATCH_FLAGS, type Read } from '../kube/reference.js';
import { readsOfSource } from '../policy/selection.js';
import { allReads, followedSources } from '../restart/classify.js';
import { readingOf, whyProtected, whySkipped, type ObservedSource } from '../restart/observation.js';
import { decide } from '../restart/decide.js';
import { works } from '../restart/health/pod-health.js';
import { isOpen } from '../restart/record/record.js';
import { healthOf, type RolloutState } from '../restart/step.js';
import { phaseOf, type Phase, type State } from '../status/status.js';
import { enumerate } from '../text.js';
import { revisionOfPod } from '../versions/versions.js';
import { whyReloaded } from '../workload/following.js';
import { isUnrecorded, lacksHistory, whyNotBegun, whyUnwatched } from './backlog.js';
import { warningsFor } from './warnings.js';

/** Why a workload is, or is not, being restarted. */
export interface Explanation extends State {
  workload: string;
  namespace: string;
  phase: Phase;
  /** No `keys` means all of them. */
  reads: { source: string; keys?: string[]; changed: string[]; note?: string }[];
  pods: {
    name: string;
    state: 'stale' | 'current' | 'spared' | 'unknown';
    available: boolean;
    /** By source, the revision whose snapshot it reads. */
    revisions?: Record<string, number>;
    note?: string;
  }[];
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
    reads: state.sources.map((observed) => {
      const own = readsOfSource(reads, workload.settings.selection, observed.id);
      return {
        source: observed.id,
        keys: own.every(({ keys }) => keys) ? sortedUnique(own.flatMap(({ keys }) => keys ?? [])) : undefined,
        changed: causes.find(({ history }) => history.source === observed.id)?.keys ?? [],
        note: whyLeftAlone(state, observed, own) ?? remark(observed),
      };
    }),
    pods: live.map((pod) => ({
      name: pod.name,
      state: stale.includes(pod) ? 'stale' : skipped.has(pod) ? 'spared' : doubtful.length > 0 ? 'unknown' : 'current',
      available: works(healthOf(state, pod)) && availableAt(pod, workload.minReady) <= state.now,
      revisions: revisionsOf(state, pod),
      note: skipped.get(pod) ?? whyProtected(state, pod) ?? remarkOnPod(state, pod),
    })),
    warnings: [
      ...doubtful.flatMap((source) => whyUnwatched(source) ?? []),
      ...warningsFor(state),
      ...workload.settings.selection.mistakes,
    ],
  };
}

function remarkOnPod(state: RolloutState, pod: Pod): string | undefined {
  if (isReleased(pod)) return 'kept beside an extra pod';
  const exposed = followedSources(state).filter(
    ({ id, history }) =>
      history?.versions?.isOn && !pod.snapshots?.has(id) && pod.reads.some(({ source }) => source === id),
  );
  return exposed.length > 0 ? `reads ${enumerate(exposed.map(({ id }) => id))} itself, and no snapshot` : undefined;
}

function revisionsOf({ standard }: RolloutState, pod: Pod): Record<string, number> | undefined {
  const revisions = standard.histories.flatMap((history) => {
    const revision = revisionOfPod(history, pod);
    return revision === undefined ? [] : [[history.source, revision] as const];
  });
  return revisions.length > 0 ? Object.fromEntries(revisions) : undefined;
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

function whyLeftAlone(state: RolloutState, source: ObservedSource, reads: Read[]): string | undefined {
  const excuses = reads.map((read) => whyReloaded(readingOf(state, source), read));
  const excuse = excuses.find(Boolean);
  const reloaded = excuse && excuses.includes(undefined) ? `apart from its other uses, ${excuse}` : excuse;
  return [whySkipped(state, source), reloaded].filter(Boolean).join('; ') || undefined;
}

function remark(observed: ObservedSource): string | undefined {
  const { id, source, history, watched, unwatched } = observed;
  const flag = WATCH_FLAGS[splitSource(id).kind];
  const lapse = unwatched === 'no longer' ? unwatched : 'not';
  if (!history) return flag && !watched ? `${lapse} watched: the worker needs ${flag}` : 'no worker has recorded it';
  if (isUnrecorded(observed)) return 'no worker has recorded its latest write';
  const { withdrawal } = history.versions ?? {};
  if (withdrawal) return `holds revision ${withdrawal.revision}, which is withdrawn`;
  return source ? undefined : 'does not exist';
}
