/** When the checks of a rollout are read, and whether they have passed. */
import type { Check } from '../../checks/check.js';
import { hasFailed, isSatisfied, withReading, type Reading } from '../../checks/readings.js';
import { SECOND } from '../../duration.js';
import { upSince } from '../../kube/pod.js';
import { canaryFor } from '../../policy/canary.js';
import { canaryStatusOf, isCanary } from '../../source/trial.js';
import { changedSources, unreplacedPods } from '../classify.js';
import { isSkipped } from '../gates/skips.js';
import type { RestartRecord } from '../record/record.js';
import type { NextStep, RolloutState } from '../step.js';
import type { Measurement } from './analysis.js';
import { isSettled } from './replacements.js';
import { trustedAt } from './soak.js';

export function failedCheck({ analysis }: RolloutState): Measurement | undefined {
  return analysis.open.find(({ check, tally }) => hasFailed(check, tally));
}

/** Why the failed check may say nothing about the change. */
export function doubtOfCheck(state: RolloutState): string | undefined {
  const { of, outcome, text = 'it was not read' } = failedCheck(state)?.tally?.baseline ?? {};
  if (outcome === 'within') return undefined;
  if (outcome !== 'outside') return `there is no telling whether it passes without the change (${text})`;
  return of === 'oldPods' ? `the old pods read ${text} too` : `it read ${text} before the rollout too`;
}

/** Whether there are checks that have not passed. The new pods must have served their time under them. */
export function awaitsChecks(state: RolloutState): boolean {
  const { open, newPods } = state.analysis;
  if (open.length === 0) return false;
  const end = servedAt(state);
  if (newPods.length === 0 || state.now < end || !isSettled(state)) return true;
  // Readings from before a pause or an outage say nothing of the time since.
  return !open.every(({ check, tally }) => tally && isSatisfied(check, tally) && tally.last.at + check.interval >= end);
}

/** When the new pods will have served their `min-ready`, and a canary its soak. */
export function servedAt(state: RolloutState): number {
  const { analysis, workload } = state;
  const soak = soakOf(state);
  const ends = analysis.newPods.map((pod) =>
    Math.max(trustedAt(state, state.soak, pod), soak > 0 ? upSince(pod) + workload.minReady + soak : 0),
  );
  return Math.max(0, ...ends);
}

/** How long this workload must soak as a canary, if it is one. */
export function soakOf(state: RolloutState): number {
  if (isSkipped(state, 'canary')) return 0;
  const soaks = changedSources(state).map(({ id, history }) => {
    const { canary } = history ? canaryStatusOf(history) : {};
    const { enabled, soak } = canaryFor(state, id);
    return enabled && canary && isCanary(canary, state.workload) ? soak : 0;
  });
  return Math.max(0, ...soaks);
}

/** The first reading of a batch comes one interval after its first pod began to serve. */
function dueAt(state: RolloutState, { check, tally, readAt = 0 }: Measurement): number {
  const { newPods } = state.analysis;
  if (newPods.length === 0) return Infinity;
  if (tally) return tally.last.at + check.interval;
  const unread = newPods.map(upSince).filter((time) => time + SECOND > readAt);
  return (unread.length === 0 && isSettled(state) ? readAt : Math.min(...unread)) + check.interval;
}

/** The check that is to be read next while the rollout takes this step, and when. */
export function nextReading(state: RolloutState, { reason }: NextStep): { check: Check; at: number } | undefined {
  if (!['Checking', 'CheckInconclusive', 'AwaitingReplacements', 'Baking'].includes(reason)) return undefined;
  const readings = state.analysis.open.map((one) => ({ check: one.check, at: dueAt(state, one) }));
  return readings.toSorted((a, b) => a.at - b.at)[0];
}

/** The record with this reading counted, if one was due. So a step that runs again after a crash counts none twice. */
export function recordWithReading(state: RolloutState, id: string, reading: Reading): RestartRecord | undefined {
  const { stored, revision, analysis } = state;
  const { status } = stored;
  const due = analysis.open.find(({ check }) => check.id === id);
  if (status?.checkpoint?.revision !== revision || !due || reading.at < dueAt(state, due)) return undefined;
  const others = analysis.open.flatMap((one) => (one === due ? [] : (one.tally ?? [])));
  const checks = { passed: false, tallies: [...others, withReading(due.check, due.tally, reading)] };
  return { ...stored, status: { ...status, checkpoint: { ...status.checkpoint, checks } } };
}

/** What the record keeps of this. */
export function analysisAfter(state: RolloutState): Pick<RolloutState['checkpoint'], 'checks' | 'failedPods'> {
  const { record, revision, analysis } = state;
  const { checkpoint } = record.status ?? {};
  const tallies = analysis.open.flatMap(({ tally }) => tally ?? []);
  const kept = checkpoint?.revision === revision ? checkpoint.checks : undefined;
  return {
    checks: tallies.length > 0 ? { passed: !awaitsChecks(state), left: unreplacedPods(state).length, tallies } : kept,
    failedPods: analysis.failedPods.length > 0 ? analysis.failedPods.map(({ uid }) => uid).sort() : undefined,
  };
}
