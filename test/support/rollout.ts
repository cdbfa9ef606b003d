import { expect } from 'expect';
import { eventually } from './process.js';

/** A workflow of any kind, as the typed client shows it. */
export class Rollout {
  constructor(space, id) {
    Object.assign(this, { space, id });
  }

  status() {
    return this.space.client.status(this.id);
  }

  /** Waits until the rollout gives this reason, and returns its status. */
  reaches(reason) {
    return eventually(async () => {
      const status = await this.status();
      expect(`${status.reason}: ${status.message}`).toMatch(new RegExp(`^${reason}:`));
      return status;
    });
  }

  signal(name) {
    return this.space.client.signal(this.id, name);
  }
}
