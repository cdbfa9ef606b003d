import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isEqual } from 'es-toolkit';
import { expect } from 'expect';
import { configMap } from '../../deploy/sandbox/objects.js';
import { valueIn } from '../support/app.js';
import { eventually, sleep } from '../support/process.js';

const TIMEOUT = 300_000;
const PATIENCE = { 'autoapply.io/health-timeout': '60s', 'autoapply.io/debounce': '3s' };
const REVISIONS = 'autoapply.io/revisions';
const BAD = /^crash/;

/**
 * A GitOps tool in a namespace with versioned config. Its commit is bad, and it applies that for ever, while others
 * scale the workloads, delete their pods and kill their containers. Now and then a good commit comes between.
 */
export class Stubborn {
  /** `unversioned` were made while the webhook was away, and `chosen` were given bad content. */
  tally = { commits: 0, pods: 0, unversioned: 0, chosen: 0 };
  good = 'good-0';
  counted = new Set();
  /** The pods that were made while the webhook was away. */
  slipped = new Set();
  /** The workloads for which a batch has chosen a pod since the bad commit. */
  begun = new Set();

  static async start(world, { dice, proxy, observer, faults }) {
    const space = await world.space({
      labels: { 'autoapply.io/versioned-config': 'true' },
      annotations: { 'autoapply.io/canary': 'true' },
    });
    const stubborn = Object.assign(new Stubborn(), {
      space,
      dice,
      observer,
      faults,
      kubelet: world.sandbox.kubelet,
    });
    const options = { replicas: 3, annotations: PATIENCE, data: { v: stubborn.good }, baseline: false };
    const parallel = { podManagementPolicy: 'Parallel' };
    stubborn.apps = await space.deployAll([
      { ...options, name: 'web' },
      { ...options, name: 'db', kind: 'StatefulSet', spec: parallel },
    ]);
    await stubborn.awaitGood();
    proxy.listeners.add((request) => stubborn.noteBatch(request));
    stubborn.kubelet.pods.subscribe((pod) => pod.namespace === space.name && stubborn.judgePod(pod));
    return stubborn;
  }

  valueOf({ uid }) {
    return valueIn(this.kubelet.configs.get(uid), 'shared', 'v');
  }

  /** A worker can die or freeze between this write and its eviction. */
  noteBatch({ method, path, body, status }) {
    if (method !== 'PUT' || status !== 200 || !path.includes(`/${this.space.name}/restartrecords/`)) return;
    const record = JSON.parse(body);
    const { chosen, batch } = record.status?.checkpoint ?? {};
    if (chosen > 0 && batch?.pods.length > 0) this.begun.add(record.spec.workload.name);
  }

  /** No bad value passes a first pod, so a workload may have one pod on it, and only when a worker makes room. */
  judgePod(pod) {
    const value = this.valueOf(pod);
    if (value === undefined || this.counted.has(pod.uid)) return;
    this.counted.add(pod.uid);
    this.tally.pods++;
    const { annotations, creationTimestamp } = pod.raw.metadata;
    const createdAt = Date.parse(creationTimestamp);
    if (!annotations?.[REVISIONS] && (this.hasFailedOpen(createdAt) || this.wasLate(createdAt))) {
      this.tally.unversioned++;
      return void this.slipped.add(pod.uid);
    }
    if (!BAD.test(value)) return;
    this.tally.chosen++;
    const app = this.apps.find(({ name }) => name === pod.labels.app);
    const others = app.pods.filter(
      (one) => one.uid !== pod.uid && !this.slipped.has(one.uid) && BAD.test(this.valueOf(one)),
    );
    // Each pod that got past the webhook may be replaced by a chosen one.
    const room = this.begun.has(app.name) ? 1 + app.removed.filter((name) => this.hasSlipped(app, name)).length : 0;
    if (others.length >= room)
      this.observer.report(
        'no bad content but in chosen pods',
        `${pod.name} read ${value} (${annotations?.[REVISIONS] ?? 'unversioned'}), beside ${others.length} others and with room for ${room}`,
      );
  }

  hasSlipped(app, name) {
    return [...app.seen.values()].some((pod) => pod.name === name && this.slipped.has(pod.uid));
  }

  /** The webhook gave up just before the API server would have. */
  wasLate(time) {
    const lines = this.space.world.logs.split('\n').filter((line) => line.includes('the decision took too long'));
    return lines.some((line) => Math.abs(Date.parse(JSON.parse(line).time) - time) <= 4000);
  }

  /** By the API server's own log, which has no year and no zone. */
  hasFailedOpen(time) {
    const log = readFileSync(join(this.space.sandbox.controlPlane.folder, 'kube-apiserver.log'), 'utf8');
    return [...log.matchAll(/^W(\d\d)(\d\d) (\d\d):(\d\d):(\d\d).*failing open/gm)].some(([, month, ...rest]) => {
      const at = new Date(new Date(time).getFullYear(), month - 1, ...rest.map(Number));
      return Math.abs(at - time) <= 4000;
    });
  }

  /** One bad commit, until it has been withdrawn and some more, and then a good one. */
  async tell() {
    const { dice, space } = this;
    const number = ++this.tally.commits;
    const bad = { v: dice.pick(['crash', 'crash-later']), commit: `${number}` };
    this.begun.clear();
    for (const app of this.apps) app.mark();
    await this.sync(bad);
    const isWithdrawn = async () => (await eventually(() => space.history('shared')))?.spec.versions?.withdrawal;
    // A pod that is down at the edit, or that got past the webhook, may keep the edit from being blamed.
    for (let left = 4, turns = 20; left > 0 && turns > 0; turns--, await sleep(2000)) {
      await this.disturb();
      const { data } = await eventually(() => space.get('v1', 'ConfigMap', 'shared'));
      if (!isEqual(data, bad)) this.observer.report('no fight', `the source was written to in ${space.name}`);
      await this.sync(bad);
      if (await isWithdrawn()) left--;
    }
    this.good = `good-${number}`;
    await this.sync({ v: this.good, commit: 'fix' });
    await this.awaitGood();
  }

  /** The shortest way to a violation, for a product that is broken on purpose. */
  async leak() {
    await this.sync({ v: 'crash' });
    await this.space.recorded('shared', 1);
    await this.apps[0].apply({ replicas: 6 });
  }

  sync(data) {
    return eventually(() => this.space.apply(configMap('shared', data)));
  }

  async disturb() {
    const { dice, space, kubelet } = this;
    const app = dice.pick(this.apps);
    const sound = app.serving.filter((one) => !BAD.test(this.valueOf(one)));
    const pod = sound.length > 0 && dice.pick(sound);
    const deed = dice.pick(['scale', 'delete', 'kill']);
    if (deed === 'scale' || !pod) return eventually(() => app.apply({ replicas: app.options.replicas === 3 ? 5 : 3 }));
    if (deed === 'kill') return kubelet.killContainer(pod);
    await space.delete('v1', 'Pod', pod.name).catch(() => undefined);
  }

  async awaitGood() {
    const isGood = async () => {
      for (const app of this.apps)
        expect([app.values(), app.serving.length]).toEqual([
          Array(app.options.replicas).fill(this.good),
          app.options.replicas,
        ]);
      expect((await this.space.client.revisions('configmap/shared')).at(-1)).toMatchObject({ lastGood: true });
    };
    await this.faults
      .outlast(isGood, TIMEOUT)
      .catch((error) => this.observer.report('work resumes', `in ${this.space.name}: ${error.message}`));
  }
}
