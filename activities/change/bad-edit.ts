/** One bad edit is one Event and one notification, however many consumers fail on it. */
import { PODS } from '../../kube/resources.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { readPolicy } from '../../kube/restart/observation.js';
import { badEditOf } from '../../model/change/summary.js';
import { compareText, sortedUnique } from '../../model/collections.js';
import { fingerprint } from '../../model/fingerprint.js';
import type { SourceId } from '../../model/kube/reference.js';
import { webhooksFor } from '../../model/policy/policy.js';
import { describeReturn } from '../../model/restart/gates/known-bad.js';
import { workloadOf, type RestartRecord } from '../../model/restart/record/record.js';
import { statusOfRecord } from '../../model/restart/record/summary.js';
import { comebackOf, describeReaders } from '../../model/rollback/comeback.js';
import type { History } from '../../model/source/history.js';
import { retryToken } from '../../model/source/revisions.js';
import { describeCauses } from '../../model/status/cause.js';
import type { Status } from '../../model/status/status.js';
import type { WorkloadRef } from '../../model/workload/workload.js';
import { tellOnSource } from '../source-event.js';

export interface BadEdit {
  /** Another for each edit, and for each time that a person has it tried again. */
  id: string;
  /** Of the first workload that failed on it, unless it is known bad content that has come back. */
  workload?: WorkloadRef;
  status: Status;
  run?: string;
}

export function findBadEdit(source: SourceId, records: readonly RestartRecord[]): BadEdit | undefined {
  const failed = records.filter((record) => badEditOf(record) === source);
  const [first] = failed.sort((a, b) => compareText(a.status?.since ?? '', b.status?.since ?? ''));
  const status = first && statusOfRecord(first);
  if (!first || !status) return undefined;
  const retries = sortedUnique(records.flatMap(({ request }) => request?.id ?? []));
  return {
    id: fingerprint([status.causes?.[0]?.at, retries]),
    workload: workloadOf(first),
    status,
    run: first.status?.run,
  };
}

/** `status` is the change's. A person who has asked for another try knows already. */
export function findComeback(
  { cache }: ClusterContext,
  history: History | undefined,
  records: readonly RestartRecord[],
  status: Status,
): BadEdit | undefined {
  const at = comebackOf(history);
  const log = history?.revisionLog;
  if (!log || at === undefined) return undefined;
  const token = retryToken(history.source, log);
  if (records.some(({ request }) => request?.retries?.includes(token))) return undefined;
  const message = `${describeReturn(history, log)} ${describeReaders(history, cache.of(PODS).list(history.namespace))}`;
  return { id: fingerprint(['back', at]), status: { ...status, phase: 'Held', reason: 'KnownBad', message } };
}

/** Returns whether there are webhooks to tell too. */
export async function reportBadEdit(
  context: ClusterContext,
  namespace: string,
  source: SourceId,
  { status, workload }: BadEdit,
): Promise<boolean> {
  const message = `${describeCauses(status.causes)} ${status.target} has halted (${status.reason}): ${status.message}`;
  // The source's reconciler has made the Event of content that came back.
  if (workload)
    await tellOnSource(context, namespace, source, {
      type: 'Warning',
      reason: 'RolloutHalted',
      message,
      id: status.causes?.[0]?.at ?? '',
    });
  return webhooksFor(await readPolicy({ ...context, reader: context.cache }), namespace, status.stage).length > 0;
}
