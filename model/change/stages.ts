/** Where a staged change stands, and which stage goes next. */
import { sortedUnique } from '../collections.js';
import { SECOND } from '../duration.js';
import { whyInvalid, type Policy } from '../policy/policy.js';
import type { Stage } from '../policy/stages.js';
import {
  isStopped,
  lastReleased,
  type StagedChange,
  type StagedStatus,
  type StageFailure,
} from '../source/staged-change.js';
import { command, isEcho, isHaltForHealth, isOver, isWorrying, type State } from '../status/status.js';
import { count, describeTime, enumerate, truncate } from '../text.js';
import { byUrgency } from './members.js';
import { statusAfter } from './staged-status.js';
import { failureAmong, standingOf, type StagedRollout, type Tenant, type TenantStanding } from './tenants.js';

const LONGEST_QUOTE = 600;

interface Step extends State {
  /** The stage whose turn has come. */
  next?: Stage;
}

export interface Survey {
  /** With all that the tenants have shown since. */
  change: StagedChange & { status: StagedStatus };
  next?: Stage;
}

/** What a staged change is judged by. */
export interface Fleet {
  /** All that have a source of its name, with the edit or without. */
  tenants: readonly Tenant[];
  changes: readonly StagedChange[];
  policy: Policy;
  now: number;
}

export function surveyStages(before: StagedChange, fleet: Fleet): Survey {
  const { policy, now } = fleet;
  // The AutoApplyConfig that cannot be read may be the one that has the stages.
  const invalid = whyInvalid(policy);
  if (invalid) return { change: { ...before, status: statusAfter(before, invalid, [], policy.stages, now) } };

  const tenants = fleet.tenants.map((tenant) => standingOf(before, tenant));
  const members = tenants.filter(({ isMember }) => isMember);
  const joined = sortedUnique([...before.joined, ...members.map(({ name }) => name)]);
  const failure = failureAmong(before, tenants);
  const change = { ...before, failure, joined, joinedAt: joined.length > before.joined.length ? now : before.joinedAt };

  const isRolling = tenants.some(hasOpenRollout);
  const { next, ...state } =
    members.length === 0 ? ending(change, isRolling) : (stop(change, isRolling) ?? goOn(change, tenants, fleet));
  const shown = tenants.filter(({ isMember, name }) => isMember || name === failure?.namespace);
  const status = statusAfter(change, state, shown, policy.stages, now);
  if (!isOver(status.phase) || isRolling) return { change: { ...change, status }, next };

  // A namespace that gets it from now on goes through the stages again, at once where those have passed.
  const afresh = {
    released: undefined,
    joined: [],
    joinedAt: undefined,
    paused: undefined,
    cancelled: members.length > 0 ? change.cancelled : undefined,
    skipped: members.flatMap(({ name, isSkipped }) => (isSkipped ? name : [])),
    resumedAt: before.skipped.length > 0 && !isOver(before.status?.phase ?? 'Pending') ? now : before.resumedAt,
  };
  return { change: { ...change, ...afresh, status } };
}

function hasOpenRollout({ rollouts }: TenantStanding): boolean {
  return rollouts.some(({ phase }) => !isOver(phase));
}

/** No namespace has the edit any longer. */
function ending({ failure, status }: StagedChange, isRolling: boolean): Step {
  if (isRolling)
    return { reason: 'Cancelling', message: 'No namespace has this edit now. Waiting for the last rollouts to end.' };
  if (failure) return { reason: 'RolledBack', message: `No namespace has this edit now. ${describeFailure(failure)}` };
  if (status && isOver(status.phase) && status.reason !== 'RolledBack')
    return { reason: status.reason, message: status.message };
  return { reason: 'Superseded', message: 'No namespace has this edit any longer.' };
}

function stop({ source, failure, paused, cancelled }: StagedChange, isRolling: boolean): Step | undefined {
  if (cancelled)
    return isRolling
      ? { reason: 'Cancelling', message: 'Cancelled. Waiting for the last rollouts to end.' }
      : {
          reason: 'CancelRequested',
          message: `Cancelled in all namespaces. No later edit or restart brings it to a pod. To go on after all: ${command('resume', source, '')} -A`,
        };
  if (failure) {
    const message = `Stopped in all namespaces. ${describeFailure(failure)} Fix or revert it where it comes from.\nIf that is the namespace's own fault: ${skipCommand(source, failure.namespace)}`;
    return { reason: 'StageFailed', message };
  }
  const message = `Paused in all namespaces. Go on with: ${command('resume', source, '')} -A`;
  return paused ? { reason: 'PauseRequested', message } : undefined;
}

function goOn(change: StagedChange, tenants: readonly TenantStanding[], fleet: Fleet): Step {
  const released = lastReleased(change, fleet.policy.stages);
  const members = tenants.filter(({ isMember }) => isMember);
  const behind = members.filter((one) => (one.isSkipped ? hasOpenRollout(one) : !one.hasPassed));
  const unfinished = behind.filter(({ stage, isSkipped }) => stage.index <= released && !isSkipped);
  if (unfinished.length > 0) return awaitTenants(change.source, unfinished);

  const later = behind.flatMap(({ stage }) => (stage.index > released ? stage : []));
  const [next] = later.sort((a, b) => a.index - b.index);
  const reason = members.some(({ hasPassed }) => hasPassed) ? 'Restarted' : 'Unproven';
  if (!next) return { reason, message: describeOutcome(members) };
  const earlier = tenants.filter(({ stage }) => stage.index >= released && stage.index < next.index);
  return (
    awaitAbsentees(change, earlier, next, fleet) ?? {
      reason: 'Starting',
      message: `The stage ${next.name} is about to begin.`,
      next,
    }
  );
}

/** The namespaces before the next stage that do not have the edit: it was taken out of them, or has yet to come. */
function awaitAbsentees(
  change: StagedChange,
  earlier: readonly TenantStanding[],
  next: Stage,
  { changes, policy, now }: Fleet,
): Step | undefined {
  const { source, joined, joinedAt = 0 } = change;
  const counted = earlier.filter(({ isSkipped }) => !isSkipped);
  const dropout = counted.find(({ name, hasEdit, hasPassed }) => joined.includes(name) && !hasEdit && !hasPassed);
  if (dropout)
    return stuck(source, dropout.stage.name, dropout.name, 'the edit was taken out again before it had passed there.');

  const reached = new Set(earlier.flatMap(({ isMember, stage }) => (isMember ? stage.name : [])));
  const lacking = [...new Set(counted.map(({ stage }) => stage.name))].filter((name) => !reached.has(name));
  if (lacking.length === 0) return undefined;
  const lead = `No namespace of ${enumerate(lacking)} has this edit.`;
  // An edit to one of its keys makes a new change of the others.
  if (
    reached.size === 0 &&
    change.released === undefined &&
    changes.some((one) => isStopped(one) && sharesValue(one, change))
  )
    return {
      reason: 'NamespaceStuck',
      message: `${lead} It has a value of a change that is stopped, so it waits until one does.`,
    };
  const until = Math.ceil((joinedAt + policy.stageWait) / SECOND) * SECOND;
  const message = `${lead} Unless one gets it, the stage ${next.name} begins at ${describeTime(until)}.`;
  return now < until ? { reason: 'AwaitingStage', message, until: new Date(until).toISOString() } : undefined;
}

function sharesValue(a: StagedChange, b: StagedChange): boolean {
  const isShared = a.keys.some(({ key, digest }) => b.keys.some((one) => one.key === key && one.digest === digest));
  return a.source === b.source && a.name !== b.name && isShared;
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
    const isTelling = isWorrying(phase) && !isOver(phase) && !isHaltForHealth(reason) && !isEcho(reason);
    return isTelling ? { ...step, reason } : step;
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

/** The advice that follows the cause is for one namespace, and may be out of date. */
function describeFailure({ stage, namespace, workload, message }: StageFailure): string {
  const [cause = ''] = message.split(/(?<=\.)\s/);
  return `It failed in the stage ${stage}, in ${workload} of ${namespace}: ${truncate(cause, LONGEST_QUOTE)}`;
}

function describeOutcome(members: readonly TenantStanding[]): string {
  const skipped = members.flatMap(({ name, hasPassed }) => (hasPassed ? [] : name));
  const passed = `It has passed in ${count(members.length - skipped.length, 'namespace')}.`;
  return skipped.length > 0 ? `${passed} Skipped: ${enumerate(skipped)}.` : passed;
}
