import { compareText } from '../collections.js';
import { requestsOf } from '../restart/record/past-rollouts.js';
import { isOpen, type RestartRecord } from '../restart/record/record.js';
import { ownRequests } from '../restart/record/requests.js';
import { statusOfRecord, type DatedStatus } from '../restart/record/summary.js';
import { mergeCauses } from '../status/cause.js';
import { describeRequest } from '../status/control.js';
import { isOver, phaseOf, type State, type Status } from '../status/status.js';
import { byUrgency, stateOfChange } from './members.js';

const MOST_PARTS = 100;

/** The sources whose changes the record's latest rollout belongs to. */
export function sourcesOfRecord(record: RestartRecord): string[] {
  const requested = ownRequests(record).flatMap(({ change }) => change ?? []);
  return [...new Set([...(record.status?.sources ?? []), ...requested])];
}

/** Those still at work on the source, and those that have ended the same edit or request as the last to begin. */
export function membersOfChange(source: string, records: readonly RestartRecord[]): RestartRecord[] {
  const concerned = records.filter((record) => sourcesOfRecord(record).includes(source));
  const startOf = ({ status }: RestartRecord): number => status?.checkpoint?.startedAt ?? 0;
  const originOf = ({ status, request }: RestartRecord): string | undefined =>
    status?.causes?.find((cause) => cause.source === source)?.at ?? request?.id;
  const [latest] = concerned.toSorted((a, b) => startOf(b) - startOf(a));
  return concerned.filter(
    (record) => isOpen(record) || ownRequests(record).length > 0 || (latest && originOf(record) === originOf(latest)),
  );
}

export function statusOfChange(source: string, records: readonly RestartRecord[]): DatedStatus | undefined {
  const members = membersOfChange(source, records);
  const parts = members.flatMap((record) => statusOfRecord(record) ?? []);
  const [first] = parts.toSorted((a, b) => compareText(a.startedAt, b.startedAt));
  if (!first) return undefined;
  const summed = stateOfChange(parts);
  const undo = members.map(({ status }) => status?.checkpoint?.undos?.[source]).findLast(Boolean);
  const state: State =
    undo && phaseOf(summed.reason) === 'Completed' ? { reason: 'RolledBack', message: undo } : summed;
  const warnings = [...new Set(parts.flatMap((part) => part.warnings ?? []))].slice(0, 5);
  return {
    target: source,
    namespace: first.namespace,
    phase: phaseOf(state.reason),
    ...state,
    progress: { done: parts.filter(({ phase }) => isOver(phase)).length, total: parts.length },
    ...originOfChange(source, members),
    warnings: warnings.length > 0 ? warnings : undefined,
    workloads: byUrgency(parts)
      .slice(0, MOST_PARTS)
      .map(({ target, phase, reason }) => ({ target, phase, reason })),
    startedAt: first.startedAt,
  };
}

/** The edit behind a change, and the latest requests that its workloads have taken up. */
export function originOfChange(source: string, members: readonly RestartRecord[]): Pick<Status, 'causes' | 'requests'> {
  const causes = members.flatMap(({ status }) => status?.causes?.filter((cause) => cause.source === source) ?? []);
  const requests = new Map(members.flatMap((one) => requestsOf(one) ?? []).map((one) => [describeRequest(one), one]));
  const latest = [...requests.values()].sort((a, b) => compareText(a.at, b.at)).slice(-10);
  return { causes: mergeCauses(causes), requests: latest.length > 0 ? latest : undefined };
}
