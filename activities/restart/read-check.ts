import { retryConflicts } from '../../kube/api.js';
import type { Check } from '../../model/checks/check.js';
import { fillQuery, variablesIn } from '../../model/checks/query.js';
import { describeTally, readingOf, withReading, type Baseline, type Reading } from '../../model/checks/readings.js';
import { SECOND } from '../../model/duration.js';
import { upSince, type Pod } from '../../model/kube/pod.js';
import { isServing } from '../../model/restart/classify.js';
import { recordWithReading } from '../../model/restart/health/readings.js';
import type { RolloutState } from '../../model/restart/step.js';
import { whyOutOfScope } from './check-scope.js';
import type { Dependencies } from './dependencies.js';
import type { RestartPlan } from './plan.js';
import { queryPrometheus } from './prometheus.js';
import { readRollout, type RestartRef } from './read.js';
import { updateStatus } from './update-status.js';

/** Asks Prometheus, and counts the reading on the record. */
export async function readCheck(deps: Dependencies, ref: RestartRef, id: string): Promise<RestartPlan> {
  const state = await readRollout(deps, ref, 'live');
  const { check, tally } = state?.analysis.open.find((one) => one.check.id === id) ?? {};
  if (!state?.analysis.newPods.length || !check) return {};

  const { newPods } = state.analysis;
  // Kubernetes rounds its times down.
  const age = Date.now() - Math.max(...newPods.map(upSince)) - SECOND;
  const reading = await takeReading(deps, state, check, { pods: newPods, age });
  if (reading.outcome === 'outside') reading.baseline = await readBaseline(deps, state, check);
  await retryConflicts(async () => {
    const latest = await readRollout(deps, ref, 'live');
    const after = latest?.revision === state.revision && recordWithReading(latest, id, reading);
    if (after) await updateStatus(deps, latest.stored, after);
  });
  return { reading: `Check ${describeTally(check, withReading(check, tally, reading))}` };
}

/** A query that tells pods apart is asked of the old ones, while there are any. Otherwise it is asked of the past. */
async function readBaseline(deps: Dependencies, state: RolloutState, check: Check): Promise<Baseline> {
  const { stale, analysis, checkpoint } = state;
  const oldPods = variablesIn(check.query).includes('pods') ? stale.filter((pod) => isServing(state, pod)) : [];
  const disruptedAt = Math.min(checkpoint.batch?.at ?? Infinity, ...analysis.newPods.map(({ createdAt }) => createdAt));
  const { outcome, text } =
    oldPods.length > 0
      ? await takeReading(deps, state, check, { pods: oldPods })
      : await takeReading(deps, state, check, { pods: analysis.newPods, time: disruptedAt });
  return { of: oldPods.length > 0 ? 'oldPods' : 'before', outcome, text };
}

export async function takeReading(
  { flags }: Dependencies,
  state: RolloutState,
  check: Check,
  { pods, age, time }: { pods: Pod[]; age?: number; time?: number },
): Promise<Reading> {
  const { namespace, name: workload } = state.workload;
  const query = fillQuery(check.query, { namespace, workload, pods: pods.map(({ name }) => name), age });
  const isOfPolicy = state.policy.checks.some(({ id }) => id === check.id);
  const problem = isOfPolicy ? undefined : whyOutOfScope(flags, query, namespace);
  return readingOf(check, problem ? { problem } : await queryPrometheus(flags, query, time), Date.now());
}
