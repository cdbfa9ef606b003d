import { sortedUnique } from '../../collections.js';
import { SECOND } from '../../duration.js';
import { nameOf } from '../../kube/object.js';
import { whyInvalid } from '../../policy/policy.js';
import type { History } from '../../source/history.js';
import { describeReplaced } from '../../source/immutable.js';
import { changedKeys, lacking } from '../../source/source.js';
import { asRecorded } from '../../source/summarized.js';
import { command } from '../../status/status.js';
import { enumerate } from '../../text.js';
import { adapterFor } from '../../workload/adapters/index.js';
import { hasPendingTemplate } from '../../workload/workload.js';
import { allReads, type ObservedSource } from '../classify.js';
import { invalidChecks } from '../health/checks.js';
import { isOpen } from '../record/record.js';
import { wait, type NextStep, type RolloutState } from '../step.js';
import { knownBad } from './known-bad.js';

/** However steadily edits arrive, a rollout begins within this many debounce periods of the first. */
const LONGEST_WAIT = 10;

/** The first reason not to touch any pod. Not even yolo lifts these, apart from the debounce. */
export function hold(state: RolloutState): NextStep | undefined {
  return (
    invalidPolicy(state) ??
    invalidAnnotation(state) ??
    invalidChecks(state) ??
    missingRight(state) ??
    debounce(state) ??
    unrecordedEdit(state) ??
    knownBad(state) ??
    missingSource(state) ??
    replacedSource(state) ??
    pausedWorkload(state) ??
    pendingTemplate(state)
  );
}

function invalidPolicy({ policy }: RolloutState): NextStep | undefined {
  const invalid = whyInvalid(policy);
  return invalid && wait(invalid.reason, invalid.message);
}

function invalidAnnotation({ workload }: RolloutState): NextStep | undefined {
  const { problems } = workload.settings;
  if (problems.length === 0) return undefined;
  return wait('InvalidAnnotation', `${enumerate(problems, 3, '; ')}. Correct the annotation on ${nameOf(workload)}.`);
}

function missingRight({ workload }: RolloutState): NextStep | undefined {
  if (workload.missingRight === undefined) return undefined;
  return wait(
    'MissingRight',
    `${nameOf(workload)} cannot be read without the right to ${workload.missingRight}, so its size and settings are ` +
      "unknown. Give the worker that right with the chart's extraRules.",
  );
}

function debounce({ workload, timing, checkpoint, now, yolo, requested }: RolloutState): NextStep | undefined {
  if (yolo || requested || checkpoint.gatheringSince === undefined) return undefined;
  const { debounce: quiet = timing.debounce, gather = 0 } = workload.settings;
  const settled = Math.min(checkpoint.revisionSeenAt + quiet, checkpoint.gatheringSince + quiet * LONGEST_WAIT);
  const until = Math.max(settled, checkpoint.gatheringSince + gather);
  return now < until ? wait('Debouncing', 'Waiting for further edits, to roll them out together.', until) : undefined;
}

/** The longest wait is up and edits still arrive. A batch then goes ahead on whichever is the latest. */
export function neverPauses({ workload, timing, checkpoint, now }: RolloutState): boolean {
  const { debounce: quiet = timing.debounce } = workload.settings;
  const { gatheringSince = Infinity, revisionSeenAt } = checkpoint;
  return now >= gatheringSince + quiet * LONGEST_WAIT && now < revisionSeenAt + quiet;
}

/** A replacement started now would read an edit that its pin could not account for. */
function unrecordedEdit(state: RolloutState): NextStep | undefined {
  const edited = neverPauses(state) ? undefined : state.sources.find(isAheadOfHistory);
  return edited && wait('Recording', `Waiting for the latest edit of ${edited.id} to be recorded.`);
}

export function isAheadOfHistory({ source, history }: ObservedSource): boolean {
  // A SecretProviderClass holds no content of its own.
  if (history?.mounts) return false;
  if (!history || source === 'unreadable' || (source && source.keyId !== history.keyId)) return false;
  return changedKeys(history.content ?? new Map(), asRecorded(history, source?.content) ?? new Map()).length > 0;
}

/** No pod counts as stale without its pin. So when the pins are lost, a rollout cannot tell that it is done. */
export function lostHistory({ workload, record, sources, upToDate }: RolloutState): NextStep | undefined {
  const causes = isOpen(record) ? (record.status?.causes ?? []) : [];
  const lost = sources.find(({ id, history, unwatched }) => {
    const editedAt = causes.find(({ source }) => source === id)?.at;
    if (editedAt === undefined || unwatched || (history && history.changes > 0)) return false;
    return upToDate.some(
      (pod) => pod.createdAt < Date.parse(editedAt) && pod.reads.some(({ source }) => source === id),
    );
  });
  if (!lost) return undefined;
  if (!lost.history) return wait('Recording', `Waiting for the ConfigHistory of ${lost.id} to be back.`);
  return wait(
    'HistoryLost',
    `The ConfigHistory of ${lost.id} has lost track of the pods that are older than its edit. ` +
      `Restart them with: ${command('restart', nameOf(workload), workload.namespace)}`,
  );
}

function missingSource({ workload, live, sources }: RolloutState): NextStep | undefined {
  // Replacements are made from the template, so for a source that it reads, older pods have no say.
  const injected = allReads(workload, live).filter((read) =>
    workload.reads.every(({ source }) => source !== read.source),
  );
  const reads = hasPendingTemplate(workload, live) ? workload.reads : [...workload.reads, ...injected];
  const missing = sources.flatMap(({ id, source }) =>
    source === 'unreadable'
      ? []
      : reads.filter((read) => read.source === id).flatMap((read) => lacking(read, source?.content)),
  );
  if (missing.length === 0) return undefined;
  const names = enumerate(sortedUnique(missing));
  return wait('MissingSource', `New pods could not start without ${names}. The rollout goes on when that is back.`);
}

/** A replacement that waits for the old pod to go may find its node rid of the old content. One that did not ends that hope. */
function replacedSource({ causes, stale }: RolloutState): NextStep | undefined {
  const wouldInherit = ({ replacedAt }: History): boolean =>
    replacedAt !== undefined &&
    stale.some(({ owner, createdAt }) => adapterFor(owner).replacesTerminatingPods || createdAt + SECOND > replacedAt);
  const { history } = causes.find((cause) => wouldInherit(cause.history)) ?? {};
  return history && wait('SourceReplaced', describeReplaced(history.source));
}

function pausedWorkload({ workload }: RolloutState): NextStep | undefined {
  if (!workload.paused) return undefined;
  const resume = `after: kubectl rollout resume ${nameOf(workload)} -n ${workload.namespace}`;
  // That command knows only the kinds that have a native update.
  const when = workload.updates ? resume : 'when its spec.paused is lifted.';
  return wait('WorkloadPaused', `Someone has paused ${nameOf(workload)}. The rollout goes on ${when}`);
}

function pendingTemplate({ workload, live }: RolloutState): NextStep | undefined {
  if (workload.updates !== 'OnDelete' || !hasPendingTemplate(workload, live)) return undefined;
  return wait(
    'PendingTemplate',
    `${nameOf(workload)} updates OnDelete and its template has changed, so a restart would ship that change too. ` +
      'Delete its pods yourself, or undo the change to the template.',
  );
}
