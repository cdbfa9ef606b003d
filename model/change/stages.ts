/** Where a staged change stands, and which stage goes next. */
import { omit } from 'es-toolkit';
import { compareText, sortedUnique } from '../collections.js';
import type { Policy } from '../policy/policy.js';
import type { NumberedStage } from '../policy/stages.js';
import type { StagedChange, StagedStatus, StageFailure } from '../source/staged-change.js';
import { mergeCauses } from '../status/cause.js';
import { eventOf, type Notification } from '../status/notification.js';
import { command, isOver, phaseOf, type StageStatus, type State } from '../status/status.js';
import { count, describeTime, enumerate, formatTime, truncate } from '../text.js';
import { byUrgency } from './members.js';
import type { DatedStatus } from '../restart/record/summary.js';
import { failureAmong, standingOf, type StagedRollout, type Tenant, type TenantStanding } from './tenants.js';

const MOST_PARTS = 50;
const LONGEST_QUOTE = 600;

interface Step extends State {
  /** The stage whose turn has come. */
  next?: NumberedStage;
}

export interface Survey {
  /** With all that the tenants have shown since. */
  change: StagedChange & { status: StagedStatus };
  next?: NumberedStage;
}

/** `tenants` are all that have a source of its name, with the edit or without. */
export function surveyStages(before: StagedChange, tenants: readonly Tenant[], policy: Policy, now: number): Survey {
  const standings = tenants.map((tenant) => standingOf(before, tenant));
  const members = standings.filter(({ isMember }) => isMember);
  const joined = sortedUnique([...before.joined, ...members.map(({ name }) => name)]);
  const failure = failureAmong(before, standings);
  const change = { ...before, failure, joined, joinedAt: joined.length > before.joined.length ? now : before.joinedAt };

  const isRolling = standings.some(({ rollouts }) => rollouts.some(({ phase }) => !isOver(phase)));
  const { next, ...state } =
    members.length === 0
      ? ending(change, isRolling)
      : (stop(change, isRolling) ?? goOn(change, standings, policy, now));
  const status = statusOf(change, state, members, policy, now);
  if (!isOver(status.phase) || isRolling) return { change: { ...change, status }, next };

  // A namespace that gets it from now on goes through the stages again, at once where those have passed.
  const skipped = members.flatMap(({ name, isSkipped }) => (isSkipped ? name : []));
  const cancelled = members.length > 0 ? change.cancelled : undefined;
  return { change: { ...change, status, released: 0, joined: [], skipped, cancelled, paused: undefined } };
}

/** No namespace has the edit any longer. */
function ending({ failure, status }: StagedChange, isRolling: boolean): Step {
  if (isRolling)
    return { reason: 'Cancelling', message: 'No namespace has this edit now. Waiting for the last rollouts to end.' };
  if (failure) return { reason: 'RolledBack', message: `No namespace has this edit now. ${describeFailure(failure)}` };
  if (status && isOver(status.phase)) return { reason: status.reason, message: status.message };
  return { reason: 'Superseded', message: 'No namespace has this edit any longer.' };
}

function stop({ source, failure, paused, cancelled }: StagedChange, isRolling: boolean): Step | undefined {
  if (cancelled)
    return isRolling
      ? { reason: 'Cancelling', message: 'Cancelled. Waiting for the last rollouts to end.' }
      : { reason: 'CancelRequested', message: 'Cancelled in all namespaces, until their next change or restart.' };
  if (failure) {
    const message = `Stopped in all namespaces. ${describeFailure(failure)}\nIf that is the namespace's own fault: ${skipCommand(source, failure.namespace)}`;
    return { reason: 'StageFailed', message };
  }
  const message = `Paused in all namespaces. Go on with: ${command('resume', source, '')} -A`;
  return paused ? { reason: 'PauseRequested', message } : undefined;
}

function goOn(change: StagedChange, tenants: readonly TenantStanding[], { stageWait }: Policy, now: number): Step {
  const { source, released, joined, joinedAt = 0 } = change;
  const members = tenants.filter(({ isMember }) => isMember);
  const unfinished = members.filter(
    ({ stage, hasPassed, isSkipped }) => stage.index <= released && !hasPassed && !isSkipped,
  );
  if (unfinished.length > 0) return awaitTenants(source, unfinished);

  const [next] = members
    .map(({ stage }) => stage)
    .filter(({ index }) => index > released)
    .sort((a, b) => a.index - b.index);
  if (!next)
    return {
      reason: members.some(({ hasPassed }) => hasPassed) ? 'Restarted' : 'Unproven',
      message: describeOutcome(members),
    };

  const others = tenants.filter(
    ({ isMember, stage }) => !isMember && stage.index >= released && stage.index < next.index,
  );
  const dropout = others.find(({ name, hasPassed, isSkipped }) => joined.includes(name) && !hasPassed && !isSkipped);
  if (dropout)
    return stuck(source, dropout.stage.name, dropout.name, 'the edit was taken out again before it had passed there.');

  const lacking = others.filter(
    ({ stage, isSkipped }) => !isSkipped && members.every((one) => one.stage.index !== stage.index),
  );
  const until = joinedAt + stageWait;
  if (lacking.length === 0 || now >= until)
    return { reason: 'Starting', message: `The stage ${next.name} is about to begin.`, next };
  const stages = enumerate([...new Set(lacking.map(({ stage }) => stage.name))]);
  return {
    reason: 'AwaitingStage',
    message: `No namespace of ${stages} has this edit. Unless one gets it, the stage ${next.name} begins at ${describeTime(until)}.`,
    until: new Date(until).toISOString(),
  };
}

/** A stage stands as its most urgent rollout does. One that has ended without passing will not move by itself. */
function awaitTenants(source: string, unfinished: readonly TenantStanding[]): Step {
  const rollouts = unfinished.flatMap((tenant) => tenant.rollouts).filter(({ reason }) => reason !== 'Restarted');
  const isStuck = ({ phase }: StagedRollout): boolean => !['Pending', 'Rolling', 'Waiting'].includes(phase);
  const [first] = [...byUrgency(rollouts.filter(isStuck)), ...byUrgency(rollouts)];
  if (!first) return { reason: 'Starting', message: 'Starting.' };
  const { stage, namespace, target, phase, reason, message } = first;
  const standing = `${target} is ${phase} (${reason}). ${truncate(message, LONGEST_QUOTE)}`;
  if (isStuck(first)) {
    const step = stuck(source, stage, namespace, standing);
    return phase === 'Blocked' || phase === 'Held' ? { ...step, reason } : step;
  }
  const lead = `The stage ${stage} has ${count(unfinished.length, 'namespace')} to go.`;
  // Its record has yet to show the release, or it waits for another change too.
  return reason === 'AwaitingStage'
    ? { reason: 'Starting', message: lead }
    : { reason, message: `${lead} In ${namespace}, ${standing}` };
}

function stuck(source: string, stage: string, namespace: string, why: string): Step {
  const message = `The stage ${stage} waits for ${namespace}, where ${why}\nTo go on without it: ${skipCommand(source, namespace)}`;
  return { reason: 'NamespaceStuck', message };
}

function skipCommand(source: string, namespace: string): string {
  return command('skip namespace', source, namespace);
}

function describeFailure({ stage, namespace, workload, message }: StageFailure): string {
  return `It failed in the stage ${stage}, in ${workload} of ${namespace}: ${truncate(message, LONGEST_QUOTE)}`;
}

function describeOutcome(members: readonly TenantStanding[]): string {
  const skipped = members.flatMap(({ name, hasPassed }) => (hasPassed ? [] : name));
  const passed = `It has passed in ${count(members.length - skipped.length, 'namespace')}.`;
  return skipped.length > 0 ? `${passed} Skipped: ${enumerate(skipped)}.` : passed;
}

function statusOf(
  change: StagedChange,
  state: State,
  members: readonly TenantStanding[],
  policy: Policy,
  now: number,
): StagedStatus {
  const { source, status: was } = change;
  const phase = phaseOf(state.reason);
  const rollouts = members
    .toSorted((a, b) => a.stage.index - b.stage.index || compareText(a.name, b.name))
    .flatMap((member) => member.rollouts);
  const causes = mergeCauses(rollouts.flatMap(({ causes = [] }) => causes.filter((cause) => cause.source === source)));
  const progressOf = (some: readonly TenantStanding[]): StageStatus['progress'] => ({
    done: some.filter(({ hasPassed }) => hasPassed).length,
    total: some.length,
  });
  const stages = policy.stages.map(({ name }, index): StageStatus => {
    const own = members.filter(({ stage }) => stage.index === index);
    const [first] = byUrgency(own.flatMap((member) => member.rollouts));
    return { name, phase: first?.phase, reason: first?.reason, progress: progressOf(own) };
  });
  return {
    ...state,
    phase,
    progress: progressOf(members),
    causes: causes.length > 0 ? causes : was?.causes,
    stages,
    workloads: byUrgency(rollouts)
      .slice(0, MOST_PARTS)
      .map(({ target, namespace, stage, phase, reason }) => ({ target, namespace, stage, phase, reason })),
    startedAt: was && (isOver(phase) || !isOver(was.phase)) ? was.startedAt : new Date(now).toISOString(),
    since: was?.phase === phase ? was.since : formatTime(now),
  };
}

/** As the CLI, the query and the webhooks show it. */
export function statusOfStagedChange({ source, status, requests, createdAt }: StagedChange): DatedStatus {
  const subject = { target: source, namespace: '', requests: requests.length > 0 ? requests : undefined };
  if (status) return { ...subject, ...omit(status, ['since']) };
  const starting = { phase: 'Pending', reason: 'Starting', message: 'Starting.' } as const;
  return { ...subject, ...starting, progress: { done: 0, total: 0 }, startedAt: formatTime(createdAt) };
}

/** A failure is one piece of news, whatever becomes of the change after it. */
export function eventOfStagedChange(change: StagedChange, hasLasted: boolean): Notification['event'] | undefined {
  return change.failure ? 'halted' : eventOf(statusOfStagedChange(change), hasLasted);
}
