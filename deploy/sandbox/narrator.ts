import { setTimeout as sleep } from 'node:timers/promises';
import { statusLine } from '../../client/commands/progress.js';
import type { Rollkeeper, Rollout } from '../../client/index.js';
import { MINUTE } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';

export function say(text: string): void {
  process.stdout.write(`${text}\n`);
}

function stateOf({ startedAt, phase, reason, progress }: Rollout): string {
  return `${startedAt} ${reason} ${phase === 'Rolling' ? progress.done : ''}`;
}

/** Follows one rollout and its pods, and prints each of their states once. */
export class Narrator {
  private last: string[] = [];

  /** `drawPods` gives nothing while there is nothing worth showing. */
  constructor(
    private readonly rollkeeper: Rollkeeper,
    private readonly target: string,
    private readonly drawPods: () => string | undefined,
  ) {}

  async until(isDone: (rollout: Rollout | undefined) => boolean | Promise<boolean>): Promise<void> {
    // Where the last scene ended is no news, and neither is a state whose message is all that has changed.
    const told = new Set(this.last);
    const tell = (state: string, line: string): void => {
      if (!told.has(state)) say(`   ${line}`);
      told.add(state);
    };
    for (const deadline = Date.now() + 2 * MINUTE; Date.now() < deadline; await sleep(250)) {
      const rollout = await this.rollkeeper.status(this.target).catch(() => undefined);
      const pods = this.drawPods();
      const state = rollout ? stateOf(rollout) : '';
      const isOver = await isDone(rollout);
      if (pods) tell(pods, `pods: ${pods}`);
      // Those two only say that the rollout is about to begin.
      if (rollout && rollout.reason !== 'Recording' && rollout.reason !== 'Starting') tell(state, statusLine(rollout));
      this.last = [pods ?? '', state];
      if (isOver) return;
    }
    throw new PlainError('The demo did not get to its next scene within two minutes.');
  }
}
