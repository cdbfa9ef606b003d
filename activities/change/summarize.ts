import pMap from 'p-map';
import { HISTORIES, RECORDS } from '../../kube/resources.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { findUnbegun, NOT_BEGUN } from '../../kube/restart/unbegun.js';
import { findRenameFailures, readStates } from '../../kube/rollback/failures.js';
import type { FollowedMember } from '../../model/change/members.js';
import { statusOfChange } from '../../model/change/summary.js';
import { nameOf } from '../../model/kube/object.js';
import type { SourceId } from '../../model/kube/reference.js';
import { isOpen, recordName, type RestartRecord } from '../../model/restart/record/record.js';
import { ownRequests } from '../../model/restart/record/requests.js';
import { renameToUndo } from '../../model/rollback/renames.js';
import { changesOf, coverageOf, historyName } from '../../model/source/history.js';
import type { Coverage } from '../../model/status/control.js';
import type { Status } from '../../model/status/status.js';
import { findBadEdit, findComeback, type BadEdit } from './bad-edit.js';
import { findTrial } from './canary.js';
import { followMember } from './members.js';

export interface ChangeRef {
  namespace: string;
  source: SourceId;
  /** A rollout that ended before this time belongs to an earlier change. */
  since: number;
}

export interface ChangeSummary {
  status: Status;
  members: FollowedMember[];
  /** The edits that the status shows. */
  covers: Coverage;
  /** Some workload has a rollout that no record tells of yet. */
  hasUnbegun: boolean;
  /** Set while the change has yet to pass a canary. */
  trial?: 'unchosen' | 'chosen';
  badEdit?: BadEdit;
  /** A failure is laid to this change, and it can be undone. */
  isUndoDue: boolean;
}

/** Sums a change up from the records of its workloads. */
export async function summarizeChange(
  context: ClusterContext,
  change: ChangeRef,
  joined: FollowedMember[],
): Promise<ChangeSummary> {
  const { namespace, source } = change;
  const records = context.cache.of(RECORDS);
  const history = context.cache.of(HISTORIES).get(namespace, historyName(source));
  const recordOf = (member: FollowedMember): RestartRecord | undefined => records.get(namespace, recordName(member));
  const followed = await pMap(joined, (member) => followMember(member, recordOf(member)), { concurrency: 4 });
  const members = followed.filter((member) => member !== undefined);
  const own = records.list(namespace).filter((record) => belongsTo(change, record));

  const unrecorded = new Map(history ? await findUnbegun({ ...context, reader: context.cache }, history, own) : []);
  for (const member of members) {
    if (unrecorded.has(nameOf(member))) continue;
    const record = recordOf(member);
    unrecorded.set(nameOf(member), member.ending ?? (isOpen(record) ? record?.status : undefined) ?? NOT_BEGUN);
  }

  const renamed = await readStates(context, context.cache, findRenameFailures(context, namespace, source));
  // A request to the change is on its way to the history, and this summary may be shown after it has got there.
  const shown = own.map((record) => ({ ...record, pendingRequests: ownRequests(record) }));
  const status = statusOfChange({ ...change, members: shown, history, unrecorded });
  return {
    status,
    members,
    covers: {
      ...coverageOf(
        history,
        own.flatMap(({ status }) => status ?? []),
      ),
      ...changesOf([{ history }]),
    },
    hasUnbegun: [...unrecorded.values()].includes(NOT_BEGUN),
    trial: await findTrial(context, namespace, source),
    badEdit: findComeback(context, history, own, status) ?? findBadEdit(source, own),
    isUndoDue: history?.revisionLog?.undoDue === true || renamed.some((state) => renameToUndo(state)),
  };
}

function belongsTo({ source, since }: ChangeRef, record: RestartRecord): boolean {
  const { sources = [], updatedAt = 0 } = record.status ?? {};
  return sources.includes(source) && (isOpen(record) || updatedAt >= since);
}
