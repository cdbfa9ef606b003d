import { retryConflicts } from '../../kube/api.js';
import { ignore } from '../../kube/errors.js';
import { RECORDS } from '../../kube/resources.js';
import { readPolicy } from '../../kube/restart/observation.js';
import { nameOf } from '../../model/kube/object.js';
import { decide } from '../../model/restart/decide.js';
import { nextReading } from '../../model/restart/health/readings.js';
import { isOpen, recordName } from '../../model/restart/record/record.js';
import { recordAfter } from '../../model/restart/record/status.js';
import { disrupts, type NextStep, type RolloutState } from '../../model/restart/step.js';
import { minReadyFor } from '../../model/restart/strategies/min-ready.js';
import { titleOfStep } from '../../model/restart/timeline.js';
import { isWorrying, phaseOf } from '../../model/status/status.js';
import { formatTime } from '../../model/text.js';
import type { Dependencies } from './dependencies.js';
import { setMinReady } from './native-update.js';
import { blockedAfterOf, nameOfDueBatch, planAfter, type RestartPlan } from './plan.js';
import { readRollout, type RestartRef } from './read.js';
import { updateStatus } from './update-status.js';

/**
 * Decides the next step, and disrupts nothing. A wait or an ending goes on the record here, and a batch when it is
 * taken. `hasWritten` says that the workflow has just changed something that the cache may not show yet.
 */
export async function planRestart(deps: Dependencies, ref: RestartRef, hasWritten: boolean): Promise<RestartPlan> {
  const cached = hasWritten ? undefined : await planFromCache(deps, ref).catch(ignore(409));
  if (cached) return cached;
  return retryConflicts(async () => {
    const state = await readRollout(deps, ref, 'live');
    return state ? (await recordStep(deps, state, hasWritten)).plan : closeRecord(deps, ref);
  });
}

/** The cache is believed when it has news: writing that over the record it showed proves that it was not behind. */
async function planFromCache(deps: Dependencies, ref: RestartRef): Promise<RestartPlan | undefined> {
  const cached = await readRollout(deps, ref, 'cached');
  const state = cached && needsProof(cached) ? await readRollout(deps, ref, 'confirmed') : cached;
  const { plan, isNews } = state ? await recordStep(deps, state, false) : {};
  return isNews ? plan : undefined;
}

/** No ending, no alarm and no write to a workload rests on the cache alone. */
function needsProof(state: RolloutState): boolean {
  const step = decide(state);
  const isAlarm = isWorrying(phaseOf(step.reason)) && step.reason !== state.stored.status?.reason;
  return step.action.do === 'finish' || isAlarm || (!disrupts(step.action) && minReadyFor(state, step) !== undefined);
}

async function recordStep(
  deps: Dependencies,
  state: RolloutState,
  hasWritten: boolean,
): Promise<{ plan: RestartPlan; isNews: boolean }> {
  const decided = decide(state);
  if (disrupts(decided.action))
    return { plan: { next: 'evict', title: titleOfStep(state, decided), batch: nameOfDueBatch(state) }, isNews: true };

  // The leader has had no chance to admit it yet, so it is too early to say that there is a queue.
  const isArriving = decided.reason === 'Queued' && (hasWritten || !isOpen(state.stored));
  const step: NextStep = isArriving ? { ...decided, reason: 'Starting', message: 'About to begin.' } : decided;
  const change = minReadyFor(state, step);
  if (change) await setMinReady(deps.api, state.workload, change);
  const record = await updateStatus(deps, state.stored, recordAfter(state, step));
  const plan = planAfter(state, step, record, titleOfStep(state, step));
  const { check, at = Infinity } = nextReading(state, step) ?? {};
  const isNews = record !== state.stored;
  if (!check || at > state.now) return { plan, isNews };
  return { plan: { ...plan, next: 'check', check: check.id, title: `Read the check ${check.name}` }, isNews };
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
    next: 'finish',
    title: ending.message,
    status: ending,
    blockedAfter: blockedAfterOf(policy, workload.namespace),
  };
}
