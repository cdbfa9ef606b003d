/** What a staged change shows of itself. */
import { omit } from 'es-toolkit';
import { compareText, partition } from '../collections.js';
import type { Stage } from '../policy/stages.js';
import type { DatedStatus } from '../restart/record/summary.js';
import type { StagedChange, StagedStatus } from '../source/staged-change.js';
import { mergeCauses } from '../status/cause.js';
import { eventOf, type Notification } from '../status/notification.js';
import { isOver, phaseOf, type StageStatus, type State } from '../status/status.js';
import { formatTime } from '../text.js';
import { byUrgency } from './members.js';
import type { TenantStanding } from './tenants.js';

const MOST_PARTS = 50;

export function statusAfter(
  change: StagedChange,
  state: State,
  members: readonly TenantStanding[],
  all: readonly Stage[],
  now: number,
): StagedStatus {
  const { source, failure, status: was } = change;
  const phase = phaseOf(state.reason);
  const rollouts = members
    .toSorted((a, b) => a.stage.index - b.stage.index || compareText(a.name, b.name))
    .flatMap((member) => member.rollouts);
  const causes = mergeCauses(rollouts.flatMap(({ causes = [] }) => causes.filter((cause) => cause.source === source)));
  const progressOf = (some: readonly TenantStanding[]): StageStatus['progress'] => ({
    done: some.filter(({ hasPassed }) => hasPassed).length,
    total: some.length,
  });
  const stages = all.map(({ name, index }): StageStatus => {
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
    workloads: partition(byUrgency(rollouts), ({ namespace }) => namespace === failure?.namespace)
      .flat()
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

export interface News {
  event: Notification['event'];
  /** Tells it from other news of that event. */
  key: string;
}

/** A failure is one piece of news, whatever becomes of the change after it. */
export function newsOf(change: StagedChange, hasLasted: boolean): News | undefined {
  const { failure } = change;
  if (failure) return { event: 'halted', key: `halted ${failure.namespace}/${failure.workload}` };
  const event = eventOf(statusOfStagedChange(change), hasLasted);
  return event && { event, key: event };
}
