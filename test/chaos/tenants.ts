import { expect } from 'expect';
import { policy } from '../../deploy/sandbox/objects.js';
import { eventually, sleep } from '../support/process.js';

const TIMEOUT = 300_000;
const STAGES = ['first', 'second', 'last'];
const PATIENCE = { 'autoapply.io/health-timeout': '10m', 'autoapply.io/min-ready': '0s' };

/** A deploy tool that writes one edit to a tenant in each of three stages, in any order. Every second one follows a bad one. */
export class Tenants {
  tally = { edits: 0, bad: 0, pods: 0 };
  good = 'good-0';
  judged = new Set();
  /** For each tenant, the values on which all its pods have served at once. */
  hasRun = STAGES.map(() => new Set([this.good]));

  static async start(world, { dice, observer, faults }) {
    const tenants = Object.assign(new Tenants(), { dice, observer, faults, kubelet: world.sandbox.kubelet });
    // An earlier run on the same cluster has left its own.
    const name = `tenant-${world.spaces.length}`;
    const stages = STAGES.map((stage) => ({ name: stage, namespaceSelector: { matchLabels: { stage } } }));
    await world.sandbox.apply('', policy('stages', { stages, stageWait: '1h' }));
    const deploy = async (stage) =>
      (await world.space({ labels: { stage }, annotations: { 'autoapply.io/canary': 'true' } })).deploy(name, {
        replicas: 2,
        annotations: PATIENCE,
        data: { v: tenants.good, stage },
      });
    tenants.apps = await Promise.all(STAGES.map(deploy));
    tenants.kubelet.pods.subscribe((pod) => pod.labels.app === name && tenants.judge(pod));
    return tenants;
  }

  /** Nothing but a rollout makes a pod here. So one that reads a value shows that its stage has begun on that. */
  judge(pod) {
    const index = this.apps.findIndex(({ space }) => space.name === pod.namespace);
    const app = this.apps[index];
    const values = new Set(app.values());
    if (values.size === 1 && app.serving.length >= 2) this.hasRun[index].add(app.values()[0]);
    const value = this.kubelet.configs.get(pod.uid)?.[`${app.name}/v`];
    if (value === undefined || this.judged.has(pod.uid)) return;
    this.judged.add(pod.uid);
    this.tally.pods++;
    if (this.hasRun.slice(0, index).some((passed) => !passed.has(value)))
      this.observer.report('no stage out of turn', `${pod.name} of the stage ${STAGES[index]} read ${value}`);
  }

  async tell() {
    const number = ++this.tally.edits;
    if (number % 2 === 1) {
      this.tally.bad++;
      await this.write('crash', number);
      await this.reach('a failure holds every stage', async () =>
        expect((await this.apps[2].record()).status.reason).toBe('StageFailed'),
      );
    }
    this.good = `good-${number}`;
    await this.write(this.good, number);
    await this.reach('work resumes', async () => {
      for (const app of this.apps)
        expect([app.values(), (await app.record()).status.reason]).toEqual([[this.good, this.good], 'Restarted']);
    });
  }

  /** The shortest way to a violation, for a product that is broken on purpose. */
  leak() {
    return this.apps[2].edit('alone', { stage: STAGES[2] });
  }

  /** The commit is a part of the edit, so that one bad edit is not held for the failure of the last. */
  async write(v, commit) {
    for (const left = [...STAGES.keys()]; left.length > 0; await sleep(this.dice.between(0, 2000))) {
      const [index] = left.splice(left.indexOf(this.dice.pick(left)), 1);
      await eventually(() => this.apps[index].edit(v, { stage: STAGES[index], commit: `${v} ${commit}` }));
    }
  }

  reach(promise, check) {
    return this.faults
      .outlast(check, TIMEOUT)
      .catch((error) => this.observer.report(promise, `in stages: ${error.message}`));
  }
}
