import type { Rollkeeper } from '../rollkeeper.js';
import type { Rollout } from '../rollouts.js';
import { tell } from './print.js';

export function statusLine({ target, phase, reason, message, progress: { done, total } }: Rollout): string {
  return `${target}: ${phase} (${reason}), ${done}/${total}. ${message}`;
}

/** Shows progress until the rollout ends or halts, and fails the command unless it completed. */
export async function waitFor(rollkeeper: Rollkeeper, started: Rollout): Promise<Rollout> {
  let last = started;
  let shown = '';
  for await (last of rollkeeper.watch(started.id)) {
    if (shown !== statusLine(last)) tell((shown = statusLine(last)));
    if (last.phase === 'Halted') break;
  }
  if (last.phase !== 'Completed') process.exitCode = 1;
  return last;
}
