/** Rollouts as a person looks over them: one row for each change, and what needs them first. */
import { sortBy, sumBy } from 'es-toolkit';
import { urgencyOf } from '../change/members.js';
import { HOUR } from '../duration.js';
import { isOver, isWorrying, type Status } from '../status/status.js';

export interface PodCount {
  ready: number;
  desired: number;
  /** How many of its workloads have no Ready pod, other than for the moment in which their only one is replaced. */
  outages: number;
}

export interface Listed extends Pick<Status, 'phase' | 'reason'> {
  id: string;
  startedAt: string;
  /** The ids of the changes that stand for it. */
  partOf?: string[];
  pods?: PodCount;
}

export function podCount(ready: number, desired: number, { phase }: Pick<Status, 'phase'>): PodCount {
  return { ready, desired, outages: Number(ready === 0 && desired > (phase === 'Rolling' ? 1 : 0)) };
}

/** Gives each change the pods of its parts. Those must come before it. */
export function withPodsSummed<T extends Listed>(rollouts: readonly T[]): T[] {
  const parts = new Map<string, PodCount[]>();
  return rollouts.map((rollout) => {
    const own = parts.get(rollout.id);
    const sum = (field: keyof PodCount): number => sumBy(own ?? [], (pods) => pods[field]);
    const pods = own ? { ready: sum('ready'), desired: sum('desired'), outages: sum('outages') } : rollout.pods;
    if (pods) for (const id of rollout.partOf ?? []) (parts.get(id) ?? parts.set(id, []).get(id))?.push(pods);
    return { ...rollout, pods };
  });
}

/** Those for which no other of these stands. */
export function withoutParts<T extends Listed>(rollouts: readonly T[]): T[] {
  const ids = new Set(rollouts.map(({ id }) => id));
  return rollouts.filter(({ partOf = [] }) => !partOf.some((id) => ids.has(id)));
}

/** A cancel mends no pod. */
function hasLeftPodsDown({ phase, pods }: Listed): boolean {
  return pods !== undefined && (pods.outages > 0 || (phase === 'Cancelled' && pods.ready < pods.desired));
}

/** Nothing tells that a failure which is over has been dealt with, so it counts for a day. */
export function needsPerson(rollout: Listed, now: number): boolean {
  const { phase, startedAt } = rollout;
  const isPast = isOver(phase) && now > Date.parse(startedAt) + 24 * HOUR;
  return hasLeftPodsDown(rollout) || (isWorrying(phase) && !isPast) || phase === 'Paused';
}

/** Pods that are down come before any phase, and a failure that is over comes after all that stands still. */
export function byNeed<T extends Listed>(rollouts: readonly T[], now: number): T[] {
  return sortBy(rollouts, [
    ({ pods }) => -(pods?.outages ?? 0),
    (rollout) => Number(!hasLeftPodsDown(rollout)),
    (rollout) => Number(!needsPerson(rollout, now)),
    ({ phase }) => Number(isOver(phase)),
    urgencyOf,
    ({ startedAt }) => -Date.parse(startedAt),
  ]);
}
