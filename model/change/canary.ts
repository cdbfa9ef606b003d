/** Choosing and judging canaries, over all the consumers of a change. Each workload's side of it is in restart/strategies/canary.ts. */
import { compareText, sortedUnique } from '../collections.js';
import { formatDuration } from '../duration.js';
import { nameOf } from '../kube/object.js';
import { describePod, isReleased, isScheduled, namesOf, upSince, type Pod } from '../kube/pod.js';
import { canaryFor } from '../policy/canary.js';
import { isGoingBack } from '../restart/classify.js';
import { decide } from '../restart/decide.js';
import { describeFailedCheck } from '../restart/health/checks.js';
import { hasRunOn } from '../restart/health/evidence.js';
import { awaitsChecks } from '../restart/health/readings.js';
import { isSettled, isSoaking, missingPods } from '../restart/health/replacements.js';
import { trustedAt } from '../restart/health/soak.js';
import { followsUpdate } from '../restart/others-updates.js';
import { isOpen } from '../restart/record/record.js';
import { healthOf, healthTimeout, isDown, type RolloutState } from '../restart/step.js';
import {
  aboveFloor,
  brokenPods,
  candidatesOf,
  inEvictionOrder,
  isBehindDeadNode,
  suspectPods,
} from '../restart/strategies/batch.js';
import { unproven } from '../restart/strategies/canary.js';
import { budgetsInTheWay, isLikelyRefused } from '../restart/strategies/denials.js';
import { surgesAsCanary, usesNativeUpdate } from '../restart/strategies/strategy.js';
import { canSurge } from '../restart/strategies/surge.js';
import { isPinned, type History } from '../source/history.js';
import { canaryStatusOf, isCanary, type Canary, type CanaryStatus } from '../source/trial.js';
import { isHaltForHealth } from '../status/status.js';
import { enumerate } from '../text.js';

/** The trial as it should stand now. `consumers` are the workloads with pinned pods, and the canary's. */
export function judgeCanary(history: History, consumers: readonly RolloutState[]): CanaryStatus {
  const { canary: chosen, ...trial } = canaryStatusOf(history);
  const canary = chosen ?? history.trial?.canary;
  const subject = canary && consumers.find(({ workload }) => isCanary(canary, workload));
  if (!canary || !subject || !isUnderWay(history, canary, subject, chosen !== undefined))
    return { ...trial, canary: choose(history, trial.proven, consumers, chosen) };

  const undecided = followCanary(history, subject);
  if (undecided) return undecided;
  const proven = sortedUnique([
    ...trial.proven,
    ...canary.keys.filter((key) => hasRunOn(subject, history.source, key)),
  ]);
  // Another consumer may read keys that this canary does not.
  const next = choose(history, proven, consumers);
  return {
    ...trial,
    proven,
    canary: next,
    passed: consumers.every((one) => keysToProve(history, proven, one).length === 0),
  };
}

/** The trial while its canary is under way and has not passed, which takes no look at the other consumers. */
export function followCanary(history: History, subject: RolloutState): CanaryStatus | undefined {
  const { canary: chosen, ...trial } = canaryStatusOf(history);
  const canary = chosen ?? history.trial?.canary;
  if (!canary || !isUnderWay(history, canary, subject, chosen !== undefined)) return undefined;
  const outcome = outcomeOf(history, canary, subject);
  if (outcome === 'passed') return undefined;
  return { ...trial, canary: { ...canary, failure: outcome?.failure } };
}

/** What the change waits for, and when time alone may change the verdict. `subject` is its canary, once under way. */
export function canaryWait(history: History, subject: RolloutState | undefined): { title: string; until: number } {
  const { canary } = canaryStatusOf(history);
  if (!canary) return { title: 'Waiting for a workload that can be the canary', until: Infinity };
  const pods = subject ? podsOnChange(history, subject) : [];
  const title = canary.failure
    ? `Halted: the canary in ${nameOf(canary)} failed`
    : `Waiting for the canary in ${nameOf(canary)}`;
  if (!subject || pods.length === 0) return { title, until: Infinity };

  const { workload, stored, now } = subject;
  const { soak } = canaryFor(subject, history.source);
  const down = pods.filter((pod) => isDown(subject, pod));
  if (down.length === 0 && !canary.failure) {
    const end = Math.max(...pods.map(upSince)) + workload.minReady + soak;
    return end > now ? { title: `Soaking the canary in ${nameOf(canary)}`, until: end } : { title, until: Infinity };
  }
  // While its rollout is open, that times the pods, and its record tells of them.
  const deadlines = down.flatMap((pod) => [
    isOpen(stored) ? Infinity : trustedAt(subject, subject.soak, pod),
    canary.failure ? Infinity : pod.createdAt + healthTimeout(subject) + soak,
  ]);
  return { title, until: Math.min(...deadlines.filter((time) => time > now)) };
}

/** The workload's pods that run on the source as it is now, or were started to. */
function podsOnChange({ source }: History, state: RolloutState): Pod[] {
  const history = state.standard.histories.find((one) => one.source === source);
  return state.live.filter((pod) => {
    const health = healthOf(state, pod);
    const isReader = health.hasRead(source) || health.fault === 'MissingContainer';
    return isReader && health.is !== 'Lost' && !(history && isPinned(history, pod.uid));
  });
}

function isShort({ pods }: Canary, state: RolloutState): boolean {
  return missingPods(state, Math.min(pods, state.workload.desired ?? pods)) > 0;
}

function isInPlace(canary: Canary, { live }: RolloutState): boolean {
  return live.some((pod) => pod.uid === canary.pod && !isReleased(pod));
}

/** The chosen pod has not been taken or released, and has not restarted onto the change by itself. */
function isUntouched(history: History, canary: Canary, subject: RolloutState): boolean {
  return isInPlace(canary, subject) && isPinned(history, canary.pod);
}

/** Whether a pod has been taken or started, so that choosing again would cost a second one. */
function isUnderWay(history: History, canary: Canary, subject: RolloutState, isOfThisChange: boolean): boolean {
  // After a fix or an undo, the pod that broke is the next canary.
  if (!isOfThisChange && brokenPods(subject).length + suspectPods(subject).length > 0) return false;
  if (followsUpdate(subject)) return triesConfigAlone(subject);
  const isTried = podsOnChange(history, subject).length > 0;
  const isGone = isOfThisChange ? !isUntouched(history, canary, subject) : !isInPlace(canary, subject);
  if (isGone) return isTried || isShort(canary, subject);
  const isRolling = subject.record.status?.phase === 'Rolling';
  return canary.triedAt !== undefined && (isOfThisChange ? isRolling || isTried : usesNativeUpdate(subject) && isTried);
}

function outcomeOf(
  history: History,
  canary: Canary,
  subject: RolloutState,
): 'passed' | { failure: string } | undefined {
  const { workload, analysis, stale, now } = subject;
  const failed = describeFailedCheck(subject);
  if (failed) return { failure: `failed ${failed}` };
  const { soak: canarySoak } = canaryFor(subject, history.source);
  const onChange = podsOnChange(history, subject);
  const down = onChange.filter((pod) => isDown(subject, pod));
  if (down.length === 0 && !isShort(canary, subject) && !isUntouched(history, canary, subject)) {
    const soak = workload.minReady + canarySoak;
    const soaked = onChange.every((pod) => soak === 0 || upSince(pod) + soak <= now);
    const canBeChecked = analysis.newPods.length > 0 || onChange.some((pod) => stale.includes(pod));
    return soaked && !(canBeChecked && awaitsChecks(subject)) ? 'passed' : undefined;
  }
  const pods =
    enumerate([...down, ...subject.live.filter((pod) => !isScheduled(pod))].map(describePod)) ||
    'no replacement was created';
  const faults = down.map((pod) => healthOf(subject, pod).fault);
  if (faults.includes('MissingContainer')) return { failure: 'lacks the container that reads it' };
  if (faults.includes('CrashLoop')) return { failure: `keeps crashing: ${namesOf(down)}` };
  const deadline = (pod: Pod): number => pod.createdAt + healthTimeout(subject) + canarySoak;
  const isOverdue = down.some((pod) => now >= deadline(pod) && !isSoaking(subject, pod, deadline(pod)));
  const { reason, revision } = subject.record.status ?? {};
  const hasHalted = reason !== undefined && isHaltForHealth(reason) && revision === subject.revision;
  return isOverdue || hasHalted
    ? { failure: `is not available after ${formatDuration(healthTimeout(subject))}: ${pods}` }
    : undefined;
}

function keysToProve({ source }: History, proven: string[], state: RolloutState): string[] {
  const { causes, record, revision } = state;
  if (record.cancelled === revision || isGoingBack(state)) return [];
  return causes.find(({ history }) => history.source === source)?.keys.filter((key) => !proven.includes(key)) ?? [];
}

/** From the best kind of canary to the worst. */
const RANKS = ['tried', 'failed', 'extra', 'spare', 'native', 'single', 'waiting', 'broken'] as const;

interface Candidate {
  rank: (typeof RANKS)[number];
  canary: Canary;
  isChecked: boolean;
}

function choose(
  history: History,
  proven: string[],
  consumers: readonly RolloutState[],
  current?: Canary,
): Canary | undefined {
  const candidates = consumers.flatMap((one) => candidateOf(history, keysToProve(history, proven, one), one) ?? []);
  const merit = ({ rank }: Candidate): number => RANKS.indexOf(rank);
  const [best] = candidates.toSorted(
    (a, b) =>
      merit(a) - merit(b) ||
      Number(b.isChecked) - Number(a.isChecked) ||
      b.canary.keys.length - a.canary.keys.length ||
      b.canary.pods - a.canary.pods ||
      compareText(nameOf(a.canary), nameOf(b.canary)),
  );
  const incumbent = candidates.find(({ canary }) => canary.pod === current?.pod);
  return incumbent && best && merit(incumbent) === merit(best) ? current : best?.canary;
}

function candidateOf(history: History, keys: string[], state: RolloutState): Candidate | undefined {
  const { workload, live, record, causes, checkpoint, analysis } = state;
  const pinned = [...candidatesOf(state), ...inEvictionOrder(state.stale)].filter(({ uid }) => isPinned(history, uid));
  const wouldBeReplaced = (one: Pod): boolean =>
    !isReleased(one) && !state.onDeadNode.includes(one) && !isBehindDeadNode(state, one);
  const replaceable = pinned.filter(wouldBeReplaced);
  const canGo = (one: Pod): boolean =>
    !isLikelyRefused(state, one) && (canSurge(state) || aboveFloor(state, [one]).length > 0);
  const pod = replaceable.find(canGo) ?? replaceable[0] ?? pinned[0];
  if (!pod || keys.length === 0) return undefined;
  const { apiVersion, kind, name } = workload;
  const pods = live.filter((one) => isScheduled(one) && !isReleased(one)).length;
  const canary = { apiVersion, kind, name, pod: pod.uid, pods, keys };
  const { isChecked } = analysis;
  if (followsUpdate(state)) return { rank: triesConfigAlone(state) ? 'tried' : 'broken', canary, isChecked };

  // One pod can try several changes at once, but must not try one that is on trial elsewhere.
  const others = unproven(state).flatMap((one) =>
    one.source === history.source ? [] : (canaryStatusOf(one).canary ?? []),
  );
  if (others.some((other) => !isCanary(other, workload))) return undefined;
  const shared = others.find((other) => isPinned(history, other.pod) && !other.failure);

  const { action, reason } = decide({
    ...state,
    causes: causes.map((cause) => ({ ...cause, history: asProven(cause.history) })),
    checkpoint: { ...checkpoint, gatheringSince: undefined },
  });
  if (reason === 'AwaitingPredecessor') return undefined;
  if (shared)
    return { rank: action.do === 'wait' ? 'waiting' : 'tried', canary: { ...canary, pod: shared.pod }, isChecked };
  const isBlocked = !surgesAsCanary(state) && action.do !== 'release' && budgetsInTheWay(state, [pod]).length > 0;
  const isBroken = !isSettled(state) || live.some((one) => isDown(state, one)) || live.length < checkpoint.desired;
  const hasFailed = (record.active && isDown(state, pod)) || analysis.failedPods.includes(pod);
  if (isBroken) return { rank: hasFailed ? 'failed' : 'broken', canary, isChecked };
  if (isBlocked || action.do === 'wait') return { rank: 'waiting', canary, isChecked };
  if (canSurge(state) && !surgesAsCanary(state)) return { rank: 'extra', canary, isChecked };
  return { rank: usesNativeUpdate(state) ? 'native' : live.length > 1 ? 'spare' : 'single', canary, isChecked };
}

function asProven(history: History): History {
  return { ...history, trial: { ...canaryStatusOf(history), passed: true } };
}

/** An update that brings a new image too may fail for that, which must not halt the other consumers. */
function triesConfigAlone({ record }: RolloutState): boolean {
  return record.update?.isConfigOnly ?? false;
}
