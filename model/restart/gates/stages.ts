/** A workload's side of a staged change. What it says names no other namespace. */
import { sortedUnique } from '../../collections.js';
import { nameOf } from '../../kube/object.js';
import { editedAt, hasEdit, lastReleased, stagedChangeOf, type StagedChange } from '../../source/staged-change.js';
import { isOver, phaseOf, type Reason } from '../../status/status.js';
import { isGoingBack, type Classification, type SourceChange } from '../classify.js';
import { requestsOf } from '../record/past-rollouts.js';
import { isOpen, type RecordStatus } from '../record/record.js';
import type { Obstacle, RolloutState } from '../step.js';
import { howToSkip } from './skips.js';

/** Going back to content that has passed must not wait, and under yolo mode nothing does. */
function stagedEdits(state: Classification): SourceChange[] {
  return state.staging && !state.policy.yolo && !isGoingBack(state) ? state.causes : [];
}

function isPartOf(change: StagedChange, source: string, key: string): boolean {
  return change.source === source && change.keys.some((one) => one.key === key);
}

/** Those that a replacement would bring to this workload. A later edit of another key does not get one past its stage. */
export function pendingChanges(state: Classification): StagedChange[] {
  const edits = stagedEdits(state);
  return (state.staging?.changes ?? []).filter((change) =>
    edits.some(({ history, keys }) => keys.some((key) => isPartOf(change, history.source, key))),
  );
}

/** The changes that have yet to be made for its edits, since no other namespace has had them. */
export function missingChanges(state: Classification): StagedChange[] {
  const known = [...(state.staging?.changes ?? [])];
  const { length } = known;
  for (const { history, keys } of stagedEdits(state))
    for (const key of keys)
      if (!known.some((change) => isPartOf(change, history.source, key))) known.push(stagedChangeOf(history, key));
  return known.slice(length);
}

function isReleased({ staging, policy }: Classification, change: StagedChange): boolean {
  return (staging?.stage.index ?? 0) <= lastReleased(change, policy.stages);
}

/** The workload that failed goes on, so that a fix to another key, or to its surroundings, can clear the failure. */
export function failedStage(state: RolloutState): Obstacle | undefined {
  const { workload } = state;
  const isOwn = ({ failure }: StagedChange): boolean =>
    failure?.namespace === workload.namespace && failure.workload === nameOf(workload);
  const { source, failure } =
    pendingChanges(state).find((change) => change.failure && !(isOwn(change) && isReleased(state, change))) ?? {};
  if (!failure) return undefined;
  return `This edit of ${source} has failed in the stage ${failure.stage}, so it goes no further. Correct it where it comes from.`;
}

/** A later edit or a restart is not cancelled with it, and must not bring it along. */
export function pausedStage(state: RolloutState): Obstacle | undefined {
  const { source, paused } = pendingChanges(state).find((change) => change.paused ?? change.cancelled) ?? {};
  if (!source) return undefined;
  return paused
    ? `This edit of ${source} is paused in all stages. It goes on when it is resumed there.`
    : `New pods would get an edit of ${source} that was cancelled in all stages. Take that edit out, or have it resumed there.`;
}

export function pendingStage(state: RolloutState): Obstacle | undefined {
  const { stage } = state.staging ?? {};
  const { source } =
    pendingChanges(state).find((change) => !isReleased(state, change)) ?? missingChanges(state)[0] ?? {};
  if (!stage || !source) return undefined;
  return `This edit of ${source} goes stage by stage, and waits for the stage ${stage.name} to begin. ${howToSkip(state, 'stage')}`;
}

/** Like any cancel, it covers no later edit and no restart. */
export function isCancelledInAllStages(state: Classification): boolean {
  const { staging, record, sources, requested, changedAt } = state;
  const cancelled = staging?.changes.filter((change) => change.cancelled) ?? [];
  const isIn = (change: StagedChange): boolean =>
    pendingChanges(state).includes(change) ||
    (isOpen(record) && record.status?.stagedChanges?.includes(change.name) === true);
  const isLatest = (change: StagedChange): boolean =>
    sources.some(({ history }) => hasEdit(history, change) && editedAt(history, change) >= changedAt);
  return !requested && cancelled.some((change) => isIn(change) && isLatest(change));
}

/** Its rollout was cancelled with the whole change, and not by itself, and that change goes on again. */
export function isResumedInAllStages({ staging, record }: Classification): boolean {
  const own = staging?.changes.filter(({ name }) => record.status?.stagedChanges?.includes(name)) ?? [];
  const wasAsked = requestsOf(record)?.some(({ control }) => control === 'cancel');
  return !isOpen(record) && !wasAsked && own.length > 0 && own.every(({ cancelled }) => !cancelled);
}

/** What the gates go by, so that only a change to this wakes a rollout. */
export function stageFacts(state: Classification): unknown {
  const changes = pendingChanges(state).map((change) => {
    const { name, paused, cancelled, failure } = change;
    return [name, isReleased(state, change), paused, cancelled, failure?.at];
  });
  return [state.staging?.stage.name, missingChanges(state).length, changes];
}

/** A rollout stays a part of a change for as long as its source has the edit, so that its ending counts for that. */
export function stageAfter(state: RolloutState, reason: Reason): Pick<RecordStatus, 'stage' | 'stagedChanges'> {
  const { staging, stored, checkpoint, policy, workload } = state;
  const before = (isOpen(stored) && stored.status?.stagedChanges) || [];
  const changeOf = (name: string): StagedChange | undefined => staging?.changes.find((change) => change.name === name);
  // An invalid AutoApplyConfig may be the one that has the stages.
  const keepsAll = reason === 'UpToDate' || reason === 'Excluded' || policy.problems.length > 0;
  const kept = before.filter((name) => keepsAll || changeOf(name));
  const pending = pendingChanges(state).filter(({ cancelled }) => !cancelled || reason === 'CancelRequested');
  const names = sortedUnique([...kept, ...[...pending, ...missingChanges(state)].map(({ name }) => name)]);
  // A change no longer speaks for a namespace that it has skipped.
  const isSkipped = names.every((name) => changeOf(name)?.skipped.includes(workload.namespace));
  if (names.length > 0) return { stage: isSkipped ? undefined : staging?.stage.name, stagedChanges: names };
  // The failure has been told of, so the end of its undo is not.
  const past = stored.history?.at(-1);
  const isMending = before.length > 0 || (past?.stagedChanges && Date.parse(past.endedAt) > checkpoint.startedAt);
  return isMending && isOver(phaseOf(reason)) ? { stage: staging?.stage.name } : {};
}
