import { isOver } from '../../model/status/status.js';
import type { Rollkeeper } from '../rollkeeper.js';
import type { Rollout } from '../temporal/rollouts.js';
import { tell } from './print.js';

export function statusLine({ target, phase, reason, message, progress: { done, total } }: Rollout): string {
  return `${target}: ${phase} (${reason}), ${done}/${total}. ${message}`;
}

export function tellWarnings({ warnings = [] }: Rollout): void {
  for (const warning of warnings) tell(`Warning: ${warning}`);
}

/**
 * Shows progress until the rollout ends or halts, and fails the command unless it completed. With `exceptLast`,
 * the last state is left to the caller.
 */
export async function waitFor(rollkeeper: Rollkeeper, started: Rollout, { exceptLast = false } = {}): Promise<Rollout> {
  let last = started;
  let shown = '';
  for await (last of rollkeeper.watch(started.id)) {
    const isLast = last.phase === 'Halted' || isOver(last.phase);
    if (shown !== statusLine(last) && !(isLast && exceptLast)) tell((shown = statusLine(last)));
    if (isLast) break;
  }
  if (last.phase !== 'Completed') process.exitCode = 1;
  return last;
}
