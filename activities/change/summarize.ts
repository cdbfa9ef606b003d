import pMap from 'p-map';
import { HISTORIES, PODS, RECORDS } from '../../kube/resources.js';
import { distinctWorkloads } from '../../kube/restart/consumers.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { observe } from '../../kube/restart/observation.js';
import { ownerOf } from '../../kube/restart/owners.js';
import { mapInTurns } from '../../kube/turns.js';
import { byUrgency, stateOfChange, type FollowedMember } from '../../model/change/members.js';
import { originOfChange } from '../../model/change/summary.js';
import { nameOf } from '../../model/kube/object.js';
import type { SourceId } from '../../model/kube/reference.js';
import { classifyPods } from '../../model/restart/classify.js';
import { isOpen, recordName, type RestartRecord } from '../../model/restart/record/record.js';
import { needsRollout } from '../../model/restart/waking.js';
import { rollbackNotes, withRollback } from '../../model/rollback/undo.js';
import type { ChangeRequest } from '../../model/source/change-request.js';
import { historyName, lastEditOf, pinnedPods, type History } from '../../model/source/history.js';
import { isOver, phaseOf, type Part, type Progress, type State, type Status } from '../../model/status/status.js';
import { truncate } from '../../model/text.js';
import { followMember } from './members.js';

export interface ChangeRef {
  namespace: string;
  source: SourceId;
  /** A rollout that ended before this time belongs to an earlier change. */
  since: number;
}

export interface ChangeSummary extends Pick<Status, 'causes' | 'requests'> {
  state: State;
  progress: Progress;
  /** The most urgent workloads. */
  parts: Part[];
  members: FollowedMember[];
  seen: ChangeRequest['seen'];
  /** Some workload is on the move, or has a rollout that no record tells of yet. */
  pace: 'waiting' | 'moving' | 'starting';
  /** The leader has laid a failure to this change, and it can be undone. */
  isUndoDue: boolean;
  /** What was undone, or why nothing was. */
  warnings: string[];
}

const MOST_PARTS = 100;
const NOT_BEGUN: State = { reason: 'Starting', message: 'Its rollout has yet to begin.' };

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

  const states = new Map<string, State>();
  for (const member of members) {
    const record = recordOf(member);
    states.set(nameOf(member), member.ending ?? (isOpen(record) ? record?.status : undefined) ?? NOT_BEGUN);
  }
  for (const { workload, status } of own)
    if (status && (!isOver(status.phase) || states.get(nameOf(workload)) !== NOT_BEGUN))
      states.set(nameOf(workload), status);
  if (history && [...states.values()].every(({ reason }) => isOver(phaseOf(reason))))
    for (const target of await findUnbegun(context, history)) states.set(target, NOT_BEGUN);

  const parts = [...states].map(([target, { reason, message }]) => ({
    target,
    phase: phaseOf(reason),
    reason,
    message,
  }));
  const state = withRollback(stateOfChange(parts), history?.revisionLog, change.since);
  const edits = [history ? lastEditOf(history) : 0, ...own.map(({ status }) => status?.changedAt ?? 0)];
  const isMoving = parts.some(({ phase }) => phase === 'Rolling');
  return {
    state: { ...state, message: truncate(state.message, 1000) },
    progress: { done: parts.filter(({ phase }) => isOver(phase)).length, total: parts.length },
    parts: byUrgency(parts)
      .slice(0, MOST_PARTS)
      .map(({ target, phase, reason }) => ({ target, phase, reason })),
    ...originOfChange(source, own),
    members,
    seen: { changes: history?.changes ?? 0, changedAt: Math.max(...edits) },
    pace: [...states.values()].includes(NOT_BEGUN) ? 'starting' : isMoving ? 'moving' : 'waiting',
    isUndoDue: history?.revisionLog?.undoDue ?? false,
    warnings: isOver(phaseOf(state.reason)) ? [] : rollbackNotes(history?.revisionLog),
  };
}

function belongsTo({ source, since }: ChangeRef, record: RestartRecord): boolean {
  const { sources = [], updatedAt = 0 } = record.status ?? {};
  return sources.includes(source) && (isOpen(record) || updatedAt >= since);
}

/** The workloads that this source has made stale, and whose records have yet to say so. */
async function findUnbegun(context: ClusterContext, history: History): Promise<string[]> {
  const { cache } = context;
  const pinned = new Set(pinnedPods(history));
  const pods = cache
    .of(PODS)
    .list(history.namespace)
    .filter(({ uid }) => pinned.has(uid));
  const owners = distinctWorkloads(await Promise.all(pods.map((pod) => ownerOf(cache, pod))));
  const unbegun = await mapInTurns(owners, async (ref) => {
    const observed = await observe({ ...context, reader: cache }, ref);
    const state = observed && classifyPods(observed, Date.now());
    const isDue = state?.causes.some((cause) => cause.history.source === history.source) && needsRollout(state);
    return isDue ? [nameOf(ref)] : [];
  });
  return unbegun.flat();
}
