import { sortedUnique } from '../collections.js';
import { nameOf } from '../object.js';
import { whyInvalid } from '../policy.js';
import { changedKeys, lacking } from '../source.js';
import { enumerate } from '../text.js';
import { hasPendingTemplate } from '../workload.js';
import { allReads, type SourceView } from './survey.js';
import { wait, type Decision, type Situation } from './verdict.js';

/** However steadily edits arrive, a rollout begins within this many debounce periods of the first. */
const LONGEST_WAIT = 10;

/** The first reason not to touch any pod. Not even yolo lifts these, apart from the debounce. */
export function hold(situation: Situation): Decision | undefined {
  return (
    invalidPolicy(situation) ??
    invalidAnnotation(situation) ??
    debounce(situation) ??
    unrecordedEdit(situation) ??
    missingSource(situation) ??
    pausedWorkload(situation) ??
    pendingTemplate(situation)
  );
}

function invalidPolicy({ policy }: Situation): Decision | undefined {
  const state = whyInvalid(policy);
  return state && wait(state.reason, state.message);
}

function invalidAnnotation({ workload }: Situation): Decision | undefined {
  const { problems } = workload.settings;
  if (problems.length === 0) return undefined;
  return wait('InvalidAnnotation', `${enumerate(problems, 3, '; ')}. Correct the annotation on ${nameOf(workload)}.`);
}

function debounce({ workload, timing, memory, now, rushed, requested }: Situation): Decision | undefined {
  if (rushed || requested || memory.gatheringSince === undefined) return undefined;
  const { debounce: quiet = timing.debounce, gather = 0 } = workload.settings;
  const settled = Math.min(memory.revisionSeenAt + quiet, memory.gatheringSince + quiet * LONGEST_WAIT);
  const until = Math.max(settled, memory.gatheringSince + gather);
  return now < until ? wait('Debouncing', 'Waiting for further edits, to roll them out together.', until) : undefined;
}

/** A replacement started now would read an edit that its pin could not account for. */
function unrecordedEdit({ sources }: Situation): Decision | undefined {
  const edited = sources.find(isAheadOfHistory);
  return edited && wait('Recording', `Waiting for the latest edit of ${edited.id} to be recorded.`);
}

export function isAheadOfHistory({ source, history }: SourceView): boolean {
  if (!history || source === 'unreadable' || (source && source.keyId !== history.keyId)) return false;
  return changedKeys(history.content ?? new Map(), source?.content ?? new Map()).length > 0;
}

function missingSource({ workload, live, sources }: Situation): Decision | undefined {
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

function pausedWorkload({ workload }: Situation): Decision | undefined {
  if (!workload.paused) return undefined;
  const resume = `kubectl rollout resume ${nameOf(workload)} -n ${workload.namespace}`;
  return wait('WorkloadPaused', `Someone has paused ${nameOf(workload)}. The rollout goes on after: ${resume}`);
}

function pendingTemplate({ workload, live }: Situation): Decision | undefined {
  if (workload.updates !== 'OnDelete' || !hasPendingTemplate(workload, live)) return undefined;
  return wait(
    'PendingTemplate',
    `${nameOf(workload)} updates OnDelete and its template has changed, so a restart would ship that change too. ` +
      'Delete its pods yourself, or undo the change to the template.',
  );
}
