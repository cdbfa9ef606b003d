/** How the consumers of a source were before a change, and whether they have run it well. */
import { staleKeys, type History } from '../config/history.js';
import { MINUTE } from '../duration.js';
import { nameOf } from '../kube/object.js';
import type { Pod } from '../kube/pod.js';
import { isServing, whySkipped, type Classification } from '../restart/classify.js';
import { hasCrashed } from '../restart/probation.js';
import { isOpen } from '../restart/record.js';
import { isDown, type RolloutState } from '../restart/step.js';
import { currentOf, type RevisionLog } from './revisions.js';

/** The kubelet renews mounted files every 60 to 90 seconds. */
const RELOAD = 2 * MINUTE;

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
    const isSick = (pod: Pod): boolean => !isServing(state, pod) || (hasCrashed(state, pod) && isDown(state, pod));
    const pods = state.live.filter((pod) => pod.createdAt <= editedAt && isSick(pod)).map(({ uid }) => uid);
    return pods.length > 0 ? [{ workload, pods }] : [];
  });
}

/** How many of the workload's pods were down before the change. One that has come up since was only starting. */
export function sickBefore(log: RevisionLog, state: RolloutState): number {
  const up = new Set([...state.available].map(({ uid }) => uid));
  const { pods = [] } = log.downBefore.find(({ workload }) => workload === nameOf(state.workload)) ?? {};
  return pods.filter((uid) => !up.has(uid)).length;
}

/** Whether all the consumers have run the current revision healthily. One that had no healthy pod before has no say. */
export function hasRunWell(history: History, log: RevisionLog, consumers: readonly RolloutState[]): boolean {
  const isBeyondHelp = (state: RolloutState): boolean =>
    state.available.size === 0 && sickBefore(log, state) >= Math.max(1, state.live.length);
  const judges = consumers.filter((state) => !isBeyondHelp(state));
  return judges.length > 0 && judges.every((state) => runsWell(history, log, state));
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
  if (live.some(reloads) && now < currentOf(log).at + RELOAD) return false;
  // A rollout that has just seen its pods healthy is believed, so that the next edit finds the verdict in.
  const isProven = record.status?.reason === 'Restarted' && record.status.revision === revision;
  const down = live.filter((pod) => (isProven ? !isServing(state, pod) : isDown(state, pod)));
  return (isProven && !live.some(reloads)) || down.length <= sickBefore(log, state);
}
