/**
 * A rollout's workflow sleeps. The leader decides the next step from its cache, by the workflow's own rules,
 * and wakes it when that is no longer what the record says.
 */
import { MINUTE, SECOND } from '../duration.js';
import { fingerprint } from '../fingerprint.js';
import { isOver } from '../status/status.js';
import type { Classification } from './classify.js';
import { nextReading, servedAt } from './health/readings.js';
import { trustedAt } from './health/soak.js';
import { isOpen, type RestartRecord } from './record/record.js';
import { ownRequests } from './record/requests.js';
import { recordAfter } from './record/status.js';
import { disrupts, healthTimeout, type NextStep, type RolloutState } from './step.js';
import { HANDOVER } from './strategies/denials.js';
import { isStopSpent, minReadyFor } from './strategies/min-ready.js';

/** How long the cache may take to show the effect of an action that the record tells of. */
const CACHE_LAG = 2 * SECOND;
/** While pods come up, their progress is written down no more often than this. */
const PROGRESS_INTERVAL = 15 * SECOND;
/** Kubernetes times a run to the second, so the same run can seem this much longer. */
const ROUNDING = 2 * SECOND;

/** A native update that outlived its cancelled rollout leaves a raised `minReadySeconds` to put back. */
export function needsRollout(state: Classification): boolean {
  const { stale, record, revision, workload } = state;
  if (isOpen(record) || ownRequests(record).length > 0 || isStopSpent(state)) return true;
  return stale.length > 0 ? record.cancelled !== revision : workload.raised !== undefined;
}

/** When the workflow should hear of this step: now, later, or, at Infinity, never. */
export function wakeAt(state: RolloutState, next: NextStep): number {
  const { stored, now } = state;
  const { checkpoint, updatedAt = 0 } = stored.status ?? {};
  if (!checkpoint || !isOpen(stored) || ownRequests(stored).length > 0) return now;
  if (isActing(state, next)) return (checkpoint.batch?.at ?? 0) + CACHE_LAG;
  if ((nextReading(state, next)?.at ?? Infinity) <= now) return now;

  const after = recordAfter(state, next);
  const hasRunLonger = state.soak.longestRun > (checkpoint.probation?.longestRun ?? 0) + ROUNDING;
  if (disrupts(next.action) || minReadyFor(state, next) || hasRunLonger || courseOf(after) !== courseOf(stored))
    return now;
  if (detailsOf(after) === detailsOf(stored)) return Infinity;
  return isFollowingPods(next) ? updatedAt + Math.min(PROGRESS_INTERVAL, healthTimeout(state) / 2) : now;
}

/** When time alone may change the next step. Deciding again costs the leader no request. */
export function decideAgainAt(state: RolloutState, next: NextStep): number {
  const { live, soak, checkpoint, now } = state;
  const interval =
    isFollowingPods(next) || next.reason === 'Recording' ? SECOND : checkpoint.halted ? 5 * SECOND : MINUTE;
  const deadlines = [
    next.until === undefined ? Infinity : Date.parse(next.until),
    checkpoint.refusal?.retryAt ?? Infinity,
    nextReading(state, next)?.at ?? Infinity,
    servedAt(state),
    ...(checkpoint.denied ?? []).map(({ at }) => at + HANDOVER),
    ...live.map((pod) => trustedAt(state, soak, pod)),
  ];
  return deadlines.reduce((soonest, time) => (time > now ? Math.min(soonest, time) : soonest), now + interval);
}

function isFollowingPods({ action, reason }: NextStep): boolean {
  return action.do === 'watch' || reason === 'NativeRollout';
}

/** An action is on the record before it is taken, and the cache has yet to show that it was. */
function isActing({ stored, live, now }: RolloutState, { action }: NextStep): boolean {
  const { reason, checkpoint } = stored.status ?? {};
  const batch = checkpoint?.batch;
  if (!batch || now >= batch.at + CACHE_LAG) return false;
  const taken = new Set(batch.pods);
  if (reason !== 'Replacing') return taken.size > 0;
  return action.do === 'annotate' || live.some(({ uid }) => taken.has(uid));
}

/** What the workflow must know of at once. A batch and the wait for it are one stretch of rolling. */
function courseOf({ status, admitted, paused, yolo, obeyed }: RestartRecord): string {
  const { phase = 'Pending', reason, revision, until, checkpoint } = status ?? {};
  const step = phase === 'Rolling' || isOver(phase) ? phase : reason;
  return fingerprint([step, revision, until, admitted, paused, yolo, obeyed, checkpoint?.probation?.passed]);
}

function detailsOf({ status }: RestartRecord): string {
  const { health, queuedAt } = status?.checkpoint ?? {};
  return fingerprint([status?.fingerprint, status?.progress, status?.sources, health?.best, queuedAt]);
}
