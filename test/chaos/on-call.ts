import { expect } from 'expect';
import { isOver } from '../../model/status/status.js';
import { eventually, sleep } from '../support/process.js';

const TIMEOUT = 300_000;

/** Someone who pauses, resumes and cancels the users' rollouts. Meanwhile nobody edits that workload's source. */
export class OnCall {
  sent = { pause: 0, cancel: 0 };

  constructor(users, dice) {
    Object.assign(this, { users, dice, client: users.space.client });
  }

  async steer() {
    const [app, request] = [this.dice.pick(this.users.apps), this.dice.weighted({ pause: 2, cancel: 1 })];
    const target = `${app.kind.toLowerCase()}/${app.name}`;
    const { phase } = await this.client.status(target).catch(() => ({ phase: 'Completed' }));
    if (isOver(phase) || app.source.editedAt === Infinity) return;
    app.source.isSteered = true;
    await this[request](app, target);
    app.source.isSteered = false;
  }

  async pause(app, target) {
    if ((await this.send(target, 'pause'))?.phase === 'Paused') {
      this.sent.pause++;
      app.pausedAt = Date.now();
      await sleep(this.dice.between(2000, 10_000));
      app.pausedAt = undefined;
    }
    await this.send(target, 'resume');
  }

  /** The pods that it leaves stale go with the next edit, which `mend` makes at the latest. */
  async cancel(app, target) {
    app.source.wasCancelled = true;
    if (await this.send(target, 'cancel')) this.sent.cancel++;
  }

  /** Asks until a worker has answered. Nothing comes back when no rollout is running, or an edit needed none. */
  send(target, request) {
    const unlessIdle = (error) => void expect(error.message).toMatch(/already ended|yet to begin|There is no rollout/);
    return eventually(() => this.client.signal(target, request).catch(unlessIdle), TIMEOUT).catch(async (error) => {
      const { space } = this.users;
      const { raw } = await space
        .rollout(`restart:default:${space.name}:${target.replace('/', ':')}`)
        .workflow.describe();
      throw new Error(`${error.message}\nIts workflow task: ${JSON.stringify(raw.pendingWorkflowTask)}`);
    });
  }
}
