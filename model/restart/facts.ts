/** What counts as news to a rollout that waits. The leader compares these, and decides nothing. */
import { omit } from 'es-toolkit';
import { SECOND } from '../duration.js';
import { fingerprint } from '../fingerprint.js';
import { standingOf } from '../kube/budget.js';
import { describePod, isLive, isReleased, isTerminating, type Pod } from '../kube/pod.js';
import { isBad, lastGoodOf } from '../source/revisions.js';
import { canaryStatusOf } from '../source/trial.js';
import { hasPendingTemplate } from '../workload/workload.js';
import { isServing, type Classification } from './classify.js';
import { isAheadOfHistory, type ObservedSource } from './observation.js';
import { runningSteps } from './gates/deploys.js';
import { missingConfig } from './gates/holds.js';
import { stageFacts } from './gates/stages.js';
import { works } from './health/pod-health.js';
import { hasSurplus, missingPods, unprovenPods } from './health/replacements.js';
import { hasCrashed, trustedAt } from './health/soak.js';
import { isOpen, type Topic } from './record/record.js';
import { ownRequests } from './record/requests.js';
import { healthOf, healthTimeout, type RolloutState } from './step.js';
import { suspectPods } from './strategies/batch.js';
import { isHoldSpent, isStopSpent } from './strategies/min-ready.js';
import { podsToPutBack } from './strategies/put-back.js';
import { usesNativeUpdate } from './strategies/strategy.js';
import { canSurge } from './strategies/surge.js';

/** While pods come up, their progress is written down no more often than this. */
const PROGRESS_INTERVAL = 15 * SECOND;
/** How late a workflow's own timer may be. */
const GRACE = 15 * SECOND;
/** Kubernetes times a run to the second, so the same run can seem this much longer. */
const ROUNDING = 2 * SECOND;

const FACTS: Record<Topic, (state: RolloutState) => unknown> = {
  pods: podFacts,
  suspects: (state) => suspectPods(state).map(({ uid }) => uid),
  budgets: ({ budgets, stale }) => standingOf(budgets, stale),
  canary: ({ standard }) =>
    standard.histories
      .map(canaryStatusOf)
      .map(({ passed, canary }) => [passed, canary?.name, canary?.pod, canary?.failure]),
  queue: ({ record }) => record.admitted,
  recording: ({ sources }) => sources.map(isAheadOfHistory),
  deploy: runningSteps,
  stage: stageFacts,
};

/** A released pod, and a raised `minReadySeconds`, have to be put back whatever became of their rollout. */
export function needsRollout(state: Classification): boolean {
  const { stale, pods, record, revision, workload } = state;
  if (isOpen(record) || record.update || ownRequests(record).length > 0) return true;
  if (pods.some((pod) => isReleased(pod) && !isTerminating(pod))) return true;
  if ((workload.raised ?? workload.hasOurFields) && (isHoldSpent(state) || isStopSpent(state))) return true;
  return stale.length > 0 && record.cancelled !== revision;
}

/** When the workflow should be woken for what the cache shows: now, later, or, at Infinity, not at all. */
export function newsAt(state: RolloutState): number {
  const { stored, now } = state;
  const { wait, fingerprint: seen, updatedAt = 0, phase, reason } = stored.status ?? {};
  if (!wait || !isOpen(stored) || ownRequests(stored).length > 0 || seen !== factsOf(state, wait.about)) return now;
  if (podsToPutBack(state).length > 0) return now;
  if (wait.details === detailsOf(state, wait.about)) return Infinity;
  const isBusy = phase === 'Rolling' || reason === 'NativeRollout';
  return updatedAt + (isBusy ? Math.min(PROGRESS_INTERVAL, healthTimeout(state) / 2) : SECOND);
}

/** When the workflow has overslept. It has no timer for a wait that a worker wrote after losing the task, as in a freeze. */
export function oversleptAt({ stored }: RolloutState): number {
  return (stored.status?.wait?.until ?? Infinity) + GRACE;
}

/** A pod that is Ready between two crashes is no news. This is when it becomes so, if it stays up. */
export function recoveryAt(state: RolloutState): number {
  const crashed = state.live.filter((pod) => hasCrashed(state, pod));
  return Math.min(...crashed.map((pod) => trustedAt(state, state.soak, pod)).filter((time) => time > state.now));
}

/** Changes with anything that may change the next step, apart from the time. */
export function factsOf(state: RolloutState, about: readonly Topic[]): string {
  const { workload, live, policy, namespaceAnnotations, order, surroundings, revision, record, sources } = state;
  const { paused, cancelled, yolo, skipped, obeyed = {}, status } = record;
  return fingerprint([
    [
      revision,
      state.lastChanges,
      status?.checkpoint?.revisionSeenAt,
      state.stale.length > 0 && (status?.checkpoint?.batch?.isSurge === true || stillStale(state).length > 0),
      missingConfig(state),
      sources.map(sourceFacts),
    ],
    [
      omit(workload, ['resourceVersion', 'generation', 'outdated', 'settings', 'hasOurFields']),
      hasPendingTemplate(workload, live),
      surroundings,
    ],
    [record.update?.template, workload.raised && isHoldSpent(state)],
    [policy.version, namespaceAnnotations, order],
    [paused, cancelled, yolo, skipped?.gates, Object.entries(obeyed).sort()],
    about.map((topic) => FACTS[topic](state)),
  ]);
}

/** Changes with what the message and the progress show. */
export function detailsOf(state: RolloutState, about: readonly Topic[]): string {
  const { stale, skipped, causes, pods } = state;
  const describe = (pod: Pod): string =>
    hasCrashed(state, pod) && isLive(pod) ? pod.name : describePod(pod).replace('ErrImagePull', 'ImagePullBackOff');
  return fingerprint([
    [stale.length, skipped.size, causes.map(({ history }) => history.source)],
    about.includes('pods') && pods.map(describe).sort(),
  ]);
}

function sourceFacts({ id, source, history }: ObservedSource): unknown {
  const own = source === 'unreadable' ? undefined : source;
  const { keyId, changes, replacedAt, revisionLog: log, versions } = history ?? {};
  // Whether the current revision has yet been found good is of no concern to a rollout.
  const failures = log?.revisions
    .filter(isBad)
    .map(({ number, verdict, failure }) => [number, verdict, failure?.cleared]);
  return [
    id,
    own?.annotations,
    own?.operator,
    own?.immutable,
    keyId,
    changes === 0,
    replacedAt,
    failures,
    log && !lastGoodOf(log),
    versions?.withdrawal && versions.isOn,
  ];
}

/** The pods of a batch that has just been taken count as gone, or as released, although the cache may not show that. */
function stillStale({ stale, checkpoint: { batch } }: RolloutState): Pod[] {
  const taken = new Set(batch?.pods);
  return stale.filter((pod) => !taken.has(pod.uid) || (batch?.isSurge && isReleased(pod)));
}

/** A batch that comes up well is news once: when all of it is Ready. */
function podFacts(state: RolloutState): unknown {
  const { workload, live, stale, upToDate, draining, onDeadNode, checkpoint, analysis, soak } = state;
  const isUp = (pod: Pod): boolean => works(healthOf(state, pod));
  const isReplaced =
    stillStale(state).length === stale.length &&
    missingPods(state, checkpoint.desired) <= checkpoint.shortfall &&
    unprovenPods(state).every(isUp) &&
    !(workload.ordered && draining.length > 0);
  const [taken, current] = [new Set(checkpoint.batch?.pods), new Set(upToDate)];
  const troubles = live.flatMap((pod) => {
    const { fault } = healthOf(state, pod);
    const isOldAndDown = !current.has(pod) && !isServing(state, pod);
    const trouble = (fault === 'NotReady' ? undefined : fault) ?? pod.unschedulable ?? (isOldAndDown && pod.phase);
    return trouble && !taken.has(pod.uid) ? [`${pod.uid} ${trouble}`] : [];
  });
  // The first pod to be Ready starts the checks, and its soak lets a native update go faster.
  const isFirstUp =
    analysis.open.length > 0 ? analysis.newPods.some(isUp) : usesNativeUpdate(state) && upToDate.some(isUp);
  const hasRunLonger = soak.longestRun > (state.stored.status?.checkpoint?.probation?.longestRun ?? 0) + ROUNDING;
  return [
    isReplaced,
    checkpoint.shortfall,
    troubles.sort(),
    onDeadNode.map(({ uid }) => uid).sort(),
    isFirstUp,
    hasRunLonger,
    analysis.open.length,
    canSurge(state) && !usesNativeUpdate(state) && hasSurplus(state),
  ];
}
