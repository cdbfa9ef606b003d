import { sortedUnique } from '../collections.js';
import { nameOf } from '../object.js';
import { phaseOf } from '../status.js';
import { count, enumerate } from '../text.js';
import { hasPendingTemplate } from '../workload.js';
import { brokenPods, describeCause, evict, isBehindDeadNode, nextBatch } from './batch.js';
import { dampFlapping } from './flapping.js';
import { awaitCanary, awaitPredecessor, awaitWindow } from './gates.js';
import { awaitHealth, halt, isFailing, isSettled, missingPods } from './health.js';
import { hold } from './holds.js';
import { followStamp, usesStamp } from './stamping.js';
import { isDown, survey, type Survey, type View } from './survey.js';
import { finish, wait, type Decision, type Memory, type Situation, type Timing, type Verdict } from './verdict.js';

export interface Context {
  now: number;
  timing: Timing;
  rushed?: boolean;
  /** From the last verdict of this rollout, if there was one. */
  memory?: Memory;
}

export function situate(view: View, { now, timing, rushed = false, memory }: Context): Situation {
  const facts = survey(view, now);
  return { ...facts, now, timing, rushed, memory: remember(facts, memory, now) };
}

/** What a rollout should do next. */
export function decide(situation: Situation): Verdict {
  const decision = choose(situation);
  const { memory, stale } = situation;
  const { step, reason } = decision;
  const halted = phaseOf(reason) === 'Halted' && reason !== 'CanaryFailed';
  return {
    ...decision,
    progress: { done: memory.total - stale.length, total: memory.total },
    memory: {
      ...memory,
      gatheringSince: reason === 'Debouncing' ? memory.gatheringSince : undefined,
      // The health timeout runs only while pods are what the rollout is waiting for.
      health: step.do === 'watch' || halted || reason === 'NativeRollout' ? memory.health : undefined,
      halted: halted || (memory.halted && step.do === 'wait'),
    },
  };
}

function remember(facts: Survey, last: Memory | undefined, now: number): Memory {
  const { workload, record, revision, stale, live } = facts;
  const desired = workload.desired ?? (record.active ? record.desired : undefined) ?? live.length;
  const missing = missingPods(facts, desired);
  const proven = facts.fresh.filter((pod) => !isDown(facts, pod)).length;
  const same = last?.revision === revision ? last : undefined;
  return {
    startedAt: last?.startedAt ?? now,
    revision,
    revisionSeenAt: same?.revisionSeenAt ?? now,
    gatheringSince: last?.gatheringSince ?? (same ? undefined : now),
    total: Math.max(same?.total ?? 0, stale.length),
    desired,
    shortfall: record.active ? Math.min(last?.shortfall ?? 0, missing) : missing,
    health: same?.health && same.health.best >= proven ? same.health : { best: proven, at: now },
    halted: last?.halted ?? false,
  };
}

function choose(situation: Situation): Decision {
  const { record, stale, policy, rushed } = situation;
  if (record.cancelled === situation.revision) return cancelled(situation);
  if (stale.length === 0) return conclude(situation);

  const held = hold(situation);
  if (held) return held;
  const damped = rushed ? undefined : dampFlapping(situation);
  if (damped) return mendOnly(situation, damped);
  if (rushed || policy.yolo) {
    const message = `Yolo: deleting ${count(stale.length, 'pod')} at once ${describeCause(situation)}.`;
    return { step: { do: 'delete', pods: stale }, reason: 'Replacing', message };
  }
  const turn = awaitPredecessor(situation);
  if (turn) return record.active ? mendOnly(situation, turn) : turn;
  return awaitWindow(situation) ?? awaitCanary(situation) ?? roll(situation);
}

function roll(situation: Situation): Decision {
  const { workload, live, record, stale, memory } = situation;
  const stamped = usesStamp(situation) ? followStamp(situation) : undefined;
  if (stamped) return stamped;

  const broken = brokenPods(situation);
  const updating = hasPendingTemplate(workload, live);
  const settled = isSettled(situation);
  // Mend first: no serving pod is risked while the last attempt is still broken.
  if (broken.length > 0 && (record.active || updating || !settled)) return evict(situation, broken);
  if (updating) {
    const message = `${nameOf(workload)} is in a rolling update of its own. What is still stale after it will be restarted.`;
    return halt(situation) ?? wait('NativeRollout', message);
  }
  if (!settled) return awaitHealth(situation);

  const batch = nextBatch(situation, memory.desired);
  if (batch.length > 0) return evict(situation, batch);
  if (!stale.every((pod) => isBehindDeadNode(situation, pod))) return awaitHealth(situation);
  return wait(
    'DeadNode',
    `The StatefulSet would not re-create later pods while ${strandedNames(situation)} is on a dead node. ` +
      'Repair or delete that node.',
  );
}

/** Broken pods may be replaced whatever else the rollout waits for. */
function mendOnly(situation: Situation, otherwise: Decision): Decision {
  const failing = brokenPods(situation).filter((pod) => isFailing(situation, pod));
  return failing.length > 0 ? evict(situation, failing) : otherwise;
}

/** No pod is stale. That is success only once the last replacements have been seen healthy. */
function conclude(situation: Situation): Decision {
  const { record, spared, stranded, memory } = situation;
  const left = `${count(spared.size, 'pod')} left alone: ${enumerate(sortedUnique(spared.values()), 3, '; ')}.`;
  const { status } = record;
  // Looking again at a rollout that has just ended gives the same ending.
  const ended = status?.revision === situation.revision && status.phase === 'Completed' && memory.total > 0;
  if (!record.active && ended) return finish(status.reason, status.message);
  if (!record.active) return spared.size > 0 ? finish('Excluded', left) : finish('UpToDate', 'No pod is stale.');
  if (situation.rushed || situation.policy.yolo)
    return finish('Rushed', 'No pod is stale. Yolo skipped the health check.');

  const unfinished = usesStamp(situation)
    ? followStamp(situation)
    : isSettled(situation)
      ? undefined
      : awaitHealth(situation);
  const notes = [
    memory.total > 0 ? 'The stale pods were replaced, and their replacements are available.' : 'No pod is stale.',
    spared.size > 0 ? left : '',
    stranded.length > 0 ? `Still down on a dead node: ${strandedNames(situation)}.` : '',
  ];
  return unfinished ?? finish('Restarted', notes.filter(Boolean).join(' '));
}

function cancelled(situation: Situation): Decision {
  const { stale, record, revision } = situation;
  const native = record.stamp?.revision === revision ? ' The native rolling update that it began goes on.' : '';
  const message = `Cancelled with ${count(stale.length, 'stale pod')} left, until the next change or restart.${native}`;
  return finish('CancelRequested', message);
}

function strandedNames({ stranded }: Survey): string {
  return enumerate(stranded.map(({ name }) => name));
}
