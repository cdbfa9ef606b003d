import { setTimeout as sleep } from 'node:timers/promises';
import { retryConflicts } from '../../kube/api.js';
import { ignore } from '../../kube/errors.js';
import { RECORDS } from '../../kube/resources.js';
import { readPolicy } from '../../kube/restart/observation.js';
import { setMinReady } from '../../kube/restart/workload-writes.js';
import { SECOND } from '../../model/duration.js';
import { nameOf } from '../../model/kube/object.js';
import { decide } from '../../model/restart/decide.js';
import { ABOUT_TO_BEGIN } from '../../model/restart/gates/turns.js';
import { nextReading } from '../../model/restart/health/readings.js';
import { isOpen, queuedAtOf, recordName, type RestartRecord } from '../../model/restart/record/record.js';
import { rolloutState } from '../../model/restart/state.js';
import { disrupts, type NextStep, type RolloutState } from '../../model/restart/step.js';
import { minReadyFor } from '../../model/restart/strategies/min-ready.js';
import { podsToPutBack } from '../../model/restart/strategies/put-back.js';
import { titleOfStep } from '../../model/restart/timeline.js';
import { afterStep } from '../../model/restart/wait.js';
import { isWorrying, phaseOf } from '../../model/status/status.js';
import { formatTime } from '../../model/text.js';
import type { Dependencies } from './dependencies.js';
import { blockedAfterOf, nameOfDueBatch, planAfter, type RestartPlan } from './plan.js';
import { readRollout, type RestartRef } from './read.js';
import { updateStatus } from './update-status.js';

/** How long the leader has to give a place that is free, before the rollout says that it is queued. */
const ADMISSION = SECOND;
const LOOK_EVERY = 20;

/**
 * Decides the next step, and disrupts nothing. A wait or an ending goes on the record here, and a batch when it is
 * taken. `hasWritten` says that the workflow has just changed something that the cache may not show yet.
 */
export async function planRestart(deps: Dependencies, ref: RestartRef, hasWritten: boolean): Promise<RestartPlan> {
  const cached = hasWritten ? undefined : await planFromCache(deps, ref).catch(ignore(409));
  if (cached) return cached;
  return retryConflicts(async () => {
    const state = await readRollout(deps, ref, 'live');
    return state ? (await recordStep(deps, state, decide(state))).plan : closeRecord(deps, ref);
  });
}

/** The cache is believed when it has news: writing that over the record it showed proves that it was not behind. */
async function planFromCache(deps: Dependencies, ref: RestartRef): Promise<RestartPlan | undefined> {
  let state = await readRollout(deps, ref, 'cached');
  if (!state) return undefined;
  let step = decide(state);
  if (needsProof(state, step)) {
    state = await readRollout(deps, ref, 'confirmed');
    if (!state) return undefined;
    step = decide(state);
  }
  const { plan, isNews } = await recordStep(deps, state, step);
  return isNews ? plan : undefined;
}

/** No ending, no alarm and no write to a workload rests on the cache alone. */
function needsProof(state: RolloutState, step: NextStep): boolean {
  const isAlarm = isWorrying(phaseOf(step.reason)) && step.reason !== state.stored.status?.reason;
  return step.action.do === 'finish' || isAlarm || (!disrupts(step.action) && minReadyFor(state, step) !== undefined);
}

async function recordStep(
  deps: Dependencies,
  state: RolloutState,
  step: NextStep,
): Promise<{ plan: RestartPlan; isNews: boolean }> {
  if (podsToPutBack(state).length > 0) return { plan: { isSurgeOver: true }, isNews: true };
  if (disrupts(step.action))
    return { plan: { batch: { name: nameOfDueBatch(state), title: titleOfStep(state, step) } }, isNews: true };
  const change = minReadyFor(state, step);
  if (change) await setMinReady(deps.api, state.workload, change);
  if (step.action.do === 'queue' && queuedAtOf(state.stored) === undefined && hasRoom(deps, state)) {
    const later = await askForPlace(deps, state, step);
    return recordStep(deps, later, decide(later));
  }

  const after = afterStep(state, step);
  const record = await updateStatus(deps, state.stored, after.record);
  const { check, at = Infinity } = nextReading(state, step) ?? {};
  const due = check && at <= state.now && { check: { id: check.id, title: `Read the check ${check.name}` } };
  return { plan: { ...planAfter(state, step, record, after.wait), ...due }, isNews: record !== state.stored };
}

/** Whether the cap leaves a place for it, after those that hold one or have asked before it. */
function hasRoom({ cache }: Dependencies, { policy, stored, now }: RolloutState): boolean {
  const isAhead = (other: RestartRecord): boolean =>
    other.admitted || (queuedAtOf(other) ?? Infinity) < (queuedAtOf(stored) ?? now);
  return cache.of(RECORDS).list().filter(isAhead).length < policy.maxConcurrent;
}

/** A free place comes within moments, so the step waits for it and spares the history a round. */
async function askForPlace(deps: Dependencies, state: RolloutState, step: NextStep): Promise<RolloutState> {
  const arriving = step.reason === 'Queued' ? ABOUT_TO_BEGIN : {};
  const asked = await updateStatus(deps, state.stored, afterStep(state, { ...step, ...arriving, about: [] }).record);
  const admitted = (): RestartRecord | undefined => {
    const record = deps.cache.of(RECORDS).get(asked.namespace, asked.name);
    return record?.admitted && record.status?.updatedAt === asked.status?.updatedAt ? record : undefined;
  };
  const deadline = Date.now() + ADMISSION;
  while (!admitted() && Date.now() < deadline && hasRoom(deps, { ...state, stored: asked })) await sleep(LOOK_EVERY);
  return rolloutState({ ...state, record: admitted() ?? asked }, { ...state, now: Date.now() });
}

/** A record can outlive its workload, as when that is deleted with `--cascade=orphan`. */
async function closeRecord(deps: Dependencies, { workload }: RestartRef): Promise<RestartPlan> {
  const ending = { reason: 'WorkloadDeleted', message: `${nameOf(workload)} no longer exists.` } as const;
  const record = await deps.live.get(RECORDS, workload.namespace, recordName(workload));
  if (record?.status && isOpen(record)) {
    const now = Date.now();
    const times = { since: formatTime(now), until: undefined, updatedAt: now };
    const status = { ...record.status, ...ending, ...times, phase: phaseOf(ending.reason) };
    const closed = { ...record, active: false, admitted: false, paused: false, status };
    await updateStatus(deps, record, closed).catch(ignore(403, 404));
  }
  const policy = await readPolicy({ ...deps, reader: deps.cache });
  return {
    isDone: true,
    status: ending,
    blockedAfter: blockedAfterOf(policy, workload.namespace),
  };
}
