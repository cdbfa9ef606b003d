import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { baseline, historyManifest, historySchema, staleKeys } from '../../model/source/history.js';
import { recordChange } from '../../model/source/pinning.js';
import { repin } from '../../model/source/rereading.js';
import { aPod, contentOf, digester, SEEDED } from '../support/model.js';

const envFrom = [{ configMapRef: { name: 'web' } }];
const second = (time) => Math.floor(time / 1000) * 1000;

/** One pod of two containers beside its history. It knows what each container read, which the rules do not. */
class Scene {
  now = 1_000_000;
  value = '1';
  holds = ['1', '1'];
  sourceCreatedAt = 0;
  history = baseline('shop', 'configmap/web', digester.keyId, contentOf({ v: '1' }));

  constructor() {
    const pod = aPod(
      'web',
      { pod: { containers: ['a', 'b'].map((name) => ({ name, envFrom })) } },
      { createdAt: 1000 },
    );
    this.containers = pod.containers.map((container) => ({ ...container, startedAt: 2000 }));
    this.pod = { ...pod, containers: [...this.containers] };
  }

  get consumers() {
    return [{ pod: this.pod, reads: this.pod.reads }];
  }

  get isStale() {
    return staleKeys(this.history, 'web', this.pod.reads).length > 0;
  }

  edit(v) {
    if (v === this.value) return;
    this.value = v;
    const writtenAt = second(this.now);
    const observed = { running: new Set(['web']), touched: new Set(['v']), firstWrittenAt: writtenAt };
    const change = { content: contentOf({ v }), writtenAt, observed, sourceCreatedAt: this.sourceCreatedAt };
    const stored = JSON.stringify(historyManifest(recordChange(this.history, change, this.consumers)));
    this.history = historySchema.parse(JSON.parse(stored));
  }

  restart(index) {
    const { restarts, startedAt } = this.containers[index];
    const now = second(this.now);
    this.containers[index] = {
      ...this.containers[index],
      restarts: restarts + 1,
      startedAt: now,
      lastRun: { startedAt, finishedAt: now },
    };
    this.holds[index] = this.value;
  }

  /** The kubelet's report reaches the API server, and the worker. */
  report() {
    this.pod = { ...this.pod, containers: [...this.containers] };
    this.history = repin(this.history, this.consumers, this.sourceCreatedAt);
  }

  play(...steps) {
    for (const [action, argument, pause = 10_000] of steps) {
      this.now += pause;
      this[action](argument);
    }
    return this;
  }
}

const pause = fc.constantFrom(0, 400, 1000, 3000, 60_000);
const edit = fc.tuple(fc.constant('edit'), fc.constantFrom('1', '2', '3'), pause);
const restart = fc.tuple(fc.constant('restart'), fc.nat(1), pause);
const report = ['report', undefined, 0];

test('a pod that holds another value than its source is stale, even if a report of a restart trails one edit', () => {
  const step = fc.oneof(
    fc.tuple(edit),
    fc.tuple(restart, fc.constant(report)),
    fc.tuple(restart, edit, fc.constant(report)),
  );
  const property = fc.property(fc.array(step, { maxLength: 8 }), (steps) => {
    const scene = new Scene().play(...steps.flat());
    if (scene.holds.some((value) => value !== scene.value)) expect(scene.isStale).toBe(true);
    expect(repin(scene.history, scene.consumers, 0)).toBe(scene.history);
  });
  fc.assert(property, { ...SEEDED, numRuns: 2000 });
});

test('restarts from before the first edit, or after the last, never make a current pod stale', () => {
  const restarts = fc
    .array(fc.nat(1), { maxLength: 3 })
    .map((all) => all.flatMap((index) => [['restart', index], report]));
  const property = fc.property(restarts, fc.array(edit, { maxLength: 5 }), restarts, (before, edits, after) => {
    const scene = new Scene().play(...before, ['report'], ...edits, ...after);
    expect(scene.isStale).toBe(scene.holds.some((value) => value !== scene.value));
  });
  fc.assert(property, SEEDED);
});

/** Leaves the scene with a pod that was made in the second of the last edit, once that had been recorded. */
function withReplacement(scene) {
  const now = second(scene.now);
  scene.containers = scene.containers.map((container) => ({ ...container, startedAt: now }));
  scene.pod = { ...scene.pod, createdAt: now, containers: [...scene.containers] };
  scene.history = { ...scene.history, pins: [] };
  return scene;
}

test('a replacement that was made in the second of the edit stays current when it crashes at once', () => {
  const scene = withReplacement(new Scene().play(['edit', '2']));
  expect(scene.play(['restart', 0, 400], report).isStale).toBe(false);
});

test('a pod from the second of two edits is in doubt once it restarts, since it may have read the first', () => {
  const scene = withReplacement(new Scene().play(['edit', '2'], ['edit', '1', 400]));
  expect(scene.play(['restart', 0, 400], report).isStale).toBe(true);
});

test('a restart proves nothing once the source has been re-created, since a node may still serve the old one', () => {
  const scene = Object.assign(new Scene(), { sourceCreatedAt: 900_000 });
  expect(scene.play(['edit', '2'], ['restart', 0], ['restart', 1], report).isStale).toBe(true);
});
