import { formatDuration } from '../../duration.js';
import { nameOf } from '../../kube/object.js';
import { command, phaseOf, type State } from '../../status/status.js';
import { enumerate } from '../../text.js';
import { isServing } from '../classify.js';
import type { RestartRecord } from '../record/record.js';
import type { NextStep, RolloutState } from '../step.js';

/** This many rollouts within the flap window go ahead undamped. */
const ALLOWANCE = 4;

function isCounted({ record, revision }: RolloutState): boolean {
  return record.active && record.rollouts.at(-1)?.revision === revision;
}

/** How often the quiet period has doubled, if the config is flapping. That ends after a whole window with no edit. */
function doublings({ record: { damping, rollouts }, revision, checkpoint, timing }: RolloutState): number | undefined {
  const isRecent = ({ at }: { at: number }): boolean => checkpoint.revisionSeenAt - at < timing.flapWindow;
  if (damping && (damping.revision === revision || isRecent(damping))) return damping.doublings;
  return rollouts.filter(isRecent).length >= ALLOWANCE ? 0 : undefined;
}

export function flapping(state: RolloutState): Required<Pick<State, 'message' | 'until'>> | undefined {
  const { workload, causes, checkpoint, timing, now } = state;
  const level = doublings(state);
  if (level === undefined || isCounted(state)) return undefined;
  const quiet = Math.min(timing.flapWindow, (timing.flapWindow / 10) * 2 ** level);
  if (now >= checkpoint.revisionSeenAt + quiet) return undefined;

  const culprits = causes.map(({ history, keys }) => {
    const shuffled = history.reordered ? ', whose revisions differ only in the order of their lines' : '';
    return `${history.source} (${enumerate(keys)})${shuffled}`;
  });
  const message =
    `The config keeps changing: ${enumerate(culprits)}. It must stay unchanged for ${formatDuration(quiet)} first. ` +
    `Mend what writes it, or go ahead with: ${command('resume', nameOf(workload), workload.namespace)}`;
  return { message, until: new Date(checkpoint.revisionSeenAt + quiet).toISOString() };
}

/**
 * A further edit of a config that flaps is not debounced first, or a stream of edits would hardly ever show as flapping.
 * It is while a pod is down, since that pod may be replaced in spite of the damping.
 */
export function keepDamping(state: RolloutState, held: NextStep): NextStep {
  const { stored, live, available, yolo, requested } = state;
  const isSteady = stored.status?.reason === 'Flapping' && available.size === live.length && !yolo && !requested;
  const damped = isSteady && phaseOf(held.reason) === 'Pending' ? flapping(state) : undefined;
  if (!damped || damped.until < (held.until ?? '')) return held;
  return { action: { do: 'wait' }, reason: 'Flapping', ...damped };
}

/** Notes a revision that was held back, so that the damping outlasts this workflow. */
export function withHeldRevision(state: RolloutState): RestartRecord {
  const { record, revision, checkpoint } = state;
  return { ...record, damping: { doublings: doublings(state) ?? 0, revision, at: checkpoint.revisionSeenAt } };
}

/** Notes that pods are about to be disrupted. Requests by hand and repairs under damping do not count as rollouts. */
export function withRollout(state: RolloutState): RestartRecord {
  const { record, revision, now } = state;
  const { desired, shortfall } = state.checkpoint;
  const serving = record.active ? record.serving : state.live.filter((pod) => isServing(state, pod)).length;
  const active = { ...record, active: true, desired, shortfall, serving, cancelled: undefined };
  if (isCounted(state) || state.requested || flapping(state)) return active;
  const level = doublings(state);
  return {
    ...active,
    rollouts: [...record.rollouts, { revision, at: now }].slice(-ALLOWANCE),
    damping: level === undefined ? undefined : { doublings: Math.min(level + 1, 4), revision, at: now },
  };
}
