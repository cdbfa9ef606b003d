import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { retryConflicts, type Api } from '../../kube/api.js';
import { hasCode } from '../../kube/errors.js';
import { prerequisitesIn } from '../../kube/restart/prerequisites.js';
import { saveHistory } from '../../kube/restart/store.js';
import { annotateTemplate, setMinReady } from '../../kube/restart/workload-writes.js';
import { partition } from '../../model/collections.js';
import { isReleased, type Pod } from '../../model/kube/pod.js';
import { decide } from '../../model/restart/decide.js';
import { isOpen, type RestartRecord } from '../../model/restart/record/record.js';
import { disrupts, podsOf, wait, type Action, type NextStep, type RolloutState } from '../../model/restart/step.js';
import { ownCanaries } from '../../model/restart/strategies/canary.js';
import { budgetsInTheWay, isLikelyRefused, passesBudgets } from '../../model/restart/strategies/denials.js';
import { minReadyFor } from '../../model/restart/strategies/min-ready.js';
import { podsToPutBack } from '../../model/restart/strategies/put-back.js';
import { describeRefusal, withDenials, withRefusal, type Refusal } from '../../model/restart/strategies/refusal.js';
import { whyNoReplacement } from '../../model/restart/strategies/replacement.js';
import { withChosen } from '../../model/restart/versioned.js';
import { afterStep } from '../../model/restart/wait.js';
import { canaryStatusOf } from '../../model/source/trial.js';
import type { State } from '../../model/status/status.js';
import { adapterFor } from '../../model/workload/adapters/index.js';
import { statusOfError } from '../errors.js';
import { deletePods, evictPods } from '../eviction.js';
import type { Dependencies } from './dependencies.js';
import { planRestart } from './plan-restart.js';
import { nameOfDueBatch, planAfter, type RestartPlan } from './plan.js';
import { readRollout, type Freshness, type RestartRef } from './read.js';
import { releasePods } from './surge.js';
import { updateStatus } from './update-status.js';

/** A budget's status trails its pods by a moment. */
const BUDGET_LAG = 500;

/** Decides again from the API server's own word, and takes the planned batch if it is still due. */
export function evictBatch(deps: Dependencies, ref: RestartRef, planned: string): Promise<RestartPlan> {
  let freshness: Freshness = 'confirmed';
  const look = async (): Promise<Due | undefined> => {
    const state = await readRollout(deps, ref, freshness);
    freshness = 'live';
    const step = state && nameOfDueBatch(state) === planned && podsToPutBack(state).length === 0 && decide(state);
    return step && disrupts(step.action) ? { state, step } : undefined;
  };

  return retryConflicts(async () => {
    // The first look has its record from the cache, which may be behind the plan.
    let due = (await look()) ?? (await look());
    if (due && mayBudgetLag(due)) due = await sleep(BUDGET_LAG).then(look);
    return due ? take(deps, due) : planRestart(deps, ref, true);
  });
}

interface Due {
  state: RolloutState;
  step: NextStep;
}

/** The last batch has only just become healthy. */
function mayBudgetLag({ state, step }: Due): boolean {
  return state.record.status?.phase === 'Rolling' && budgetsInTheWay(state, podsOf(step.action)).length > 0;
}

interface Evictions {
  taken: Pod[];
  refusals: Refusal[];
}

async function take(deps: Dependencies, { state, step }: Due): Promise<RestartPlan> {
  const { action } = step;
  const rolling = afterStep(state, step).record;
  const announced = isInDoubt(state, step) ? withStatusKept(state, rolling) : rolling;
  let intent = await updateStatus(deps, state.stored, withChosen(announced, state.checkpoint.chosen));
  // Pods may have gone in spite of an error, and an operator may yet move those that its webhook denied.
  const disrupted = { ...state, record: { ...rolling, status: intent.status } };

  let outcome: Evictions;
  try {
    const stranded = await findStranded(deps, state, podsAtRisk(state, action));
    outcome = { taken: [], refusals: stranded };
    // Only an eviction can leave out some of its pods.
    if (action.do === 'evict' || stranded.length === 0) {
      await prepare(deps.api, state, step);
      // The count lets any new pod have the edit, so it rises only when nothing is left to do but take the pods.
      const chosen = withChosen(intent, rolling.status?.checkpoint?.chosen);
      if (chosen !== intent) intent = await updateStatus(deps, intent, chosen);
      outcome = await act(deps, state, action, stranded);
    }
  } catch (error) {
    if (hasCode(error, 409)) throw error;
    return recordRefusal(deps, intent, disrupted, action, statusOfError(error));
  }
  const { taken, refusals } = outcome;
  const refusal = refusals.find(({ reason }) => reason === 'EvictionDenied') ?? refusals[0];
  if (refusal && taken.length === 0) {
    const denied = withDenials(refusal.reason === 'EvictionDenied' ? disrupted : state, refusals);
    return recordRefusal(deps, intent, denied, action, describeRefusal(state, refusal));
  }

  // Noted only afterwards: a note with no annotation would look like another controller's revert.
  const stamp = action.do === 'annotate' ? { revision: state.revision, value: action.value } : rolling.stamp;
  const done = 'pods' in action ? { ...step, action: { ...action, pods: taken } } : step;
  const after = afterStep(withDenials(state, refusals), done);
  return planAfter(state, done, await updateStatus(deps, intent, { ...after.record, stamp }), after.wait);
}

/** The rollout shows the refusal only when no other pod can go in place of those refused. */
async function recordRefusal(
  deps: Dependencies,
  intent: RestartRecord,
  state: RolloutState,
  action: Action,
  answer: State,
): Promise<RestartPlan> {
  const instead = decide(state).action;
  const hasOthers = podsOf(instead).some((pod) => !podsOf(action).includes(pod) && !isLikelyRefused(state, pod));
  if (hasOthers && intent.status) {
    await updateStatus(deps, intent, { ...state.record, status: { ...intent.status, checkpoint: state.checkpoint } });
    return {};
  }
  const refused = withRefusal(state, disrupts(instead) ? instead : action, answer);
  const step = wait(answer.reason, answer.message);
  const after = afterStep(refused, step);
  return planAfter(refused, step, await updateStatus(deps, intent, after.record), after.wait);
}

function isInDoubt(state: RolloutState, { action }: NextStep): boolean {
  const isContested = action.do === 'evict' && action.pods.some((pod) => isLikelyRefused(state, pod));
  return isContested || state.checkpoint.refusal !== undefined;
}

/** An attempt that is likely to be refused does not show as Rolling before it has got through. */
function withStatusKept({ stored }: RolloutState, taken: RestartRecord): RestartRecord {
  if (!stored.status || !isOpen(stored)) return taken;
  return { ...taken, status: { ...stored.status, checkpoint: taken.status?.checkpoint } };
}

/** The writes that must stand before a pod goes. */
async function prepare(api: Api, state: RolloutState, step: NextStep): Promise<void> {
  const change = minReadyFor(state, step);
  if (change) await setMinReady(api, state.workload, change);
  if (step.action.do !== 'delete') await claimCanary(api, state);
}

async function act(
  { api, meter }: Dependencies,
  state: RolloutState,
  action: Action,
  stranded: Refusal[],
): Promise<Evictions> {
  const pods = podsOf(action);
  if (action.do === 'delete') {
    await deletePods(api, pods);
    meter.evicted('deleted', pods.length);
    return { taken: pods, refusals: [] };
  }
  if (action.do === 'annotate')
    return annotateTemplate(api, state.workload, action.value).then(() => ({ taken: [], refusals: [] }));

  if (action.do === 'release') return releasePods(api, state, pods).then(() => ({ taken: pods, refusals: [] }));

  const pastBudgets = passesBudgets(state);
  const free = pods.filter((pod) => stranded.every((refusal) => refusal.pod !== pod));
  // A budget that spares only some of the batch is spent on the released pods first.
  const outcomes = [];
  for (const group of partition(free, isReleased))
    outcomes.push(await evictPods(api, group, { stopAtRefusal: true, pastBudgets }));
  const [evicted, refusals] = [outcomes.flatMap((one) => one.evicted), outcomes.flatMap((one) => one.refusals)];
  meter.evicted('evicted', evicted.length);
  meter.evicted('refused', refusals.length);
  return { taken: evicted, refusals: [...refusals, ...stranded] };
}

/** Those whose replacements do not exist yet. Yolo asks nothing, and a Deployment's own update surges. */
function podsAtRisk({ workload, stale }: RolloutState, action: Action): Pod[] {
  if (action.do === 'annotate') return adapterFor(workload).updatesByReplicaSet ? [] : stale;
  return action.do === 'delete' ? [] : podsOf(action).filter((pod) => !isReleased(pod));
}

/** The API server would let these go, and nothing would take their place. */
async function findStranded(deps: Dependencies, state: RolloutState, pods: Pod[]): Promise<Refusal[]> {
  const prerequisitesOf = prerequisitesIn(deps, state.workload.namespace);
  const check = async (pod: Pod): Promise<Refusal[]> => {
    const detail = whyNoReplacement(state, pod, await prerequisitesOf(pod));
    return detail === undefined ? [] : [{ pod, reason: 'NoReplacement', detail }];
  };
  return (await pMap(pods, check, { concurrency: 8 })).flat();
}

/** Fails with a conflict if another canary has been chosen since the history was read. */
async function claimCanary(api: Api, state: RolloutState): Promise<void> {
  for (const history of ownCanaries(state)) {
    const { canary, ...rest } = canaryStatusOf(history);
    const trial = { ...rest, canary: canary && { ...canary, triedAt: new Date().toISOString() } };
    await saveHistory(api, { ...history, trial });
  }
}
