/** What `wait` makes of one workload: whether the config that the cluster holds has been seen to run in it. */
import { sortedUnique } from '../collections.js';
import { nameOf } from '../kube/object.js';
import { describePod, namesOf, type Pod } from '../kube/pod.js';
import { splitSource } from '../kube/reference.js';
import { followedSources } from '../restart/classify.js';
import { readingOf, type ObservedSource } from '../restart/observation.js';
import { knownBad } from '../restart/gates/known-bad.js';
import { isProven } from '../restart/health/evidence.js';
import { podsWith, unprovenPods } from '../restart/health/replacements.js';
import { wasLeftHalted } from '../restart/record/past-rollouts.js';
import { isOpen, type RestartRecord } from '../restart/record/record.js';
import { healthOf, type RolloutState } from '../restart/step.js';
import { staleKeys } from '../source/history.js';
import { namedKeys } from '../source/summarized.js';
import { command } from '../status/status.js';
import { count, enumerate } from '../text.js';
import { whyReloaded } from '../workload/following.js';
import { hasPendingTemplate, updatesItself, type Workload } from '../workload/workload.js';
import { describeUnknown, whyNotBegun, whyUnrecorded, whyUnwatched } from './backlog.js';

export interface Assessment {
  outcome: 'current' | 'pending' | 'failed';
  message: string;
  /** It is not waited for, and so shows nothing of the config. */
  skipped?: boolean;
  /** Its pods hold older values, and no rollout will change that. */
  behind?: boolean;
  /** It is unwell, and was so without the config that is waited for. */
  excused?: boolean;
}

/** Of one workload, for the source that is waited for or else for all that it follows. */
export function judgeWorkload(state: RolloutState, awaited?: string): Assessment {
  const followed = followedSources(state).filter(({ id }) => id === (awaited ?? id));
  if (awaited && followed.length === 0)
    return judgeLeftBehind(state, awaited) ?? judgeSpared(state, awaited) ?? passOver(`It does not follow ${awaited}.`);
  if (state.workload.desired === 0 && state.live.length === 0) return judgeIdle(state);
  const unseen =
    followed.map((source) => judgeSource(source, awaited !== undefined)).find(Boolean) ??
    judgeRollout(state, awaited) ??
    judgeTemplate(state, followed) ??
    judgePods(state) ??
    followed.map((source) => judgeUnwatched(state, source, awaited !== undefined)).find(Boolean);
  if (unseen) return unseen;
  // Where it follows something else, that much has been seen to run.
  const skipped = awaited !== undefined || followed.length === 0;
  const spared = judgeSpared(state, awaited);
  if (spared) return { ...spared, skipped };
  if (followed.length === 0 && state.sources.length > 0) return passOver('It follows none of its sources.');
  const unread = followed.map((source) => judgeEvidence(state, source)).find(Boolean);
  return unread ?? { outcome: 'current', message: 'Its pods are current and healthy.' };
}

/** Healthy pods may all be of an older template, or may have yet to be given the new files. */
function judgeEvidence(state: RolloutState, { id, history }: ObservedSource): Assessment | undefined {
  const named = namedKeys(id, [state.workload]);
  if (isProven([state], id, [...named, ...(history?.edits.keys() ?? [])])) return undefined;
  // What only pods that have gone read is of no concern.
  if (![state.workload, ...state.live].some(({ reads }) => reads.some(({ source }) => source === id))) return undefined;
  return { outcome: 'pending', message: `No healthy pod has read ${id} as it is now.` };
}

/** Its pods may have stopped reading the source, or been excluded, after a rollout of it failed. */
function judgeLeftBehind({ stored }: RolloutState, awaited: string): Assessment | undefined {
  const { status } = stored;
  if (!status?.sources?.includes(awaited)) return undefined;
  const hasFailed = status.phase === 'Halted' || (status.reason === 'Unproven' && wasLeftHalted(stored));
  return hasFailed || isOpen(stored)
    ? { outcome: hasFailed ? 'failed' : 'pending', message: describeStatus(stored) }
    : undefined;
}

function passOver(message: string): Assessment {
  return { outcome: 'current', message, skipped: true };
}

function describeStatus({ status }: RestartRecord): string {
  return status ? `${status.phase} (${status.reason}). ${status.message}` : '';
}

/** With no pod, there is nothing to wait for. But taking the pods away does not mend what they failed on. */
function judgeIdle({ workload, stored, revision }: RolloutState): Assessment {
  if (!workload.observed) return { outcome: 'pending', message: 'Its controller has yet to see it.' };
  if (isOpen(stored)) return { outcome: 'pending', message: describeStatus(stored) };
  const hasFailed = wasLeftHalted(stored) && stored.status?.revision === revision;
  return hasFailed ? { outcome: 'failed', message: describeStatus(stored) } : passOver('It has no pods.');
}

/** Pods that are left alone on purpose. The kubelet renews their mounted files, and nothing else. */
function judgeSpared(state: RolloutState, awaited: string | undefined): Assessment | undefined {
  const behind = state.sources.flatMap(({ id, history }) => {
    const isBehind = ({ uid, reads }: Pod): boolean =>
      history !== undefined &&
      staleKeys(
        history,
        uid,
        reads.filter(({ inPlace }) => !inPlace),
      ).length > 0;
    return id === (awaited ?? id) ? [...state.skipped.keys()].filter(isBehind).map((pod) => ({ id, pod })) : [];
  });
  if (behind.length === 0) return undefined;
  const pods = [...new Set(behind.map(({ pod }) => pod))];
  const sources = enumerate(sortedUnique(behind.map(({ id }) => id)));
  const why = enumerate(sortedUnique(pods.flatMap((pod) => state.skipped.get(pod) ?? [])), 3, '; ');
  return {
    ...passOver(
      `${count(pods.length, 'pod')} ${pods.length > 1 ? 'keep' : 'keeps'} older values of ${sources}: ${why}.`,
    ),
    behind: true,
  };
}

/** A paused or OnDelete workload can be pointed at a source, and go on running without it. */
function judgeTemplate({ workload, live }: RolloutState, followed: ObservedSource[]): Assessment | undefined {
  if (updatesItself(workload)) return undefined;
  const reads = (reader: Pod | Workload, id: string): boolean => reader.reads.some(({ source }) => source === id);
  const unread = followed.find(({ id }) => reads(workload, id) && !live.every((pod) => reads(pod, id)));
  const cause = workload.paused ? 'it is paused' : 'its update strategy is OnDelete';
  return (
    unread && {
      outcome: 'pending',
      message: `Its template reads ${unread.id}, but not all its pods do, since ${cause}.`,
    }
  );
}

function judgeSource(observed: ObservedSource, isAwaited: boolean): Assessment | undefined {
  const { id, source, history, unwatched } = observed;
  const isDated = source !== 'unreadable' && splitSource(id).kind === 'secret';
  if (unwatched === 'never' && (isDated || !isAwaited)) return undefined;
  if (unwatched) return { outcome: 'failed', message: whyUnwatched(observed) ?? '' };
  if (source === 'unreadable')
    return { outcome: 'failed', message: `You may not read ${id}, so there is no telling whether it has changed.` };
  if (source && history?.sourceVersion === undefined && !history?.mounts)
    return { outcome: 'pending', message: describeUnknown(observed) };
  const unrecorded = whyUnrecorded(observed);
  return unrecorded && { outcome: 'pending', message: unrecorded.message };
}

/**
 * With no history of a Secret, only a pod that started after its last write is known to have read it. Mounted files
 * are renewed, as a certificate's often are, so those count only for one who waits for that very Secret.
 */
function judgeUnwatched(state: RolloutState, observed: ObservedSource, isAwaited: boolean): Assessment | undefined {
  const older = podsOlderThanWrite(state, observed, isAwaited);
  if (older.length === 0) return undefined;
  const { workload } = state;
  const restart = command('restart', nameOf(workload), workload.namespace);
  const message = `${whyUnwatched(observed)} It was written after the start of ${namesOf(older)}. To have it read: ${restart}`;
  return { outcome: 'failed', message };
}

function podsOlderThanWrite(state: RolloutState, observed: ObservedSource, countsMounts = true): Pod[] {
  const { id, source, unwatched } = observed;
  if (!unwatched || source === 'unreadable') return [];
  const writtenAt = source?.valuesWrittenAt ?? 0;
  const reading = readingOf(state, observed);
  const isOlder = ({ reads, containers }: Pod): boolean =>
    reads.some(
      (read) =>
        read.source === id &&
        (countsMounts || !read.inPlace) &&
        !whyReloaded(reading, read) &&
        containers.some(
          ({ name, startedAt = Infinity }) => (read.containers?.includes(name) ?? true) && startedAt < writtenAt,
        ),
    );
  return state.live.filter(isOlder);
}

function judgeRollout(state: RolloutState, awaited: string | undefined): Assessment | undefined {
  const { stored, record, revision, stale, causes } = state;
  const { status } = stored;
  const message = describeStatus(stored);
  // Unlike the other holds, this one says that the content has failed.
  const bad = knownBad(state);
  if (bad) return { outcome: 'failed', message: `Held (KnownBad). ${bad}` };
  if (isOpen(stored)) {
    const hasHalted = status?.phase === 'Halted' && status.revision === revision;
    return { outcome: hasHalted ? 'failed' : 'pending', message };
  }
  const isBehind = awaited ? causes.some(({ history }) => history.source === awaited) : stale.length > 0;
  const isUnproven = status?.phase === 'Cancelled' && status.revision === revision && downPods(state).length > 0;
  if (record.cancelled === revision && (isBehind || isUnproven)) return { outcome: 'failed', message };
  const due = whyNotBegun(state);
  return due && { outcome: 'pending', message: due.message };
}

/** No rollout vouches for pods that were started by a yolo, by their own controller or by a first install. */
function judgePods(state: RolloutState): Assessment | undefined {
  const { workload, live, available, stored, checkpoint } = state;
  const crashing = podsWith(state, 'CrashLoop');
  if (crashing.length > 0)
    return { outcome: 'failed', message: `Pods keep crashing: ${enumerate(crashing.map(describePod))}.` };
  const excused = available.size > 0 ? (stored.status?.checkpoint?.shortfall ?? 0) : 0;
  const uncreated = Math.max(1, checkpoint.desired) - live.length - excused;
  const awaited = available.size > 0 ? downPods(state) : live;
  if (awaited.length > 0) return { outcome: 'pending', message: `Waiting for ${enumerate(awaited.map(describePod))}.` };
  if (uncreated > 0) return { outcome: 'pending', message: `Waiting for ${count(uncreated, 'pod')} to be created.` };
  if (workload.busy) return { outcome: 'pending', message: `${nameOf(workload)} ${workload.busy}.` };
  if (updatesItself(workload) && hasPendingTemplate(workload, live))
    return { outcome: 'pending', message: `${nameOf(workload)} is in a rolling update of its own.` };
  return undefined;
}

/** A pod for which the scheduler has found no room says nothing of the config. */
function downPods(state: RolloutState): Pod[] {
  return [...unprovenPods(state), ...state.upToDate.filter(({ node, unschedulable }) => !node && !unschedulable)];
}

/** It is neither behind this source, nor was its latest rollout one of this source that went unproven. */
export function isUntouchedBy(state: RolloutState, source: ObservedSource): boolean {
  const {
    stored: { status },
    causes,
  } = state;
  const isRolledOut = status?.sources?.includes(source.id) === true && status.reason !== 'Restarted';
  const isBehind = causes.some(({ history }) => history.source === source.id);
  return !isRolledOut && !isBehind && podsOlderThanWrite(state, source).length === 0;
}

/** Its rollout of this source has ended, and a pod that this made is still seen to start or to soak. */
export function isSettlingOn(state: RolloutState, { id }: ObservedSource): boolean {
  const { sources, updatedAt = 0 } = state.stored.status ?? {};
  const isSettling = (pod: Pod): boolean => ['Starting', 'Soaking'].includes(healthOf(state, pod).is);
  return sources?.includes(id) === true && state.live.some((pod) => pod.createdAt <= updatedAt && isSettling(pod));
}
