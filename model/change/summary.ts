import { compareText, groupBy } from '../collections.js';
import { requestsOf } from '../restart/record/past-rollouts.js';
import { isOpen, isUnstarted, type RestartRecord } from '../restart/record/record.js';
import { ownRequests } from '../restart/record/requests.js';
import { statusOfRecord, type DatedStatus } from '../restart/record/summary.js';
import { describeUntried } from '../rollback/awaited.js';
import { rollbackNotes, undoSince } from '../rollback/undo.js';
import type { History } from '../source/history.js';
import { mergeCauses } from '../status/cause.js';
import { describeRequest } from '../status/control.js';
import { isBadEdit, isOver, isWorrying, phaseOf, type State, type Status } from '../status/status.js';
import { truncate } from '../text.js';
import { byUrgency, stateOfChange } from './members.js';

const MOST_PARTS = 100;

/** The sources whose changes the record's latest rollout belongs to. */
export function sourcesOfRecord(record: RestartRecord): string[] {
  const requested = ownRequests(record).flatMap(({ change }) => change ?? []);
  return [...new Set([...(record.status?.sources ?? []), ...requested])];
}

/** Those still at work on the source, and those of the same edit or request as the last to begin, or that overlap them. */
export function membersOfChange(source: string, records: readonly RestartRecord[]): RestartRecord[] {
  const startOf = ({ status }: RestartRecord): number => status?.checkpoint?.startedAt ?? 0;
  const originOf = ({ status, request }: RestartRecord): string | undefined =>
    status?.causes?.find((cause) => cause.source === source)?.at ?? request?.id;
  const concerned = records.filter((record) => sourcesOfRecord(record).includes(source));
  const [latest] = concerned.toSorted((a, b) => startOf(b) - startOf(a));
  const isCurrent = (record: RestartRecord): boolean =>
    isOpen(record) || ownRequests(record).length > 0 || (latest !== undefined && originOf(record) === originOf(latest));
  const began = Math.min(...concerned.filter((one) => isCurrent(one) && ownRequests(one).length === 0).map(startOf));
  return concerned.filter((record) => isCurrent(record) || (record.status?.updatedAt ?? 0) >= began);
}

export interface ChangeFacts {
  namespace: string;
  source: string;
  members: readonly RestartRecord[];
  history?: History;
  /** By workload, what is known of those whose records tell of no open rollout. */
  unrecorded?: ReadonlyMap<string, State>;
  since?: number;
}

/** The one summary of a change, for its workflow and for a client that has no Temporal. */
export function statusOfChange({ namespace, source, members, history, unrecorded, since }: ChangeFacts): DatedStatus {
  const recorded = members.flatMap((record) => statusOfRecord(record) ?? []);
  const states = new Map<string, State>(recorded.map((status) => [status.target, status]));
  for (const [target, state] of unrecorded ?? []) {
    const known = states.get(target);
    if (!known || (isOver(phaseOf(known.reason)) && !isOver(phaseOf(state.reason)))) states.set(target, state);
  }
  const parts = [...states]
    .sort(([a], [b]) => compareText(a, b))
    .map(([target, { reason, message }]) => ({ target, phase: phaseOf(reason), reason, message }));
  const began = Math.min(since ?? Infinity, ...recorded.map(({ startedAt }) => Date.parse(startedAt)));

  const log = history?.revisionLog;
  const summed = stateOfChange(parts);
  const origin = originOfChange(source, members);
  const editedAt = (origin.causes ?? []).flatMap(({ at }) => (at === undefined ? [] : Date.parse(at)));
  const untried = history && describeUntried(history, Math.min(began, ...editedAt));
  const undo =
    untried ??
    undoSince(log, began) ??
    members.map(({ status }) => status?.checkpoint?.undos?.[source]).findLast(Boolean);
  // A change that was undone has not landed, however healthy its workloads are now.
  const { reason, message }: State =
    undo && phaseOf(summed.reason) === 'Completed' ? { reason: 'RolledBack', message: undo } : summed;
  const untaken = [...new Set(recorded.flatMap(({ warnings = [] }) => warnings))].slice(0, 5);
  const warnings = [...untaken, ...(isOver(phaseOf(reason)) ? [] : rollbackNotes(log))];
  return {
    target: source,
    namespace,
    phase: phaseOf(reason),
    reason,
    message: truncate(message, 1000),
    progress: { done: parts.filter(({ phase }) => isOver(phase)).length, total: parts.length },
    ...(!untried && origin),
    warnings: warnings.length > 0 ? warnings : undefined,
    stage: recorded.find(({ stage }) => stage)?.stage,
    workloads: byUrgency(parts)
      .slice(0, MOST_PARTS)
      .map(({ target, phase, reason }) => ({ target, phase, reason })),
    startedAt: new Date(began === Infinity ? 0 : began).toISOString(),
  };
}

/** Whether the source's revisions may have something to add to what these records say. */
export function mayBeUndone(members: readonly RestartRecord[]): boolean {
  const begun = members.filter((record) => !isUnstarted(record));
  return begun.some(({ status }) => status && (isWorrying(status.phase) || status.checkpoint?.undos));
}

/** The edit behind a change, and the latest requests that its workloads have taken up. */
function originOfChange(source: string, members: readonly RestartRecord[]): Pick<Status, 'causes' | 'requests'> {
  const causes = members.flatMap(({ status }) => status?.causes?.filter((cause) => cause.source === source) ?? []);
  const requests = new Map(members.flatMap((one) => requestsOf(one) ?? []).map((one) => [describeRequest(one), one]));
  const latest = [...requests.values()].sort((a, b) => compareText(a.at, b.at)).slice(-10);
  return { causes: mergeCauses(causes), requests: latest.length > 0 ? latest : undefined };
}

/** The edit that a workload has halted on. Where several came together, the first stands for all. */
export function badEditOf({ status }: RestartRecord): string | undefined {
  return status && isBadEdit(status) ? status.causes?.[0]?.source : undefined;
}

/** The workloads whose trouble is with an edit that another, earlier by name, has failed on too. */
export function repeatedFailures(troubled: readonly RestartRecord[]): RestartRecord[] {
  const edited = troubled.filter(({ status }) => status?.causes?.length);
  const groups = groupBy(edited, ({ namespace, status }) => `${namespace}/${status?.causes?.[0]?.source ?? ''}`);
  return [...groups.values()].flatMap((group) => group.toSorted((a, b) => compareText(a.name, b.name)).slice(1));
}
