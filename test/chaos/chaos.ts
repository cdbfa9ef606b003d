import { policy } from '../../deploy/sandbox/objects.js';
import { withEvictionWebhook } from '../support/admission.js';
import { defineKarpenterKinds, standInForKarpenter } from '../support/karpenter.js';
import { eventually, sleep } from '../support/process.js';
import { Proxy } from '../support/proxy.js';
import { unreplayable } from '../support/replay.js';
import { Dice } from './dice.js';
import { Editor } from './editor.js';
import { applyOnce, refreshOnce, upgradeOnce } from './errands.js';
import { Faults, FAULTS } from './faults.js';
import { PROVIDERS } from './images.js';
import { Observer } from './observer.js';
import { OnCall } from './on-call.js';
import { Stubborn } from './stubborn.js';
import { Tenants } from './tenants.js';
import { DEEDS, Users } from './users.js';

/** Times are cut short, so that much happens in a run. With no cooldown, a second refresh would not be held back. */
const FLAGS = [
  ...['--leader-elect', '--watch-timeout=4s', '--health-timeout=15s', '--flap-window=1s', '--manifest-apply'],
  ...['--node-refresh', '--aws-poll-interval=500ms', '--refresh-cooldown=0s', '--min-ready=4s'],
  ...['--versioned-config', '--report-health'],
];
export const WORLD = { worker: false, flags: FLAGS, values: { rollback: { enabled: true } } };
const CALM_WITHIN = 150_000;

/** Users, faults and an observer around the workloads of one namespace, and beside it editors with rollback, versioned config or stages. */
export class Chaos {
  done = { rounds: 0, deeds: 0, refreshes: 0, images: 0, applies: 0, upgrades: 0, stories: 0 };

  static async start(world, { seed, workloads, editors }) {
    const [space, proxy] = [await world.space(), await Proxy.start(world.sandbox)];
    const users = new Users(space, new Dice(`users ${seed}`), workloads);
    const faults = new Faults(world, proxy, new Dice(`faults ${seed}`));
    const chaos = Object.assign(new Chaos(), {
      world,
      space,
      nodeSpace: await world.space(),
      proxy,
      users,
      faults,
      onCall: new OnCall(users, new Dice(`on call ${seed}`)),
      observer: new Observer(users, proxy),
    });
    const { violations, stopping } = chaos.observer;
    await defineKarpenterKinds(world.sandbox);
    await standInForKarpenter(world.sandbox, stopping.signal);
    const startEditor = (_, n) =>
      Editor.start(world, { dice: new Dice(`editor ${n} ${seed}`), proxy, faults, violations });
    [chaos.editors] = await Promise.all([Promise.all(Array.from({ length: editors }, startEditor)), users.deploy()]);
    await chaos.observer.awaitCalm(CALM_WITHIN);
    await faults.keepReplicas(false);
    for (const { name } of users.sources) await space.recorded(name);
    for (const editor of chaos.editors) await editor.awaitBaseline();
    const dice = new Dice(`stubborn ${seed}`);
    [chaos.stubborn, chaos.tenants] = await Promise.all([
      Stubborn.start(world, { dice, proxy, faults, observer: chaos.observer }),
      Tenants.start(world, { dice: new Dice(`tenants ${seed}`), faults, observer: chaos.observer }),
    ]);
    return chaos;
  }

  get observers() {
    return [this, ...this.editors].map(({ observer }) => observer);
  }

  get undos() {
    return this.editors.reduce((sum, { undos }) => sum + undos, 0);
  }

  refresh() {
    return refreshOnce(this, ++this.done.refreshes);
  }

  /** The providers take turns, and each gets two bad images and then a good one. */
  changeImage() {
    const [providers, turn] = [Object.values(PROVIDERS), this.done.images++];
    const isBad = Math.floor(turn / providers.length) % 3 !== 2;
    return providers[turn % providers.length](this, `${this.nodeSpace.name}-${turn + 1}`, isBad);
  }

  async upgrade() {
    if (await upgradeOnce(this, this.done.upgrades)) this.done.upgrades++;
  }

  apply() {
    return applyOnce(this, ++this.done.applies);
  }

  /**
   * Every second round has a cap of 8 in place of the default, and every fourth a bake. Every third has no canary. In
   * the others it is enforced, against the wish of the users' namespace.
   */
  async round(names, story = undefined) {
    const number = ++this.done.rounds;
    const spec = {
      maxConcurrentRollouts: number % 2 === 0 ? 8 : undefined,
      bake: number % 4 === 1 ? '3s' : undefined,
      ...(number % 3 === 0 ? { canary: false } : { enforce: ['canary'] }),
    };
    for (const observer of this.observers) observer.hasCanary = spec.canary === undefined;
    await eventually(() => this.space.apply(policy('chaos', spec)));
    const metadata = { annotations: { 'autoapply.io/canary': 'false' } };
    await eventually(() => this.space.patch('v1', 'Namespace', this.space.name, { metadata }));
    const review = (eviction) => this.faults.spring({ eviction });
    await withEvictionWebhook([this.space], review, () => this.endure(names, story));
  }

  /** Inflicts these faults while the users go about their work, and then waits for all to come right. */
  async endure(names, story) {
    const { users, faults } = this;
    let isOver = false;
    faults.isCalm = false;
    const keepAt = async (work, pause) => {
      try {
        for (; !isOver; await sleep(pause)) await work();
      } catch (error) {
        this.observer.report('no error', `${error.stack}\nin ${work}`);
      }
    };
    const deed = () => users[users.dice.weighted(DEEDS)]()?.then(() => this.done.deeds++);
    const busy = [
      keepAt(deed, 1200),
      keepAt(() => this.onCall.steer(), 2000),
      keepAt(() => this.refresh(), 3000),
      keepAt(() => this.changeImage(), 3000),
      keepAt(() => this.apply(), 3000),
      keepAt(() => this.upgrade(), 10_000),
    ];
    for (const editor of this.editors)
      busy.push(keepAt(() => editor.tell(story).then(() => this.done.stories++), 1000));
    for (const tool of [this.stubborn, this.tenants]) busy.push(keepAt(() => tool.tell(), 1000));
    for (const name of names) await sleep(faults.dice.between(200, 900)).then(() => faults.inflict(name));
    isOver = true;
    const supervisor = setInterval(() => faults.keepReplicas(), 2000);
    try {
      await Promise.all(busy.slice(0, 2));
      faults.calm();
      await users.mend();
      await Promise.all([...busy, this.observer.awaitCalm(CALM_WITHIN)]);
      await Promise.all(this.observers.map((observer) => observer.awaitTidiness(CALM_WITHIN)));
    } finally {
      clearInterval(supervisor);
    }
  }

  draw(count) {
    return Array.from({ length: count }, () => this.faults.dice.weighted(FAULTS));
  }

  /** Returns the violations. */
  async stop() {
    this.faults.calm();
    await Promise.all(this.faults.replicas.map(({ daemon }) => daemon.stop()));
    this.proxy.stop();
    for (const { stopping } of this.observers) stopping.abort();
    this.observer.judgeLogs(this.world.logs);
    for (const error of await unreplayable(this.world.temporal)) this.observer.report('every history replays', error);
    return this.observer.violations;
  }
}
