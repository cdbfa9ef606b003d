/** How the consumers of a source were before a change, and whether they have run it well. */
import { nameOf } from '../kube/object.js';
import type { Pod } from '../kube/pod.js';
import { followedSources, isServing, type Classification } from '../restart/classify.js';
import { whySkipped } from '../restart/observation.js';
import { isProven, unprovenKeys, wasDownBefore } from '../restart/health/evidence.js';
import { works } from '../restart/health/pod-health.js';
import { TOGETHER } from '../restart/others-updates.js';
import { isOpen } from '../restart/record/record.js';
import { healthOf, isDown, type RolloutState } from '../restart/step.js';
import { staleKeys, type History } from '../source/history.js';
import { VOLUME_LAG } from '../source/rereading.js';
import { currentOf, isBad, withVerdict, type RevisionLog } from '../source/revisions.js';

export function isRollingOut({ record }: Pick<Classification, 'record'>, source: string): boolean {
  return isOpen(record) && record.status?.sources?.includes(source) === true;
}

/** For an edit made at this time. A workload that an earlier edit has disrupted is taken as it was before that one. */
export function podsDownBefore(
  { source }: History,
  log: RevisionLog,
  consumers: readonly RolloutState[],
  editedAt: number,
): RevisionLog['downBefore'] {
  return consumers.flatMap((state) => {
    const workload = nameOf(state.workload);
    if (state.record.active && isRollingOut(state, source))
      return log.downBefore.filter((one) => one.workload === workload);
    const isSick = (pod: Pod): boolean => !works(healthOf(state, pod));
    const pods = state.live.filter((pod) => !cameWithEdit(state, pod, editedAt) && isSick(pod)).map(({ uid }) => uid);
    return pods.length > 0 ? [{ workload, pods }] : [];
  });
}

/** An edit may be recorded only after the update that came with it has made its first pods. Times are whole seconds. */
function cameWithEdit({ outdated }: RolloutState, pod: Pod, editedAt: number): boolean {
  const isOfUpdate = outdated.length > 0 && !outdated.includes(pod);
  return pod.createdAt >= editedAt - (isOfUpdate ? TOGETHER : 0);
}

/** How many of the workload's pods were down before the change. One that has come up since was only starting. */
export function sickBefore(log: RevisionLog, state: RolloutState): number {
  const up = new Set([...state.available].map(({ uid }) => uid));
  const { pods = [] } = log.downBefore.find(({ workload }) => workload === nameOf(state.workload)) ?? {};
  return pods.filter((uid) => !up.has(uid)).length;
}

/**
 * Whether a healthy pod has read each key in question, and no consumer has come to harm. One that had no healthy pod
 * before has no say.
 */
export function hasRunWell(history: History, log: RevisionLog, consumers: readonly RolloutState[]): boolean {
  const { source } = history;
  const isBeyondHelp = (state: RolloutState): boolean =>
    state.available.size === 0 &&
    sickBefore(log, state) >= Math.max(1, state.live.length) &&
    // Its pods may only have been starting.
    (wasDownBefore(state, source) || !isRollingOut(state, source));
  const running = consumers.filter(
    (state) => state.live.length > 0 && followedSources(state).some(({ id }) => id === source),
  );
  const { own, inherited } = keysInQuestion(history, log);
  return (
    isProven(consumers, source, own) &&
    // A workload that is scaled to 0 or has opted out may never run them, and must not hold up every later revision.
    unprovenKeys(running, source, inherited).length === 0 &&
    consumers.every((state) => isBeyondHelp(state) || runsWell(history, log, state))
  );
}

/** The keys edited since the last good revision: by this one or one that failed, and by any other. */
function keysInQuestion({ edits }: History, log: RevisionLog): { own: string[]; inherited: string[] } {
  const { revisions, unprovenSince = 0 } = log;
  const good = revisions.findLastIndex(({ verdict }) => verdict === 'Good');
  const since = revisions.slice(good + 1);
  const editedSince = (time: number): string[] => [...edits].filter(([, { at }]) => at >= time).map(([key]) => key);
  const suspects = since.filter((one) => isBad(one) || one === currentOf(log));
  return {
    own: [...editedSince(currentOf(log).at), ...suspects.flatMap(({ keys }) => keys)],
    inherited: [...editedSince(good < 0 ? 0 : unprovenSince), ...since.flatMap(({ keys }) => keys)],
  };
}

/** A first revision that was edited before its pods had stayed up, and that those pods can still prove. */
export function unprovenBaseline({
  revisions: [first, second],
}: RevisionLog): { from: number; until: number } | undefined {
  return second && first.number === 1 && first.verdict === 'Pending' ? { from: first.at, until: second.at } : undefined;
}

export function withProvenBaseline(
  { source }: History,
  log: RevisionLog,
  consumers: readonly RolloutState[],
): RevisionLog {
  const { from = Infinity, until = 0 } = unprovenBaseline(log) ?? {};
  const startedOnIt = ({ createdAt, containers }: Pod): boolean =>
    createdAt >= from && containers.every(({ startedAt = Infinity }) => startedAt < until);
  const isGood = consumers.some((state) =>
    [...state.available].some((pod) => startedOnIt(pod) && healthOf(state, pod).hasRead(source)),
  );
  return isGood ? withVerdict(log, 1, 'Good') : log;
}

function runsWell(history: History, log: RevisionLog, state: RolloutState): boolean {
  const { record, revision, causes, live, now } = state;
  const isBehind = causes.some((cause) => cause.history.source === history.source);
  if (isBehind || isRollingOut(state, history.source) || record.cancelled === revision) return false;

  const reloads = (pod: Pod): boolean =>
    staleKeys(
      history,
      pod.uid,
      pod.reads.filter(({ inPlace }) => inPlace),
    ).length > 0;
  const source = state.sources.find(({ id }) => id === history.source);
  if (source && whySkipped(state, source)) return true;
  if (live.some(reloads) && now < currentOf(log).at + VOLUME_LAG) return false;
  // Pods that are down say nothing against content that was there first.
  if (log.revisions.length === 1) return true;
  // A rollout that has just seen its pods healthy is believed, so that the next edit finds the verdict in.
  const hasPassed = record.status?.reason === 'Restarted' && record.status.revision === revision;
  const down = live.filter((pod) => (hasPassed ? !isServing(state, pod) : isDown(state, pod)));
  return (hasPassed && !live.some(reloads)) || down.length <= sickBefore(log, state);
}
