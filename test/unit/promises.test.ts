import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { baseline } from '../../model/history.js';
import { recordChange } from '../../model/pinning.js';
import { mergePolicy } from '../../model/policy.js';
import { blankRecord } from '../../model/record.js';
import { batchSize } from '../../model/restart/batch.js';
import { decide, situate } from '../../model/restart/decide.js';
import { withRollout } from '../../model/restart/flapping.js';
import { aPod, aWorkload, contentOf, digester, SEEDED } from '../support/model.js';

const ONE_KEY = {
  container: { envFrom: [], env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'web', key: 'a' } } }] },
};
const timing = { debounce: 0, healthTimeout: 20_000, flapWindow: 60_000 };

/** A cluster in miniature around the real rules. It knows what each pod started with, which the rules do not. */
class Simulation {
  now = 1_000_000;
  data = { a: '1', b: '1' };
  pods = [];
  made = 0;
  evictions = 0;

  constructor(replicas, readsAll) {
    this.options = readsAll ? {} : ONE_KEY;
    this.read = (data) => (readsAll ? `${data.a} ${data.b}` : data.a);
    this.history = baseline('shop', 'configmap/web', digester.keyId, contentOf(this.data));
    this.record = blankRecord(aWorkload());
    this.scale(replicas);
    this.start();
  }

  get serving() {
    return this.pods.filter((pod) => pod.readySince !== undefined).length;
  }

  scale(replicas) {
    this.replicas = replicas;
    this.replace();
  }

  replace() {
    this.pods = this.pods.slice(0, this.replicas);
    while (this.pods.length < this.replicas) {
      this.pods.push(
        aPod(`web-${this.made++}`, this.options, { createdAt: this.now, startedOn: this.read(this.data) }),
      );
    }
  }

  start() {
    for (const pod of this.pods) if (!pod.startedOn.includes('bad')) pod.readySince ??= this.now;
  }

  fail(index) {
    if (this.pods[index]) this.pods[index].readySince = undefined;
  }

  edit(key, value) {
    this.data = { ...this.data, [key]: value };
    const consumers = this.pods.map((pod) => ({ pod, reads: pod.reads }));
    this.history = recordChange(this.history, { content: contentOf(this.data), writtenAt: this.now }, consumers);
  }

  /** The workflow is lost and started again: only the cluster remembers. */
  crash() {
    this.memory = undefined;
  }

  turn() {
    const { pods, history, record, now, memory } = this;
    const sources = [{ id: 'configmap/web', source: { content: history.content, keyId: history.keyId }, history }];
    const workload = { ...aWorkload({ replicas: this.replicas, ...this.options }), ...this.overrides };
    const view = {
      workload,
      pods,
      deadNodes: new Set(),
      sources,
      policy: mergePolicy([], 'own'),
      namespaceAnnotations: {},
      order: {},
      record,
    };
    const situation = situate(view, { now, timing, memory });
    const { step, ...verdict } = decide(situation);
    this.memory = verdict.memory;
    if (step.do === 'finish') this.record = { ...record, active: false };
    if (step.do !== 'evict') return step.do;

    const servedBefore = this.serving;
    this.record = withRollout(situation);
    this.pods = pods.filter((pod) => !step.pods.includes(pod));
    this.evictions += step.pods.length;
    // Promise 1: only a pod whose config has changed. Its replacement starts on the new one, so that is once.
    for (const pod of step.pods) expect(pod.startedOn).not.toBe(this.read(this.data));
    // Promise 3: never below half by our doing.
    if (this.replicas > 1)
      expect(this.serving).toBeGreaterThanOrEqual(Math.min(servedBefore, Math.ceil(this.replicas / 2)));
    return step.do;
  }
}

const replicas = fc.integer({ min: 1, max: 9 });
const event = fc.oneof(
  {
    weight: 3,
    arbitrary: fc.tuple(fc.constant('edit'), fc.constantFrom('a', 'b'), fc.constantFrom('1', '2', '3', 'bad')),
  },
  { weight: 9, arbitrary: fc.tuple(fc.constantFrom('turn', 'turn', 'replace', 'start')) },
  fc.tuple(fc.constant('scale'), replicas),
  fc.tuple(fc.constant('fail'), fc.nat(8)),
  fc.tuple(fc.constant('crash')),
);

test('through edits, reverts, scaling and pod failures, promises 1 to 3 hold', () => {
  let evictions = 0;
  const property = fc.property(
    replicas,
    fc.boolean(),
    fc.array(event, { minLength: 10, maxLength: 60, size: 'max' }),
    (size, readsAll, events) => {
      const cluster = new Simulation(size, readsAll);
      const mending = ['a', 'b'].map((key) => ['edit', key, '2']);
      const calm = Array(30)
        .fill([['replace'], ['start'], ['turn']])
        .flat();
      for (const [action, ...args] of [...events, ...mending, ...calm]) {
        cluster.now += 2000;
        cluster[action](...args);
      }
      // Promise 2: no change is missed.
      expect(cluster.pods.map((pod) => pod.startedOn)).toEqual(
        Array(cluster.replicas).fill(cluster.read(cluster.data)),
      );
      expect(cluster.turn()).toBe('finish');
      evictions += cluster.evictions;
    },
  );
  fc.assert(property, SEEDED);
  expect(evictions).toBeGreaterThan(1000);
});

test('a batch is half, rounded down, and at least one', () => {
  fc.assert(
    fc.property(fc.integer({ min: 2, max: 10_000 }), (desired) => {
      expect(desired - batchSize(desired) * 2).toBe(desired % 2);
    }),
    SEEDED,
  );
  expect([
    batchSize(1),
    batchSize(3, { amount: 10, percent: true }),
    batchSize(8, { amount: 3, percent: false }),
  ]).toEqual([1, 1, 3]);
});

test('a controller that does not say its size keeps its half when the workflow is lost mid-batch', () => {
  const cluster = Object.assign(new Simulation(4, true), { overrides: { desired: undefined } });
  cluster.now += 2000;
  cluster.edit('a', '2');
  cluster.turn();
  cluster.crash();
  expect([cluster.turn(), cluster.serving]).toEqual(['watch', 2]);
});

test('pods that are Ready but short of minReadySeconds are not taken for broken', () => {
  const cluster = new Simulation(4, true);
  cluster.options = { spec: { minReadySeconds: 60 } };
  cluster.now += 2000;
  cluster.edit('a', '2');
  expect([cluster.turn(), cluster.serving]).toEqual(['watch', 4]);
});
