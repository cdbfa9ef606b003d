/** What a halted rollout proves about the changes behind it. In doubt, it proves nothing. */
import { sortedUnique } from '../collections.js';
import { nameOf } from '../kube/object.js';
import { readsOfSource } from '../policy/selection.js';
import { allReads, isServing } from '../restart/classify.js';
import { whySkipped, type ObservedSource } from '../restart/observation.js';
import { decide } from '../restart/decide.js';
import { describeFailedCheck } from '../restart/health/checks.js';
import { doubtOfCheck } from '../restart/health/readings.js';
import { healthOf, type RolloutState } from '../restart/step.js';
import { noticed, type History } from '../source/history.js';
import { currentOf, lastGoodOf, LONGEST_UNPROVEN, type Revision, type RevisionLog } from '../source/revisions.js';
import { changedKeys, type Content, type Source } from '../source/source.js';
import { asRecorded } from '../source/summarized.js';
import type { Reason } from '../status/status.js';
import { count, enumerate } from '../text.js';
import { hasPendingTemplate } from '../workload/workload.js';
import { sickBefore } from './health.js';

const SYMPTOMS: Partial<Record<Reason, string>> = {
  CrashLoop: 'keep crashing',
  HealthTimeout: 'do not become ready',
  CheckFailed: 'failed a check',
};

/** What the worker can vouch for. */
export interface Archive {
  logOf(history: History | undefined): RevisionLog | undefined;
  /** Nothing, unless the revision's snapshot is there and holds what it should. */
  contentOf(history: History, revision: Revision): Content | undefined;
}

/** A changed source that the failing pods read, with the keys on which no healthy pod of theirs runs. */
export interface Suspect {
  source: Source | undefined;
  history: History;
  log: RevisionLog | undefined;
  keys: string[];
}

export interface Failure {
  state: RolloutState;
  /** Such as "the new pods of deployment/web keep crashing". */
  symptom: string;
  suspects: Suspect[];
  /** Why the suspects may be innocent. */
  doubt?: string;
}

export function isFailure(reason: Reason | undefined): boolean {
  return reason !== undefined && reason in SYMPTOMS;
}

/** The record and the pods must agree, so a rollout that has since been paused, cancelled or edited is no failure. */
export function failedFor(state: RolloutState): Reason | undefined {
  const { status } = state.stored;
  if (!status || status.revision !== state.revision || !isFailure(status.reason)) return undefined;
  const { reason } = decide(state);
  return isFailure(reason) ? reason : undefined;
}

export function symptomOf(state: RolloutState, reason: Reason): string {
  const check = reason === 'CheckFailed' ? describeFailedCheck(state) : undefined;
  return `the new pods of ${nameOf(state.workload)} ${check ? `failed ${check}` : SYMPTOMS[reason]}`;
}

export function failureOf(state: RolloutState, archive: Archive): Failure | undefined {
  const reason = failedFor(state);
  if (!reason) return undefined;

  const witnesses = [...state.available].filter((pod) => reason !== 'CheckFailed' || state.stale.includes(pod));
  const changed = state.sources.flatMap((source) => changeOf(state, source, archive) ?? []);
  const unproven = changed.flatMap((change) => {
    const keys = change.keys.filter(
      (key) => !witnesses.some((pod) => healthOf(state, pod).hasRead(change.history.source, key)),
    );
    return keys.length > 0 ? [{ ...change, keys }] : [];
  });

  const symptom = symptomOf(state, reason);
  if (unproven.length === 0) return { state, symptom, suspects: changed, doubt: 'other pods of it run well on this' };
  return { state, symptom, suspects: unproven, doubt: doubtOf(state, reason, unproven) ?? doubtOfSources(state) };
}

/** What the workload reads of a source that is not known to be good. */
function changeOf(state: RolloutState, observed: ObservedSource, archive: Archive): Suspect | undefined {
  const { id, history } = observed;
  const log = archive.logOf(history);
  if (!history || whySkipped(state, observed) || (log && currentOf(log).verdict === 'Good')) return undefined;
  const source = observed.source === 'unreadable' ? undefined : observed.source;
  const good = log && lastGoodOf(log);
  const before = good && asRecorded(history, archive.contentOf(history, good));
  const isRolledOut = state.stored.status?.sources?.includes(id) === true;
  const changed = before ? changedKeys(before, history.content ?? new Map()) : isRolledOut ? history.edits.keys() : [];
  const then = new Map(
    [...changed].map((key) => [key, before ? (before.get(key) ?? '') : (history.edits.get(key)?.was ?? '')]),
  );
  const isNew = (key: string): boolean => isRolledOut || (history.edits.get(key)?.at ?? Infinity) >= provenUntil(state);
  const keys = noticed(
    readsOfSource(allReads(state.workload, state.live), state.workload.settings.selection, id),
    then,
    history.content,
  ).filter(isNew);
  return keys.length > 0 ? { source, history, log, keys } : undefined;
}

/** The workload has run well on earlier edits, even if some other consumer never took them. */
function provenUntil({ record, checkpoint }: RolloutState): number {
  const last = record.history?.findLast(({ reason }) => reason === 'Restarted');
  return Math.max(last ? Date.parse(last.endedAt) : 0, checkpoint.startedAt - LONGEST_UNPROVEN);
}

function doubtOfSources({ record: { update } }: RolloutState): string | undefined {
  const [added] = update?.added ?? [];
  return added && `it has begun to read ${added.source} too`;
}

/** Why the failure may have another cause than config. */
export function doubtOf(state: RolloutState, reason: Reason, suspects: Suspect[]): string | undefined {
  const { workload, record, live, stale, upToDate, analysis } = state;
  const doubt = reason === 'CheckFailed' ? doubtOfCheck(state) : undefined;
  if (doubt) return doubt;
  const failing =
    reason === 'CheckFailed' ? analysis.newPods : upToDate.filter((pod) => healthOf(state, pod).failsByItself);
  const gates = sortedUnique(upToDate.flatMap(({ closedGate }) => closedGate ?? []));
  if (failing.length === 0 && gates.length > 0) return `only the readiness gate ${enumerate(gates)} holds them back`;
  if (failing.length === 0) {
    const troubles = sortedUnique(
      upToDate.flatMap(({ trouble }) => trouble?.replace(/^Err(?=ImagePull$)|BackOff$/, '') ?? []),
    );
    return `no new pod has got as far as running${troubles.length > 0 ? ` (${troubles.join(', ')})` : ''}`;
  }
  const sick = Math.min(...suspects.map(({ log }) => (log ? sickBefore(log, state) : Infinity)));
  if (failing.length <= sick && sick < Infinity) return `it had ${count(sick, 'pod')} down before the change`;
  if (stale.length > 0 && !stale.some((pod) => isServing(state, pod))) return 'its old pods are down as well';

  const isOwnUpdate = record.update
    ? !record.update.isConfigOnly
    : hasPendingTemplate(workload, live) && record.stamp?.revision !== state.revision;
  const hasNewImage = stale.length > 0 && failing.every((pod) => stale.every(({ images }) => images !== pod.images));
  return isOwnUpdate || hasNewImage ? 'its template or its images have changed too' : undefined;
}
