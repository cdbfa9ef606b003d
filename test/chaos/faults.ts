import { Fault } from '../../deploy/sandbox/aws/actions.js';
import { sleep } from '../support/process.js';

/** How often each is drawn. */
export const FAULTS = {
  killWorker: 2,
  killLeader: 1,
  restartTemporal: 1,
  restartApiServer: 1,
  loseReplies: 10,
  stallWatches: 3,
  expireWatches: 3,
  throttle: 4,
  serverErrors: 5,
  loseAwsReply: 2,
  throttleAws: 1,
};

/** Two workers behind a proxy, and all that can go wrong around them. A fault counts only once it has struck. */
export class Faults {
  struck = Object.fromEntries(Object.keys(FAULTS).map((name) => [name, 0]));
  /** Each lies in wait for some requests of a sort. */
  traps = [];
  replicas = [];

  constructor(world, proxy, dice) {
    Object.assign(this, { world, proxy, dice });
    proxy.meddle = (request) => this.spring(request);
    world.sandbox.aws.saboteurs.add(({ form }) => this.spring({ action: form.Action }));
  }

  get total() {
    return Object.values(this.struck).reduce((sum, count) => sum + count);
  }

  /** Does what a Deployment would: a replica that is gone gets a successor. */
  async keepReplicas(detach = true) {
    const alive = this.replicas.filter(({ daemon }) => daemon.isRunning);
    const start = () => this.world.startWorker([], { env: { KUBECONFIG: this.proxy.kubeconfig }, detach });
    this.replicas = [...alive, ...(await Promise.all(Array.from({ length: 2 - alive.length }, start)))];
  }

  async inflict(name) {
    if ((await this[name]()) !== false) this.struck[name]++;
    await this.keepReplicas();
  }

  calm() {
    this.traps = [];
  }

  async kill(leading) {
    const scrape = ({ metrics }) =>
      fetch(`${metrics}/metrics`).then(
        (reply) => reply.text(),
        () => '',
      );
    const roles = await Promise.all(this.replicas.map(scrape));
    const victim = this.replicas[roles.findIndex((text) => text.includes(`rollkeeper_leader ${Number(leading)}`))];
    return victim ? victim.daemon.stop('SIGKILL') : false;
  }

  killWorker() {
    return this.kill(false);
  }

  killLeader() {
    return this.kill(true);
  }

  async restartTemporal() {
    await this.world.sandbox.killTemporal();
    await sleep(this.dice.between(0, 2000));
    await this.world.sandbox.startTemporal();
  }

  restartApiServer() {
    return this.world.sandbox.controlPlane.restartApiServer();
  }

  stallWatches() {
    return this.proxy.watches.size > 0 && this.proxy.stall();
  }

  expireWatches() {
    return this.proxy.watches.size > 0 && this.proxy.expire();
  }

  /** Aimed, since the Lease and Events would otherwise take most of them. */
  loseReplies() {
    const aim = this.dice.pick(['/eviction', '/eviction', '/confighistories', '/restartrecords', '/frozen-', '/']);
    return this.lay('loseReplies', 'lose', 3, ({ method, path }) => method && method !== 'GET' && path.includes(aim));
  }

  throttle() {
    return this.lay('throttle', 429, 12, ({ method }) => method);
  }

  serverErrors() {
    return this.lay('serverErrors', 500, 12, ({ method }) => method);
  }

  loseAwsReply() {
    return this.lay('loseAwsReply', 'lose', 1, ({ action }) => action === 'StartInstanceRefresh');
  }

  throttleAws() {
    return this.lay('throttleAws', new Fault('Throttling', 'Rate exceeded'), 4, ({ action }) => action);
  }

  lay(name, mishap, most, catches) {
    this.traps.push({ name, mishap, catches, left: this.dice.between(1, most) });
    return false;
  }

  spring(request) {
    const trap = this.traps.find(({ catches, left }) => left > 0 && catches(request));
    if (!trap) return undefined;
    if (!trap.hasSprung) this.struck[trap.name]++;
    Object.assign(trap, { hasSprung: true, left: trap.left - 1 });
    return trap.mishap;
  }
}
