import { policy } from '../../deploy/sandbox/objects.js';
import { eventually, sleep } from '../support/process.js';
import { Proxy } from '../support/proxy.js';
import { Dice } from './dice.js';
import { applyOnce, refreshOnce } from './errands.js';
import { Faults, FAULTS } from './faults.js';
import { Observer } from './observer.js';
import { DEEDS, Users } from './users.js';

/** Times are cut short, so that much happens in a run. With no cooldown, a second refresh would not be held back. */
export const FLAGS = [
  ...['--leader-elect', '--watch-timeout=4s', '--health-timeout=15s', '--flap-window=1s', '--manifest-apply'],
  ...['--node-refresh', '--aws-poll-interval=500ms', '--refresh-cooldown=0s'],
];
const CALM_WITHIN = 150_000;

/** Users, faults and an observer around the workloads of one namespace. */
export class Chaos {
  done = { rounds: 0, deeds: 0, refreshes: 0, applies: 0 };

  static async start(world, { seed, workloads }) {
    const [space, proxy] = [await world.space(), await Proxy.start(world.sandbox)];
    const users = new Users(space, new Dice(`users ${seed}`), workloads);
    const faults = new Faults(world, proxy, new Dice(`faults ${seed}`));
    const chaos = Object.assign(new Chaos(), {
      world,
      space,
      proxy,
      users,
      faults,
      observer: new Observer(users, proxy),
    });
    await users.deploy();
    await chaos.observer.awaitCalm(CALM_WITHIN);
    await faults.keepReplicas(false);
    for (const { name } of users.sources) await space.recorded(name);
    return chaos;
  }

  refresh() {
    return refreshOnce(this.space, this.observer, ++this.done.refreshes);
  }

  apply() {
    return applyOnce(this.space, this.observer, ++this.done.applies, this.proxy);
  }

  /** Inflicts these faults while the users go about their work, and then waits for all to come right. Every third round has canaries. */
  async round(names) {
    const { users, faults } = this;
    const spec = { maxConcurrentRollouts: 8, canary: ++this.done.rounds % 3 === 0 };
    await eventually(() => this.space.apply(policy('chaos', spec)));
    let isOver = false;
    const keepAt = async (work, pause) => {
      for (; !isOver; await sleep(pause)) await work();
    };
    const deed = () => users[users.dice.weighted(DEEDS)]()?.then(() => this.done.deeds++);
    const busy = [keepAt(deed, 1200), keepAt(() => this.refresh(), 3000), keepAt(() => this.apply(), 3000)];
    for (const name of names) await sleep(faults.dice.between(300, 1500)).then(() => faults.inflict(name));
    isOver = true;
    await busy[0];
    faults.calm();
    await users.mend();
    const supervisor = setInterval(() => faults.keepReplicas(), 2000);
    await Promise.all([...busy, this.observer.awaitCalm(CALM_WITHIN)]).finally(() => clearInterval(supervisor));
  }

  draw(count) {
    return Array.from({ length: count }, () => this.faults.dice.weighted(FAULTS));
  }

  /** Returns the violations. */
  async stop() {
    await Promise.all(this.faults.replicas.map(({ daemon }) => daemon.stop()));
    this.proxy.stop();
    this.observer.judgeLogs(this.world.logs);
    return this.observer.violations;
  }
}
