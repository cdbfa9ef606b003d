import { SECOND } from '../duration.js';
import { nameOf } from '../kube/object.js';
import type { Pod } from '../kube/pod.js';
import { UNDO_MANAGER, UNDONE } from '../source/revisions.js';
import { truncate } from '../text.js';
import { whyReloaded } from '../workload/following.js';
import { classifyPods, type Classification } from './classify.js';
import { readingOf, type Observation } from './observation.js';
import { isCancelledInAllStages } from './gates/stages.js';
import { analyse } from './health/analysis.js';
import { stillInjected } from './health/injected.js';
import { isBroken, podHealth, type Standard } from './health/pod-health.js';
import { missingPods } from './health/replacements.js';
import { longestRun, type Soak } from './health/soak.js';
import { currentUpdate } from './others-updates.js';
import type { Checkpoint } from './record/checkpoint.js';
import { isOpen, isUnstarted, queuedAtOf } from './record/record.js';
import { withRequests } from './record/requests.js';
import { healthTimeout, type RolloutState, type Timing } from './step.js';

export interface Context {
  now: number;
  timing: Timing;
  /** The first run of the workflow that asks. */
  run?: string;
}

/** Puts what the cluster says now together with what the rollout remembers. */
export function rolloutState(observed: Observation, { now, timing, run }: Context): RolloutState {
  const classified = withRequests(classifyPods(observed, now), now);
  const { revision } = classified;
  const asked = isCancelledInAllStages(classified) ? { ...classified.record, cancelled: revision } : classified.record;
  // A workflow that takes over from a terminated one queues again.
  const isTakingOver = run !== undefined && !isUnstarted(asked) && (asked.status?.run ?? run) !== run;
  const admitted = asked.admitted && !isTakingOver;
  const state = { ...classified, record: { ...asked, admitted, update: currentUpdate(classified, now) } };
  const checkpoint = storedCheckpoint(state, run);
  const earlier = checkpoint?.revision === revision ? checkpoint.probation : undefined;
  const { workload, record, changedAt, stale, onDeadNode, sources } = state;
  const soak: Soak = {
    minReady: workload.settings.minReady ?? timing.minReady,
    ownMinReady: workload.minReady,
    hasBegun: record.active,
    passed: earlier?.passed ?? false,
    longestRun: Math.max(earlier?.longestRun ?? 0, longestRun(state, state.upToDate)),
  };
  const analysis = analyse(state, checkpoint?.startedAt ?? now);
  const standard: Standard = {
    now,
    changedAt,
    beganAt: checkpoint?.startedAt,
    stale,
    soak,
    onDeadNode,
    failedCheck: analysis.failedPods.map(({ uid }) => uid),
    isLate: ({ createdAt }) => checkpoint?.halted === true || now - createdAt >= healthTimeout({ workload, timing }),
    injected: stillInjected(state, checkpoint?.injected),
    histories: sources.flatMap(({ history }) => history ?? []),
    selection: workload.settings.selection,
    reloads: (read) =>
      sources.some((one) => one.id === read.source && whyReloaded(readingOf(state, one), read) !== undefined),
  };
  const available = new Set(state.live.filter((pod) => podHealth(standard, pod).is === 'Healthy'));
  return {
    ...state,
    stored: observed.record,
    now,
    timing,
    run,
    yolo: state.record.yolo === state.revision,
    soak,
    analysis,
    standard,
    available,
    checkpoint: remember(state, standard, available, checkpoint),
  };
}

/** That of an ended rollout is kept only for its own workflow, which may have to plan its last step twice. */
function storedCheckpoint({ record, revision }: Classification, run: string | undefined): Checkpoint | undefined {
  const { status } = record;
  const isOwnEnding = run !== undefined && status?.run === run && status.revision === revision;
  return isOpen(record) || isOwnEnding ? status?.checkpoint : undefined;
}

function remember(
  state: Classification,
  standard: Standard,
  available: ReadonlySet<Pod>,
  last: Checkpoint | undefined,
): Checkpoint {
  const { workload, record, revision, stale, live } = state;
  const { now, injected } = standard;

  const desired = workload.desired ?? (record.active ? record.desired : undefined) ?? live.length;
  const missing = missingPods(state, desired);
  const proven = state.upToDate.filter((pod) => available.has(pod)).length;
  const same = last?.revision === revision ? last : undefined;
  // A record of 0.1.0 has no checkpoint.
  const isKnown = same !== undefined || (isOpen(record) && record.status?.revision === revision && !last);
  // An edit that comes during a pause, or the wait for a stage, is not one of a stream that never ends.
  const isGathering = same !== undefined || record.status?.phase === 'Pending';
  return {
    startedAt: last?.startedAt ?? now,
    revision,
    revisionSeenAt: same?.revisionSeenAt ?? now,
    gatheringSince: (isGathering ? last?.gatheringSince : undefined) ?? (isKnown ? undefined : now),
    queuedAt: queuedAtOf(record),
    total: Math.max(same?.total ?? 0, stale.length),
    desired,
    shortfall: Math.min(
      missing,
      record.active ? (last?.shortfall ?? record.shortfall ?? 0) : record.update ? 0 : missing,
    ),
    batch: same?.batch,
    chosen: same?.chosen,
    health: same?.health && same.health.best >= proven ? same.health : { best: proven, at: now },
    drainedAt: same?.drainedAt,
    bake: same?.bake,
    halted: last?.halted ?? false,
    wasDown: last
      ? last.wasDown
      : (!record.update && live.length > 0 && live.every((pod) => isBroken(podHealth(standard, pod), pod))) ||
        undefined,
    injected,
    undos: undosSince(state, last?.startedAt ?? now),
    denied: last?.denied?.filter(({ uid }) => stale.some((pod) => pod.uid === uid)),
    refusal: same?.refusal,
  };
}

/** By source, the automatic undos since a rollout began, and the new names that were given up. The source shows one before its log does. */
function undosSince({ sources, record, workload }: Classification, since: number): Record<string, string> | undefined {
  const undos = sources.flatMap(({ id, source, history }): [string, string][] => {
    const [undone, undo] = history?.revisionLog?.revisions.slice(-2) ?? [];
    if (!undone || undo?.writer !== UNDO_MANAGER || undo.at + SECOND <= since) return [];
    if (undone.verdict === 'Undone' && undone.note) return [[id, truncate(undone.note, 1000)]];
    const isMarked = source !== 'unreadable' && source?.annotations[UNDONE]?.startsWith(`revision ${undone.number},`);
    return isMarked ? [[id, `Undid revision ${undone.number} of ${id}.`]] : [];
  });
  const { undone, update, halt, status } = record;
  for (const { source } of update?.added ?? []) {
    const hasFailed = halt !== undefined || (isOpen(record) && status?.checkpoint?.undos?.[source] !== undefined);
    if (hasFailed && workload.reads.every((read) => read.source !== source))
      undos.push([source, `${source} was taken out of ${nameOf(workload)} again, after its pods had failed on it.`]);
  }
  if (undone && undone.at > since && undone.template !== workload.template)
    undos.push(...undone.sources.map((id): [string, string] => [id, undone.message]));
  return undos.length > 0 ? Object.fromEntries(undos) : undefined;
}
