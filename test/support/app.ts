import { expect } from 'expect';
import { budget, configMap, workload } from '../../deploy/sandbox/objects.js';
import { eventually } from './process.js';
import { Rollout } from './rollout.js';

/** What a pod read from a source, or from a snapshot of it. */
export function valueIn(config = {}, source, key) {
  const original = (name) => name.replace(/^rollkeeper-snapshot-(.+)-[0-9a-f]{24}\//, '$1/');
  return Object.entries(config).find(([name]) => original(name) === `${source}/${key}`)?.[1];
}

/** One workload on the sandbox, with a record of all that its pods went through, kept apart from the product. */
export class App extends Rollout {
  /** Every pod that ever existed, by UID. */
  seen = new Map();
  /** The names of pods taken away. A new wave begins whenever a pod has become ready since the last. */
  waves = [];
  /** The fewest pods serving at any moment since `mark`. */
  lowest = Infinity;
  newWave = true;

  constructor(space, kind, name, options = {}) {
    super(space, `restart:default:${space.name}:${kind.toLowerCase()}:${name}`);
    Object.assign(this, { kind, name, options, target: `${kind.toLowerCase()}/${name}` });
    space.sandbox.kubelet.pods.observe((pod, { before, after }) => {
      if (pod.namespace !== space.name || pod.labels.app !== name) return;
      this.seen.set(pod.uid, pod);
      this.lowest = Math.min(this.lowest, this.serving.length);
      if (after?.serving && !before?.serving) this.newWave = true;
      if (before && !before.terminating && (!after || after.terminating)) {
        if (this.newWave) this.waves.push([]);
        this.newWave = false;
        this.waves.at(-1).push(pod.name);
      }
    });
  }

  get pods() {
    const all = this.space.sandbox.kubelet.pods.list(this.space.name);
    return all
      .filter((pod) => pod.labels.app === this.name && !pod.terminating)
      .sort((a, b) => a.name.localeCompare(b.name));
  }

  get serving() {
    return this.pods.filter((pod) => pod.serving);
  }

  get uids() {
    return this.pods.map((pod) => pod.uid).sort();
  }

  get removed() {
    return this.waves.flat();
  }

  get batches() {
    return this.waves.map((wave) => wave.length);
  }

  /** What each pod read for a key when it started, sorted. */
  values(key = 'v', source = this.options.config ?? this.name) {
    return this.pods.map((pod) => valueIn(this.space.sandbox.kubelet.configs.get(pod.uid), source, key)).sort();
  }

  /** Has a container restarted in place, and waits until its pod serves again. */
  async restartInPlace(pod, container) {
    const total = () =>
      this.seen.get(pod.uid).raw.status.containerStatuses.reduce((sum, one) => sum + one.restartCount, 0);
    const before = total();
    this.space.sandbox.kubelet.killContainer(pod, container);
    await eventually(() => expect([total(), this.seen.get(pod.uid).serving]).toEqual([before + 1, true]));
  }

  live() {
    return this.space.get('apps/v1', this.kind, this.name);
  }

  record() {
    return this.space.get('autoapply.io/v1alpha1', 'RestartRecord', `${this.kind.toLowerCase()}-${this.name}`);
  }

  /** Gives it a budget that allows no eviction. */
  block() {
    return this.space.apply(budget(this.name, { minAvailable: this.options.replicas ?? 4 }));
  }

  unblock() {
    return this.space.delete('policy/v1', 'PodDisruptionBudget', this.name);
  }

  mark() {
    Object.assign(this, { waves: [], lowest: this.serving.length, newWave: true });
  }

  async apply(changes = {}) {
    this.options = { ...this.options, ...changes };
    await this.space.apply(workload(this.kind, this.name, this.options));
  }

  async settled(replicas = this.options.replicas ?? 4) {
    await eventually(() => expect([this.pods.length, this.serving.length]).toEqual([replicas, replicas]));
  }

  edit(v, more = {}) {
    return this.space.apply(configMap(this.options.config ?? this.name, { v, ...more }));
  }

  /** Waits until every pod serves on this value and the rollout has ended well. */
  async runs(value, replicas = this.options.replicas ?? 4) {
    await eventually(() => expect(this.values()).toEqual(Array(replicas).fill(value))).catch(async () => {
      const { reason, message } = await this.status();
      throw new Error(`The pods run [${this.values()}], not ${replicas} times ${value}. ${reason}: ${message}`);
    });
    await this.settled(replicas);
    await eventually(async () => expect(await this.status()).toMatchObject({ phase: 'Completed' }));
  }
}
