import { formatDuration } from '../duration.js';
import { nameOf } from '../object.js';
import type { RestartRecord } from '../record.js';
import { command } from '../status.js';
import { enumerate } from '../text.js';
import { wait, type Decision, type Situation } from './verdict.js';

/** This many rollouts within the flap window go ahead undamped. */
const ALLOWANCE = 4;

function isCounted({ record, revision }: Situation): boolean {
  return record.active && record.rollouts.at(-1)?.revision === revision;
}

/** How often the quiet period has doubled, if the config is flapping. That ends after a whole window with no edit. */
function doublings({ record: { damping, rollouts }, revision, memory, timing }: Situation): number | undefined {
  const isRecent = ({ at }: { at: number }): boolean => memory.revisionSeenAt - at < timing.flapWindow;
  if (damping && (damping.revision === revision || isRecent(damping))) return damping.doublings;
  return rollouts.filter(isRecent).length >= ALLOWANCE ? 0 : undefined;
}

export function dampFlapping(situation: Situation): Decision | undefined {
  const { workload, causes, memory, timing, now } = situation;
  const level = doublings(situation);
  if (level === undefined || situation.requested || isCounted(situation)) return undefined;
  const quiet = Math.min(timing.flapWindow, (timing.flapWindow / 10) * 2 ** level);
  if (now >= memory.revisionSeenAt + quiet) return undefined;

  const culprits = causes.map(({ history, keys }) => {
    const shuffled = history.reordered ? ', whose revisions differ only in the order of their lines' : '';
    return `${history.source} (${enumerate(keys)})${shuffled}`;
  });
  return wait(
    'Flapping',
    `The config keeps changing: ${enumerate(culprits)}. It must stay unchanged for ${formatDuration(quiet)} first. ` +
      `Mend what writes it, or go ahead with: ${command('resume', nameOf(workload), workload.namespace)}`,
    memory.revisionSeenAt + quiet,
  );
}

/** Notes a revision that was held back, so that the damping outlasts this workflow. */
export function withHeldRevision(situation: Situation): RestartRecord {
  const { record, revision, memory } = situation;
  return { ...record, damping: { doublings: doublings(situation) ?? 0, revision, at: memory.revisionSeenAt } };
}

/** Notes that pods are about to be disrupted. Requests by hand and repairs under damping do not count as rollouts. */
export function withRollout(situation: Situation): RestartRecord {
  const { record, revision, now } = situation;
  const active = { ...record, active: true, desired: situation.memory.desired, cancelled: undefined };
  if (isCounted(situation) || situation.requested || dampFlapping(situation)) return active;
  const level = doublings(situation);
  return {
    ...active,
    rollouts: [...record.rollouts, { revision, at: now }].slice(-ALLOWANCE),
    damping: level === undefined ? undefined : { doublings: Math.min(level + 1, 4), revision, at: now },
  };
}
