import { groupBy } from '../collections.js';
import { isEcho, isOver, type Part, type Phase, type State } from '../status/status.js';
import { count } from '../text.js';

/** A workload that was restarted by hand as a consumer of a source. The revision is the one that its rollout brings. */
export interface Member {
  kind: string;
  name: string;
  revision?: string;
  /** When that rollout began, which tells it from earlier and later ones. */
  startedAt?: number;
}

export interface FollowedMember extends Member {
  /** Of its workflow. */
  id: string;
  ending?: State;
}

/** From what most needs a person to what needs none. */
const URGENCY: Phase[] = [
  'Halted',
  'Failed',
  'Blocked',
  'Held',
  'Paused',
  'Rolling',
  'Waiting',
  'Pending',
  'Cancelled',
  'Completed',
];

export function byUrgency<T extends Part>(parts: readonly T[]): T[] {
  return parts.toSorted((a, b) => urgencyOf(a) - urgencyOf(b));
}

/** The lower, the more urgent. Those that merely echo a failure come after it. */
export function urgencyOf({ phase, reason }: Pick<Part, 'phase' | 'reason'>): number {
  return URGENCY.indexOf(phase) + (isEcho(reason) ? 0.5 : 0);
}

/** A change stands as its most urgent workload does. */
export function stateOfChange(parts: readonly (Part & { message: string })[]): State {
  const sorted = byUrgency(parts);
  const phases = [...groupBy(sorted, ({ phase }) => phase)].map(([phase, { length }]) => `${length} ${phase}`);
  const summary = `${count(parts.length, 'workload')}: ${phases.join(', ')}.`;
  const [first] = sorted;
  if (!first) return { reason: 'UpToDate', message: 'It reaches no workload.' };
  if (!isOver(first.phase) || first.phase === 'Failed')
    return { reason: first.reason, message: `${summary} ${first.target}: ${first.message}` };
  const telling =
    sorted.find(({ reason }) => reason === 'CancelRequested') ?? sorted.find(({ phase }) => phase === 'Completed');
  return { reason: (telling ?? first).reason, message: summary };
}
