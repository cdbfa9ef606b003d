/** The tests of the gates that keep a rollout from a known failure. */
import { sortedUnique } from '../../collections.js';
import { SECOND } from '../../duration.js';
import { nameOf } from '../../kube/object.js';
import type { History } from '../../source/history.js';
import { describeReplaced } from '../../source/immutable.js';
import { lacking } from '../../source/source.js';
import { enumerate } from '../../text.js';
import { adapterFor } from '../../workload/adapters/index.js';
import { hasPendingTemplate } from '../../workload/workload.js';
import { allReads } from '../classify.js';
import { isAheadOfHistory } from '../observation.js';
import type { Obstacle, RolloutState } from '../step.js';

/** However steadily edits arrive, a rollout begins within this many debounce periods of the first. */
const LONGEST_WAIT = 10;

export function invalidAnnotation({ workload }: RolloutState): Obstacle | undefined {
  const { problems } = workload.settings;
  if (problems.length === 0) return undefined;
  return `${enumerate(problems, 3, '; ')}. Correct the annotation on ${nameOf(workload)}.`;
}

export function missingRight({ workload }: RolloutState): Obstacle | undefined {
  if (workload.missingRight === undefined) return undefined;
  return (
    `${nameOf(workload)} cannot be read without the right to ${workload.missingRight}, so its size and settings are ` +
    "unknown. Give the worker that right with the chart's extraRules."
  );
}

export function debounce({ workload, timing, checkpoint, now }: RolloutState): Obstacle | undefined {
  if (checkpoint.gatheringSince === undefined) return undefined;
  const { debounce: quiet = timing.debounce, gather = 0 } = workload.settings;
  const settled = Math.min(checkpoint.revisionSeenAt + quiet, checkpoint.gatheringSince + quiet * LONGEST_WAIT);
  const until = Math.max(settled, checkpoint.gatheringSince + gather);
  const message = 'Waiting for further edits, to roll them out together.';
  return now < until ? { message, until: new Date(until).toISOString() } : undefined;
}

/** The longest wait is up and edits still arrive. A batch then goes ahead on whichever is the latest. */
export function neverPauses({ workload, timing, checkpoint, now }: RolloutState): boolean {
  const { debounce: quiet = timing.debounce } = workload.settings;
  const { gatheringSince = Infinity, revisionSeenAt } = checkpoint;
  return now >= gatheringSince + quiet * LONGEST_WAIT && now < revisionSeenAt + quiet;
}

/** A replacement started now would read an edit that its pin could not account for. */
export function unrecordedEdit(state: RolloutState): Obstacle | undefined {
  const edited = neverPauses(state) ? undefined : state.sources.find(isAheadOfHistory);
  return edited && `Waiting for the latest edit of ${edited.id} to be recorded.`;
}

export function missingSource(state: RolloutState): Obstacle | undefined {
  const missing = missingConfig(state);
  if (missing.length === 0) return undefined;
  return `New pods could not start without ${enumerate(missing)}. The rollout goes on when that is back.`;
}

/** The sources and keys that a new pod needs, and that do not exist. */
export function missingConfig({ workload, live, sources }: RolloutState): string[] {
  // Replacements are made from the template, so for a source that it reads, older pods have no say.
  const injected = allReads(workload, live).filter((read) =>
    workload.reads.every(({ source }) => source !== read.source),
  );
  const reads = hasPendingTemplate(workload, live) ? workload.reads : [...workload.reads, ...injected];
  const missing = sources.flatMap(({ id, source, history }) => {
    if (source === 'unreadable') return [];
    const content = history?.versions?.withdrawal ? history.content : source?.content;
    return reads.filter((read) => read.source === id).flatMap((read) => lacking(read, content));
  });
  return sortedUnique(missing);
}

/** A replacement that waits for the old pod to go may find its node rid of the old content. One that did not ends that hope. */
export function replacedSource({ causes, stale }: RolloutState): Obstacle | undefined {
  const wouldInherit = ({ replacedAt }: History): boolean =>
    replacedAt !== undefined &&
    stale.some(({ owner, createdAt }) => adapterFor(owner).replacesTerminatingPods || createdAt + SECOND > replacedAt);
  const { history } = causes.find((cause) => wouldInherit(cause.history)) ?? {};
  return history && describeReplaced(history.source);
}

export function pausedWorkload({ workload }: RolloutState): Obstacle | undefined {
  if (!workload.paused) return undefined;
  const resume = `after: kubectl rollout resume ${nameOf(workload)} -n ${workload.namespace}`;
  // That command knows only the kinds that have a native update.
  const when = workload.updates ? resume : 'when its spec.paused is lifted.';
  return `Someone has paused ${nameOf(workload)}. The rollout goes on ${when}`;
}

export function pendingTemplate({ workload, live }: RolloutState): Obstacle | undefined {
  if (workload.updates !== 'OnDelete' || !hasPendingTemplate(workload, live)) return undefined;
  return (
    `${nameOf(workload)} updates OnDelete and its template has changed, so a restart would ship that change too. ` +
    'Delete its pods yourself, or undo the change to the template.'
  );
}
