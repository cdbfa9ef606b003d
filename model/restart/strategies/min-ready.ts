/**
 * A native rolling update removes an old pod as soon as a new one is Ready, and only `minReadySeconds` slows it.
 * So that field is raised while an update that Rollkeeper began goes on, and put back afterwards.
 */
import { HOUR, SECOND } from '../../duration.js';
import { unprobedContainers, type Pod } from '../../kube/pod.js';
import { adapterFor } from '../../workload/adapters/index.js';
import type { Classification } from '../classify.js';
import { awaitsChecks } from '../health/readings.js';
import { isUnsound, unprovenPods } from '../health/replacements.js';
import { hasCrashed } from '../health/soak.js';
import { isDown, type NextStep, type RolloutState } from '../step.js';
import { usesNativeUpdate } from './strategy.js';

/** Long enough that no crashing pod reaches it, which stops the update. */
const STOP = HOUR;

/** What to write: the raised `minReadySeconds`, or nothing to put the workload's own back. */
export interface MinReadyChange {
  seconds: number | undefined;
}

/** The change that the workload's `minReadySeconds` needs before this decision takes effect, if any. */
export function minReadyFor(state: RolloutState, { action }: NextStep): MinReadyChange | undefined {
  const { workload, record, revision, stale } = state;
  const { raised, minReady: own } = workload;
  // After a cancel the native update goes on, and must still not trade an old pod for a crashing one.
  if (action.do === 'finish' && raised && stale.length === 0) return { seconds: undefined };
  if (action.do !== 'annotate' && isStopSpent(state))
    return changeTo(state, Math.min(state.soak.minReady, (raised?.to ?? 0) - SECOND));
  if (action.do === 'finish') return undefined;
  const isFollowing =
    record.active && workload.observed && (raised ? !raised.overruled : record.stamp?.revision === revision);
  if (action.do !== 'annotate' && !isFollowing) return undefined;

  const current = raised && !raised.overruled ? raised.to : own;
  return changeTo(state, action.do === 'annotate' ? openingValue(state, current) : runningValue(state, current));
}

/** A stop that outlived its cancelled rollout, and whose failing pods have gone, would only slow the next update. */
export function isStopSpent(state: Classification): boolean {
  const { workload, record, live } = state;
  const { raised, observed, progressDeadline } = workload;
  const isStopped = raised !== undefined && !raised.overruled && raised.to >= Math.min(STOP, progressDeadline - SECOND);
  const isFailing = (pod: Pod): boolean =>
    hasCrashed(state, pod) || record.status?.checkpoint?.failedPods?.includes(pod.uid) === true;
  return isStopped && !record.active && observed && !live.some(isFailing);
}

function changeTo({ workload }: RolloutState, time: number): MinReadyChange | undefined {
  const { raised, minReady: own } = workload;
  const current = raised && !raised.overruled ? raised.to : own;
  const wanted = Math.max(own, time);
  // The API server refuses a value that reaches a Deployment's deadline.
  const allowed = Math.min(Math.ceil(wanted / SECOND) * SECOND, workload.progressDeadline - SECOND);
  if (allowed === current) return undefined;
  return { seconds: allowed === own ? undefined : allowed / SECOND };
}

/** A Deployment's last ReplicaSet keeps the value that it has when the template moves on, and may hold crashing pods. */
function openingValue(state: RolloutState, current: number): number {
  const { workload, soak, analysis } = state;
  const isChecked = isHeldForChecks(state);
  if (!adapterFor(workload).updatesByReplicaSet)
    return Math.max(soak.minReady, isChecked ? longestHold(state, soundPods(state)) : 0);
  // The old pods are held to this value too, so the stop follows only once the update has begun.
  const verdictIn = Math.min(...analysis.open.map(({ check }) => check.interval * check.failureLimit));
  return Math.max(soak.minReady, current, isChecked ? verdictIn : 0);
}

/** The update must trade no sound old pod for one whose checks have not passed. */
function isHeldForChecks(state: RolloutState): boolean {
  const { stale, analysis } = state;
  return usesNativeUpdate(state) && awaitsChecks(state) && stale.some((pod) => !analysis.failedPods.includes(pod));
}

function runningValue(state: RolloutState, current: number): number {
  const { workload, soak, analysis, live, record, revision } = state;
  // After a further edit, the pods of the update that is still going on are stale.
  const judged = record.stamp?.revision === revision ? unprovenPods(state) : live.filter((pod) => isDown(state, pod));
  // The pod of a surge that was taken back can go only once the old pod counts as available again.
  const isWithdrawn = (pod: Pod): boolean =>
    !usesNativeUpdate(state) && pod.templateAnnotation !== workload.templateAnnotation;
  const crashed = judged.filter((pod) => isUnsound(state, pod) && !isWithdrawn(pod));
  // After an undo the sound pods are no longer stale, and the failed update is in place until it is taken back.
  const isFailedUpdate = record.stamp?.revision !== revision && analysis.failedPods.length > 0;
  const isHeld = isHeldForChecks(state) || isFailedUpdate;
  if (crashed.length === 0 && !isHeld)
    return soak.passed && live.every((pod) => unprobedContainers(pod).length === 0) ? 0 : soak.minReady;
  if (adapterFor(workload).updatesByReplicaSet) return STOP;
  const isUnjudged = (pod: Pod): boolean => isHeld && pod.templateAnnotation === workload.templateAnnotation;
  const sound = live.filter((pod) => !crashed.includes(pod) && !isUnjudged(pod) && !analysis.failedPods.includes(pod));
  return Math.max(current, longestHold(state, sound));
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
  const old = sound.filter((pod) => pod.templateAnnotation !== workload.templateAnnotation);
  const holds = [sound, old].map((pods) => shortestUptime(state, pods)).filter((uptime) => uptime < STOP);
  return [
    ...(isTooYoungToRaise(state) ? [now + soak.minReady - shortestUptime(state, sound)] : []),
    ...(isHolding ? holds.map((uptime) => now + doubled(uptime) - uptime) : []),
  ];
}
