/** How one namespace stands in a staged change, by its history and its records. */
import { nameOf } from '../kube/object.js';
import type { Stage } from '../policy/stages.js';
import type { RestartRecord } from '../restart/record/record.js';
import type { History } from '../source/history.js';
import { editedAt, hasEdit, type StagedChange, type StageFailure } from '../source/staged-change.js';
import type { Cause } from '../status/cause.js';
import { isHaltForHealth, isOver, type Part } from '../status/status.js';
import { byUrgency } from './members.js';

/** A namespace in a stage, with the history of its source of the change's name. */
export interface Tenant {
  name: string;
  stage: Stage;
  history: History | undefined;
  records: readonly RestartRecord[];
}

/** A workload's latest rollout of the change. */
export interface StagedRollout extends Required<Part> {
  message: string;
  causes?: Cause[];
  /** When it last moved. */
  at: number;
  /** It had no healthy pod before the edit, so its halt says nothing of that. */
  wasDown?: boolean;
}

export interface TenantStanding extends Pick<Tenant, 'name' | 'stage'> {
  hasEdit: boolean;
  /** It has the edit, and some workload is to roll that out, or has. */
  isMember: boolean;
  isSkipped: boolean;
  /** Every workload has run on it and stayed healthy. */
  hasPassed: boolean;
  /** The most urgent first. */
  rollouts: StagedRollout[];
}

export function standingOf(change: StagedChange, tenant: Tenant): TenantStanding {
  const { name, stage, history, records } = tenant;
  const gotAt = hasEdit(history, change) ? editedAt(history, change) : undefined;
  // Whatever came of these values the last time that it had them says nothing of this time.
  const rollouts = byUrgency(
    records
      .flatMap((record) => rolloutOf(change, tenant, record) ?? [])
      .filter(({ at, phase }) => at >= (gotAt ?? 0) || !isOver(phase)),
  );
  const telling = rollouts.filter(({ reason }) => !['UpToDate', 'Excluded', 'WorkloadDeleted'].includes(reason));
  return {
    name,
    stage,
    hasEdit: gotAt !== undefined,
    isMember: gotAt !== undefined && telling.length > 0,
    isSkipped: change.skipped.includes(name),
    hasPassed: telling.length > 0 && telling.every(({ reason }) => reason === 'Restarted'),
    rollouts: gotAt === undefined ? rollouts : telling,
  };
}

function rolloutOf({ name }: StagedChange, tenant: Tenant, record: RestartRecord): StagedRollout | undefined {
  const { status, history, workload } = record;
  const past = history?.findLast(({ stagedChanges }) => stagedChanges?.includes(name));
  const last = status?.stagedChanges?.includes(name)
    ? { ...status, at: status.updatedAt ?? 0, wasDown: status.checkpoint?.wasDown }
    : past && {
        ...past,
        at: Date.parse(past.endedAt),
        wasDown: undefined,
        phase: isOver(past.phase) ? past.phase : ('Cancelled' as const),
      };
  if (!last) return undefined;
  const { phase, reason, message, causes, at, wasDown } = last;
  const subject = { target: nameOf(workload), namespace: tenant.name, stage: tenant.stage.name };
  return { ...subject, phase, reason, message, causes, at, wasDown };
}

/** The first failure stands until that workload has passed after all, or its namespace is skipped. */
export function failureAmong(change: StagedChange, tenants: readonly TenantStanding[]): StageFailure | undefined {
  const { failure, resumedAt = 0, skipped } = change;
  const counted = tenants.filter(({ isSkipped }) => !isSkipped);
  if (failure && !skipped.includes(failure.namespace)) {
    const { isMember, rollouts = [] } = counted.find(({ name }) => name === failure.namespace) ?? {};
    const isMended = ({ target, reason, at }: StagedRollout): boolean =>
      target === failure.workload && reason === 'Restarted' && at > failure.at;
    if (!isMember || !rollouts.some(isMended)) return failure;
  }
  const [first] = counted
    .flatMap(({ isMember, rollouts }) =>
      rollouts.filter(({ phase, reason, at, wasDown }) =>
        isMember
          ? phase === 'Halted' && isHaltForHealth(reason) && !wasDown
          : reason === 'RolledBack' && at > resumedAt,
      ),
    )
    .sort((a, b) => a.at - b.at);
  if (!first) return undefined;
  const { stage, namespace, target: workload, message, at } = first;
  return { stage, namespace, workload, message, at };
}
