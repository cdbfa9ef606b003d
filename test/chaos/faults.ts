import { Fault } from '../../deploy/sandbox/aws/actions.js';
import { eventually, sleep } from '../support/process.js';

/** How often each is drawn. */
export const FAULTS = {
  killWorker: 2,
  killLeader: 1,
  freezeWorker: 1,
  freezeLeader: 1,
  freezeTemporal: 1,
  restartTemporal: 1,
  restartApiServer: 1,
  loseReplies: 20,
  stallWatches: 3,
  expireWatches: 3,
  throttle: 8,
  serverErrors: 10,
  loseAwsReply: 4,
  throttleAws: 2,
  denyEvictions: 6,
};

const WRITES = [
  '/eviction',
  '/eviction',
  '/confighistories',
  '/restartrecords',
  '/stagedchanges',
  '/frozen-',
  '/configmaps/config-',
  '/',
];

/** Two workers behind a proxy, and all that can go wrong around them. A fault counts only once it has struck. */
export class Faults {
  isCalm = true;
  struck = Object.fromEntries(Object.keys(FAULTS).map((name) => [name, 0]));
  /** Each lies in wait for some requests of a sort. */
  traps = [];
  replicas = [];
  frozen = new Set();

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
    this.isCalm = true;
    this.traps = [];
    for (const daemon of this.frozen) this.thaw(daemon);
  }

  /** Faults can hit every try, so the time for a check to pass runs from when they stop. */
  async outlast(check, limit) {
    for (; !this.isCalm; await sleep(500)) {
      const passed = await check().then(
        (result) => ({ result }),
        () => undefined,
      );
      if (passed) return passed.result;
    }
    return eventually(check, limit);
  }

  async findReplica(leading) {
    const scrape = ({ metrics }) =>
      fetch(`${metrics}/metrics`, { signal: AbortSignal.timeout(2000) })
        .then((reply) => reply.text())
        .catch(() => '');
    const awake = this.replicas.filter(({ daemon }) => !this.frozen.has(daemon));
    const roles = await Promise.all(awake.map(scrape));
    return awake[roles.findIndex((text) => text.includes(`rollkeeper_leader ${Number(leading)}`))]?.daemon;
  }

  async kill(leading) {
    const victim = await this.findReplica(leading);
    return victim ? victim.stop('SIGKILL') : false;
  }

  /** At times for longer than the Lease, and than any task's timeout. */
  freeze(daemon) {
    const time = this.dice.between(1000, 20_000);
    if (!daemon?.isRunning || this.frozen.has(daemon)) return false;
    process.kill(daemon.pid, 'SIGSTOP');
    this.frozen.add(daemon);
    setTimeout(() => this.thaw(daemon), time).unref();
  }

  thaw(daemon) {
    if (this.frozen.delete(daemon) && daemon.isRunning) process.kill(daemon.pid, 'SIGCONT');
  }

  async freezeWorker() {
    return this.freeze(await this.findReplica(false));
  }

  async freezeLeader() {
    return this.freeze(await this.findReplica(true));
  }

  freezeTemporal() {
    return this.freeze(this.world.sandbox.temporalDaemon);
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
    const aim = this.dice.pick(WRITES);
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

  /** Sprung by the eviction webhook, which each round has. */
  denyEvictions() {
    return this.lay('denyEvictions', this.dice.pick([403, 429, 500]), 3, ({ eviction }) => eviction);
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
