/** Whether the config that the cluster holds is running and healthy, as told by someone who has no digest key. */
import { nameOf } from '../kube/object.js';
import { describePod, type Pod } from '../kube/pod.js';
import { splitSource, WATCH_FLAGS } from '../kube/reference.js';
import { hasPendingTemplate, type Workload } from '../kube/workload.js';
import { knownBad } from '../rollback/known-bad.js';
import type { State } from '../status/status.js';
import { count, enumerate } from '../text.js';
import { whySkipped, type Classification, type SourceSnapshot } from './classify.js';
import { unprovenPods } from './health.js';
import { keepsCrashing } from './probation.js';
import { isOpen } from './record.js';
import type { RolloutState } from './step.js';
import { needsRollout } from './waking.js';

export interface Verdict {
  outcome: 'current' | 'pending' | 'failed';
  message: string;
  /** The workload does not follow the source. */
  skipped?: boolean;
}

/** A history that 0.1.0 wrote names no version, and a SecretProviderClass changes through its mounts. */
export function isUnrecorded({ source, history }: SourceSnapshot): boolean {
  if (history?.sourceVersion === undefined || history.mounts || source === 'unreadable') return false;
  return history.sourceVersion !== (source?.resourceVersion ?? '');
}

export function whyUnrecorded(source: SourceSnapshot): State | undefined {
  if (!isUnrecorded(source)) return undefined;
  return {
    reason: 'Recording',
    message: `Waiting for a worker to record the latest write to ${source.id}. If that lasts, none is running.`,
  };
}

/** A source has a history from the moment that a pod reads it, if it is known to be watched. */
export function lacksHistory({ live }: Classification, { id, source, history, watched }: SourceSnapshot): boolean {
  const isRead = live.some(({ reads }) => reads.some((read) => read.source === id));
  return watched === true && source !== undefined && !history && isRead;
}

function describeUnknown({ id }: SourceSnapshot): string {
  return `No worker has recorded ${id}. If that lasts, no worker is running, or the source has a NotRecorded event that says why.`;
}

export function whyUnwatched({ id, unwatched }: SourceSnapshot): string | undefined {
  const flag = WATCH_FLAGS[splitSource(id).kind] ?? '';
  return (
    unwatched &&
    `${id} is ${unwatched === 'never' ? 'not' : 'no longer'} watched, so its edits restart nothing. The worker needs ${flag}.`
  );
}

/** The sources whose edits can restart a pod of this workload. */
export function followedSources(state: Classification): SourceSnapshot[] {
  const isExcluded = state.live.length > 0 && state.stale.length + state.upToDate.length === 0;
  return isExcluded ? [] : state.sources.filter((source) => !whySkipped(state, source));
}

/** The record tells of an earlier rollout, or of none, and there is a newer edit. */
export function whyNotBegun(state: RolloutState): State | undefined {
  if (isOpen(state.stored)) return undefined;
  const followed = followedSources(state);
  const unknown = followed.find((source) => lacksHistory(state, source));
  if (unknown) return { reason: 'Recording', message: describeUnknown(unknown) };
  const unrecorded = followed.map(whyUnrecorded).find(Boolean);
  if (unrecorded || state.stale.length === 0 || !needsRollout(state)) return unrecorded;
  const message = 'A rollout is due and has not begun. If that lasts, no worker is running, or it runs with --dry-run.';
  return { reason: 'Starting', message };
}

/** Of one workload, for the source that is waited for or else for all that it follows. */
export function judgeWorkload(state: RolloutState, awaited?: string): Verdict {
  const followed = followedSources(state).filter(({ id, unwatched }) =>
    awaited ? id === awaited : unwatched !== 'never',
  );
  if (awaited && followed.length === 0)
    return { outcome: 'current', message: `It does not follow ${awaited}.`, skipped: true };
  // A source has a history only while some pod reads it.
  if (state.workload.desired === 0 && state.live.length === 0)
    return { outcome: 'current', message: 'It has no pods.' };
  return (
    followed.map(judgeSource).find(Boolean) ??
    judgeRollout(state, awaited) ??
    judgeTemplate(state, followed) ??
    judgePods(state)
  );
}

/** A paused or OnDelete workload can be pointed at a source, and go on running without it. */
function judgeTemplate({ workload, live }: RolloutState, followed: SourceSnapshot[]): Verdict | undefined {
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

function updatesItself({ updates, paused }: Workload): boolean {
  return updates !== 'OnDelete' && !paused;
}

function judgeSource(snapshot: SourceSnapshot): Verdict | undefined {
  const { id, source, history } = snapshot;
  const unwatched = whyUnwatched(snapshot);
  if (unwatched) return { outcome: 'failed', message: unwatched };
  if (source === 'unreadable')
    return { outcome: 'failed', message: `You may not read ${id}, so there is no telling whether it has changed.` };
  if (source && history?.sourceVersion === undefined && !history?.mounts)
    return { outcome: 'pending', message: describeUnknown(snapshot) };
  const unrecorded = whyUnrecorded(snapshot);
  return unrecorded && { outcome: 'pending', message: unrecorded.message };
}

function judgeRollout(state: RolloutState, awaited: string | undefined): Verdict | undefined {
  const { stored, record, revision, stale, causes } = state;
  const { status } = stored;
  const message = status ? `${status.phase} (${status.reason}). ${status.message}` : '';
  // Unlike the other holds, this one says that the content has failed.
  const bad = knownBad(state);
  if (bad) return { outcome: 'failed', message: `Held (KnownBad). ${bad.message}` };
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
function judgePods(state: RolloutState): Verdict {
  const { workload, live, available, stored, checkpoint } = state;
  const down = downPods(state);
  const crashing = down.filter((pod) => keepsCrashing(state, pod));
  if (crashing.length > 0)
    return { outcome: 'failed', message: `Pods keep crashing: ${enumerate(crashing.map(describePod))}.` };
  const uncreated = checkpoint.desired - live.length - (stored.status?.checkpoint?.shortfall ?? 0);
  const awaited = available.size > 0 ? down : live;
  if (awaited.length > 0) return { outcome: 'pending', message: `Waiting for ${enumerate(awaited.map(describePod))}.` };
  if (uncreated > 0) return { outcome: 'pending', message: `Waiting for ${count(uncreated, 'pod')} to be created.` };
  if (updatesItself(workload) && hasPendingTemplate(workload, live))
    return { outcome: 'pending', message: `${nameOf(workload)} is in a rolling update of its own.` };
  return { outcome: 'current', message: 'Its pods are current and healthy.' };
}

/** A pod for which the scheduler has found no room says nothing of the config. */
function downPods(state: RolloutState): RolloutState['live'] {
  return [...unprovenPods(state), ...state.upToDate.filter(({ node, unschedulable }) => !node && !unschedulable)];
}
