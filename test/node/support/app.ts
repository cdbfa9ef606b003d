import { expect } from 'expect';
import { budget, configMap, workload } from '../../../deploy/sandbox/objects.js';
import { sleep } from '../../support/process.js';
import { busybox } from './busybox.js';
import { isReady, leisurely, patiently, restartsOf } from './cluster.js';

/** One workload of real containers, with a record of what its pods went through, kept apart from the product. */
export class App {
  /** The last sight of every pod that ever existed, by UID. */
  seen = new Map();
  /** The pods that were told to stop, in order. */
  removed = [];
  /** The fewest pods that were Ready and not terminating, at any moment since it was deployed. */
  lowest = Infinity;

  constructor(world, kind, name, replicas) {
    Object.assign(this, { world, kind, name, replicas, target: `${kind.toLowerCase()}/${name}` });
    world.pods.subscribe((pod, { before, after }) => {
      if (pod.labels.app !== name) return;
      this.seen.set(pod.uid, pod);
      this.lowest = Math.min(this.lowest, this.serving.length);
      if (before && !before.deletionTimestamp && (!after || after.deletionTimestamp)) this.removed.push(pod);
    });
  }

  get pods() {
    const pods = this.world.pods.list().filter((pod) => pod.labels.app === this.name && !pod.deletionTimestamp);
    return pods.sort((a, b) => a.name.localeCompare(b.name));
  }

  get serving() {
    return this.pods.filter(isReady);
  }

  /** Of the pods from before the first edit, those that are still there. */
  get survivors() {
    return this.pods.filter(({ uid }) => this.first.some((pod) => pod.uid === uid));
  }

  get replacements() {
    return this.pods.filter((pod) => !this.survivors.includes(pod));
  }

  async deploy({ history, ...options }, serving) {
    await this.edit('one');
    await this.world.apply(workload(this.kind, this.name, busybox(this.name, { replicas: this.replicas, ...options })));
    await this.begin(serving, history);
  }

  /** Waits for its pods and its baseline, and counts from there. */
  async begin(serving, history = `configmap-${this.name}`) {
    await patiently(() => expect([this.pods.length, this.serving.length]).toEqual([this.replicas, serving]));
    await leisurely(() => this.world.get('autoapply.io/v1alpha1', 'ConfigHistory', history));
    // The server's clock has seconds only, and a container that started close to an edit is in doubt.
    await sleep(5000);
    Object.assign(this, { first: this.pods, lowest: this.serving.length });
  }

  edit(MODE) {
    return this.world.apply(configMap(this.name, { MODE }));
  }

  object() {
    return this.world.get('apps/v1', this.kind, this.name);
  }

  status() {
    return this.world.client.status(this.target);
  }

  /** Waits for a status that reads `Phase/Reason`, or begins so. A rollout that has ended otherwise fails at once. */
  async reaches(expected) {
    const describe = ({ phase, reason, message }) => `${phase}/${reason}: ${message}`;
    const status = await leisurely(async () => {
      const status = await this.status();
      if (status.phase !== 'Completed') expect(describe(status)).toMatch(new RegExp(`^${expected}`));
      return status;
    });
    expect(describe(status)).toMatch(new RegExp(`^${expected}`));
    return status;
  }

  async served(pods = this.serving, paths = ['started']) {
    const answers = [];
    for (const pod of pods) answers.push(await this.world.served(pod, ...paths));
    return answers;
  }

  /** Waits until the rollout has ended well, and every pod answers so. */
  async serves(answer, paths = undefined) {
    await leisurely(async () => {
      expect(await this.status()).toMatchObject({ phase: 'Completed' });
      expect([this.pods.length, this.serving.length]).toEqual([this.replicas, this.replicas]);
      expect(await this.served(this.pods, paths)).toEqual(Array(this.replicas).fill(answer));
    });
  }

  /** Makes the container exit, and waits until the kubelet has started it again in the same pod. */
  async restartInPlace(pod) {
    await this.world.kill(pod);
    await patiently(() => {
      const now = this.seen.get(pod.uid);
      expect([restartsOf(now), isReady(now)]).toEqual([restartsOf(pod) + 1, true]);
    });
  }

  /** Idle pods cost the emulated node too, so a test does not leave its own to the end of the file. */
  remove() {
    return this.world.delete('apps/v1', this.kind, this.name);
  }

  /** Holds any rollout with a budget. Returns the function that lets it go on. */
  async hold() {
    await this.world.apply(budget(this.name, { maxUnavailable: 0 }));
    return () => this.world.delete('policy/v1', 'PodDisruptionBudget', this.name);
  }
}
