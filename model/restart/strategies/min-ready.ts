/**
 * A native rolling update removes an old pod as soon as a new one is Ready, and only `minReadySeconds` slows it.
 * So that field is raised while an update brings new config, and put back as soon as it can keep no old pod alive.
 */
import { HOUR, SECOND } from '../../duration.js';
import { unprobedContainers, type Pod } from '../../kube/pod.js';
import { adapterFor } from '../../workload/adapters/index.js';
import { hasPendingTemplate, replicaSetOf } from '../../workload/workload.js';
import { isServing, type Classification } from '../classify.js';
import { awaitsChecks } from '../health/readings.js';
import { isUnsound } from '../health/replacements.js';
import { hasCrashed } from '../health/soak.js';
import { followsUpdate } from '../others-updates.js';
import { isDown, type NextStep, type RolloutState } from '../step.js';
import { usesNativeUpdate } from './strategy.js';

/** Long enough that no crashing pod reaches it, which stops the update. */
const STOP = HOUR;

/** What to write: the raised `minReadySeconds`, or nothing to put the workload's own back. */
export interface MinReadyChange {
  seconds: number | undefined;
}

/** The change that the workload's `minReadySeconds` needs before this decision takes effect, if any. */
export function minReadyFor(state: RolloutState, { action }: Pick<NextStep, 'action'>): MinReadyChange | undefined {
  const { workload, record, revision } = state;
  const { raised, hasOurFields } = workload;
  if (action.do === 'annotate') return changeTo(state, openingValue(state));
  if (isHoldSpent(state) || state.yolo) return raised || hasOurFields ? { seconds: undefined } : undefined;

  if (isStopSpent(state)) return changeTo(state, Math.min(state.soak.minReady, currentValue(state) - SECOND));
  // After a cancel the update goes on, and must still not trade an old pod for a crashing one.
  if (action.do === 'finish' || state.policy.problems.length > 0) return undefined;
  const isOurs = record.active && workload.observed && (raised !== undefined || record.stamp?.revision === revision);
  return isOurs || followsUpdate(state) ? changeTo(state, runningValue(state)) : undefined;
}

/** No serving pod is left for the update to replace, or the update goes back to a template that is older than they are. */
export function isHoldSpent(state: Classification): boolean {
  const { workload, record, live, outdated, replicaSets = [] } = state;
  const { updatesByReplicaSet } = adapterFor(workload);
  // Only a Deployment's pods show at once that its template has changed.
  if (!workload.observed && !updatesByReplicaSet) return false;
  if (workload.paused && hasPendingTemplate(workload, live)) return false;
  const old = new Set(outdated);
  const made = live.filter((pod) => !old.has(pod));
  // Nothing shows that an old ReplicaSet is about to make its pod again, and a crashing one would be taken in its place.
  if (updatesByReplicaSet && workload.raised && record.active && made.some((pod) => hasCrashed(state, pod)))
    return false;
  const [first] = made.toSorted((a, b) => a.createdAt - b.createdAt);
  // An old pod that has been made again, as after a drain, is young and of an older ReplicaSet.
  const makerOf = (pod: Pod): number => (replicaSetOf(pod, replicaSets) ?? pod).createdAt;
  const isOlder = (pod: Pod): boolean => !first || pod.createdAt <= first.createdAt || makerOf(pod) < makerOf(first);
  return workload.updates !== 'RollingUpdate' || !outdated.some((pod) => isServing(state, pod) && isOlder(pod));
}

/** A stop that outlived its cancelled rollout, and whose failing pods have gone, would only slow the next update. */
export function isStopSpent(state: Classification): boolean {
  const { workload, record, live } = state;
  const { raised, observed, progressDeadline } = workload;
  const isStopped = raised !== undefined && !raised.overruled && raised.to >= Math.min(STOP, progressDeadline - SECOND);
  const isFailing = (pod: Pod): boolean =>
    hasCrashed(state, pod) || record.status?.checkpoint?.failedPods?.includes(pod.uid) === true;
  return isStopped && !record.active && !record.update && observed && !live.some(isFailing);
}

function currentValue({ workload: { raised, minReady } }: RolloutState): number {
  return raised && !raised.overruled ? raised.to : minReady;
}

function changeTo(state: RolloutState, time: number): MinReadyChange | undefined {
  const { minReady: own, progressDeadline, hasOurFields } = state.workload;
  // The API server refuses a value that reaches a Deployment's deadline.
  const allowed = Math.min(Math.ceil(Math.max(own, time) / SECOND) * SECOND, progressDeadline - SECOND);
  if (allowed === currentValue(state) && !hasOurFields) return undefined;
  return { seconds: allowed === own ? undefined : allowed / SECOND };
}

/** A Deployment's last ReplicaSet keeps the value that it has when the template moves on, and may hold crashing pods. */
function openingValue(state: RolloutState): number {
  const { workload, soak, analysis } = state;
  const isChecked = isHeldForChecks(state);
  if (!adapterFor(workload).updatesByReplicaSet)
    return Math.max(soak.minReady, isChecked ? longestHold(state, soundPods(state)) : 0);
  // The old pods are held to this value too, so the stop follows only once the update has begun.
  const verdictIn = Math.min(...analysis.open.map(({ check }) => check.interval * check.failureLimit));
  return Math.max(soak.minReady, currentValue(state), isChecked ? verdictIn : 0);
}

/** The update must trade no sound old pod for one whose checks have not passed. */
function isHeldForChecks(state: RolloutState): boolean {
  const { stale, analysis } = state;
  return usesNativeUpdate(state) && awaitsChecks(state) && stale.some((pod) => !analysis.failedPods.includes(pod));
}

function runningValue(state: RolloutState): number {
  const { workload, soak, analysis, live } = state;
  const { updatesByReplicaSet, deletesYoungPods } = adapterFor(workload);
  // Only the pods that the update makes can be traded for old ones. After a further edit, they are stale too.
  const old = new Set(workload.observed || updatesByReplicaSet ? state.outdated : live);
  const made = live.filter((pod) => !old.has(pod));
  const crashed = made.filter((pod) => isDown(state, pod) && isUnsound(state, pod));
  const isHeld = isHeldForChecks(state) || made.some((pod) => analysis.failedPods.includes(pod));
  const sound = live.filter(
    (pod) => !crashed.includes(pod) && !analysis.failedPods.includes(pod) && (!isHeld || old.has(pod)),
  );
  if (crashed.length > 0 || isHeld)
    return updatesByReplicaSet ? STOP : Math.max(currentValue(state), longestHold(state, sound));
  const isProbeBelieved =
    soak.passed && !analysis.isChecked && live.every((pod) => unprobedContainers(pod).length === 0);
  if (isProbeBelieved) return 0;
  return deletesYoungPods ? Math.min(soak.minReady, shortestUptime(state, [...old])) : soak.minReady;
}

function soundPods(state: RolloutState): Pod[] {
  return state.live.filter((pod) => !isUnsound(state, pod) && !state.analysis.failedPods.includes(pod));
}

/** It grows by doubling, so that it is not written again every second. */
function longestHold(state: RolloutState, sound: readonly Pod[]): number {
  return Math.min(STOP, 2 ** Math.floor(Math.log2(shortestUptime(state, sound) / SECOND)) * SECOND);
}

/**
 * A DaemonSet holds all its pods to `minReadySeconds`, and deletes at once every old one that falls short of it.
 * So the value must never pass the time for which its sound pods have been Ready.
 */
export function isTooYoungToRaise(state: RolloutState): boolean {
  const { workload, live, soak } = state;
  const sound = live.filter((pod) => !hasCrashed(state, pod));
  const isRaised = soak.minReady > workload.minReady;
  const { deletesYoungPods = false } = adapterFor(workload);
  return deletesYoungPods && isRaised && shortestUptime(state, sound) < soak.minReady;
}

function shortestUptime({ now }: RolloutState, pods: readonly Pod[]): number {
  const uptimes = pods.flatMap(({ readySince }) => (readySince === undefined ? [] : now - readySince - SECOND));
  return Math.max(0, Math.min(...uptimes));
}

/** When time alone changes the value that is due: a pod has been Ready long enough for the raise, or for twice the hold. */
export function minReadyDeadlines(state: RolloutState): number[] {
  const { workload, live, soak, now } = state;
  if (adapterFor(workload).updatesByReplicaSet || !usesNativeUpdate(state)) return [];
  const sound = soundPods(state);
  const isHolding = state.record.active && (sound.length < live.length || isHeldForChecks(state));

  const doubled = (uptime: number): number =>
    Math.max(SECOND, 2 * 2 ** Math.floor(Math.log2(uptime / SECOND)) * SECOND);
  const old = sound.filter((pod) => state.outdated.includes(pod));
  const holds = [sound, old].map((pods) => shortestUptime(state, pods)).filter((uptime) => uptime < STOP);
  return [
    ...(isTooYoungToRaise(state) ? [now + soak.minReady - shortestUptime(state, sound)] : []),
    ...(isHolding ? holds.map((uptime) => now + doubled(uptime) - uptime) : []),
  ];
}
