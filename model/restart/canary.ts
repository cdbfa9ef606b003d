/** Choosing and judging canaries, over all the consumers of a change. gates.ts has each workload's side of it. */
import { covering, type Budget } from '../budget.js';
import { compareText, sortedUnique } from '../collections.js';
import { formatDuration } from '../duration.js';
import { pinnedPods, type History } from '../history.js';
import { nameOf } from '../object.js';
import { availableAt, describePod, isCrashLooping, type Pod } from '../pod.js';
import { enumerate } from '../text.js';
import { currentTrial, type Canary, type Trial } from '../trial.js';
import { brokenPods, inEvictionOrder } from './batch.js';
import { decide } from './decide.js';
import { isCanary, unproven } from './gates.js';
import { healthTimeout, isSettled } from './health.js';
import { usesStamp } from './stamping.js';
import { isDown } from './survey.js';
import type { Situation } from './verdict.js';

/** The trial as it should stand now. `consumers` are the workloads with pinned pods, and the canary's. */
export function judgeTrial(history: History, consumers: readonly Situation[], budgets: readonly Budget[]): Trial {
  const { canary: chosen, ...trial } = currentTrial(history);
  const canary = chosen ?? history.trial?.canary;
  const subject = canary && consumers.find(({ workload }) => isCanary(canary, workload));
  if (!canary || !subject || !isUnderWay(history, canary, subject, chosen !== undefined))
    return { ...trial, canary: choose(history, trial.proven, consumers, budgets, chosen) };

  const outcome = outcomeOf(history, canary, subject);
  if (outcome !== 'passed') return { ...trial, canary: { ...canary, failure: outcome?.failure } };
  const proven = sortedUnique([...trial.proven, ...canary.keys]);
  // Another consumer may read keys that this canary does not.
  const next = choose(history, proven, consumers, budgets);
  return {
    ...trial,
    proven,
    canary: next,
    passed: consumers.every((one) => keysToProve(history, proven, one).length === 0),
  };
}

/** The workload's pods that run on the source as it is now. */
function witnessesOf(history: History, { live, stranded }: Situation): Pod[] {
  const pinned = new Set(pinnedPods(history));
  return live.filter((pod) => !pinned.has(pod.uid) && !stranded.includes(pod));
}

function isShort({ pods }: Canary, { live, workload }: Situation): boolean {
  return live.length < Math.min(pods, workload.desired ?? pods);
}

/** Whether a pod has been put at stake, so that choosing again would cost a second one. */
function isUnderWay(history: History, canary: Canary, subject: Situation, isOfThisChange: boolean): boolean {
  // After a fix or an undo, the pod that broke is the next canary.
  if (!isOfThisChange && brokenPods(subject).length > 0) return false;
  const hasWitness = witnessesOf(history, subject).length > 0;
  if (!subject.live.some(({ uid }) => uid === canary.pod)) return hasWitness || isShort(canary, subject);
  const isRolling = subject.record.status?.phase === 'Rolling';
  return canary.triedAt !== undefined && ((isRolling && isOfThisChange) || (usesStamp(subject) && hasWitness));
}

function outcomeOf(history: History, canary: Canary, subject: Situation): 'passed' | { failure: string } | undefined {
  const { workload, live, policy, now } = subject;
  const witnesses = witnessesOf(history, subject);
  const down = witnesses.filter((pod) => isDown(subject, pod));
  if (down.length === 0 && !isShort(canary, subject) && !live.some(({ uid }) => uid === canary.pod)) {
    const soaked = witnesses.every((pod) => availableAt(pod, workload.minReady + policy.canarySoak) <= now);
    return soaked ? 'passed' : undefined;
  }
  const pods = enumerate(down.map(describePod)) || 'no replacement was created';
  if (down.some(isCrashLooping)) return { failure: `keeps crashing: ${pods}` };
  const isOverdue = down.some((pod) => now - pod.createdAt > healthTimeout(subject) + policy.canarySoak);
  const hasHalted = subject.record.status?.phase === 'Halted' && subject.record.status.revision === subject.revision;
  return isOverdue || hasHalted
    ? { failure: `is not available after ${formatDuration(healthTimeout(subject))}: ${pods}` }
    : undefined;
}

function keysToProve({ source }: History, proven: string[], { causes, record, revision }: Situation): string[] {
  if (record.cancelled === revision) return [];
  return causes.find(({ history }) => history.source === source)?.keys.filter((key) => !proven.includes(key)) ?? [];
}

/** From the best kind of canary to the worst. */
const RANKS = ['tried', 'mending', 'spare', 'native', 'single', 'waiting', 'broken'] as const;

interface Candidate {
  rank: (typeof RANKS)[number];
  canary: Canary;
}

function choose(
  history: History,
  proven: string[],
  consumers: readonly Situation[],
  budgets: readonly Budget[],
  current?: Canary,
): Canary | undefined {
  const candidates = consumers.flatMap(
    (one) => candidateOf(history, keysToProve(history, proven, one), one, budgets) ?? [],
  );
  const merit = ({ rank }: Candidate): number => RANKS.indexOf(rank);
  const [best] = candidates.toSorted(
    (a, b) =>
      merit(a) - merit(b) ||
      b.canary.keys.length - a.canary.keys.length ||
      b.canary.pods - a.canary.pods ||
      compareText(nameOf(a.canary), nameOf(b.canary)),
  );
  const incumbent = candidates.find(({ canary }) => canary.pod === current?.pod);
  return incumbent && best && merit(incumbent) === merit(best) ? current : best?.canary;
}

function candidateOf(
  history: History,
  keys: string[],
  situation: Situation,
  budgets: readonly Budget[],
): Candidate | undefined {
  const { workload, live, record, policy, memory } = situation;
  const pinned = new Set(pinnedPods(history));
  const [pod] = [...brokenPods(situation), ...inEvictionOrder(situation.stale)].filter(({ uid }) => pinned.has(uid));
  if (!pod || keys.length === 0) return undefined;
  const { apiVersion, kind, name } = workload;
  const canary = { apiVersion, kind, name, pod: pod.uid, pods: live.length, keys };

  // One pod can try several changes at once, but must not try one that is on trial elsewhere.
  const others = unproven(situation).flatMap((one) =>
    one.source === history.source ? [] : (currentTrial(one).canary ?? []),
  );
  if (others.some((other) => !isCanary(other, workload))) return undefined;
  const shared = others.find((other) => pinned.has(other.pod) && !other.failure);
  if (shared) return { rank: 'tried', canary: { ...canary, pod: shared.pod } };

  const { step, reason } = decide({
    ...situation,
    policy: { ...policy, canary: false },
    memory: { ...memory, gatheringSince: undefined },
  });
  if (reason === 'AwaitingPredecessor') return undefined;
  const binding = usesStamp(situation) && workload.desired === 1 ? [] : covering(budgets, [pod]);
  const isBlocked = binding.length > 1 || binding.some(({ allowed }) => allowed === 0);
  const isBroken = !isSettled(situation) || live.some((one) => isDown(situation, one)) || live.length < memory.desired;
  if (isBroken) return { rank: record.active && isDown(situation, pod) ? 'mending' : 'broken', canary };
  if (isBlocked || step.do === 'wait' || record.status?.phase === 'Paused') return { rank: 'waiting', canary };
  return { rank: usesStamp(situation) ? 'native' : live.length > 1 ? 'spare' : 'single', canary };
}
