import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { baseline, historyManifest, historySchema, staleKeys } from '../../model/source/history.js';
import { recordMounts, SETTLE, withSettledVersions } from '../../model/source/rotation.js';
import { MINUTE } from '../../model/duration.js';
import { aPod, digester, SEEDED } from '../support/model.js';

const source = 'secretproviderclass/vault';

/** Pods beside a store. It knows what each started with, which the rules do not. */
class Store {
  history = baseline('shop', source, digester.keyId, undefined);
  version = 0;
  made = 0;
  pods = [];

  constructor(size) {
    for (let index = 0; index < size; index++) this.replace(index);
  }

  replace(index, version = this.version) {
    this.pods[index] = { uid: `pod-${this.made++}`, startedOn: version, mounted: version };
    this.record();
  }

  poll(index) {
    this.pods[index].mounted = this.version;
    this.record();
  }

  record() {
    const mounts = this.pods.map(({ uid, mounted }) => ({ uid, versions: digester.contentOf({ db: `${mounted}` }) }));
    this.history = historySchema.parse(
      JSON.parse(JSON.stringify(historyManifest(recordMounts(this.history, mounts, 0)))),
    );
  }

  get stale() {
    return this.pods.filter(({ uid }) => staleKeys(this.history, uid, [{ source, via: 'file' }]).length > 0);
  }
}

const steps = fc.array(fc.tuple(fc.constantFrom('rotate', 'poll', 'replace'), fc.nat(2)), { maxLength: 20 });

test('once every node has polled, the stale pods are those that started on an earlier version', () => {
  fc.assert(
    fc.property(steps, (steps) => {
      const store = new Store(3);
      for (const [step, index] of steps) {
        if (step === 'rotate') store.version++;
        else store[step](index);
        expect(store.stale.filter(({ startedOn }) => startedOn === store.version)).toEqual([]);
      }
      for (const index of store.pods.keys()) store.poll(index);
      expect(store.stale).toEqual(store.pods.filter(({ startedOn }) => startedOn !== store.version));
    }),
    SEEDED,
  );
});

test('a rotation is one change however many pods show it, and its undo leaves only later pods stale', () => {
  const store = new Store(3);
  store.version = 1;
  store.poll(0);
  expect(store.stale).toHaveLength(3);
  store.poll(1);
  store.replace(2);
  expect(store.history.changes).toBe(1);
  store.version = 0;
  store.poll(0);
  expect(store.stale).toEqual([store.pods[2]]);
});

test('pods that each start on a version of their own are not stale', () => {
  const store = new Store(3);
  for (const index of store.pods.keys()) store.replace(index, 10 + index);
  expect([store.stale, store.history.changes]).toEqual([[], 0]);
});

test.each([
  ['one version for all pods', (poll) => `${poll}`],
  ['a version for each pod', (poll, uid) => `${poll}-${uid}`],
])('a provider that makes %s at every poll stops causing changes, until a version lasts', (_, versionAt) => {
  const mountsAt = (poll) =>
    ['a', 'b'].map((uid) => ({ uid, versions: digester.contentOf({ db: versionAt(poll, uid) }) }));
  let history = baseline('shop', source, digester.keyId, undefined);
  const record = (poll, age) =>
    (history = recordMounts(
      history,
      withSettledVersions(history, mountsAt(poll), () => age),
      poll * 2 * MINUTE + age,
    ));
  for (let poll = 0; poll < 50; poll++) record(poll, 0);
  expect(history.changes).toBe(2);
  expect(record(49, SETTLE).changes).toBe(3);
});

test.each(['secrets-store.csi.k8s.io', 'secrets-store-gke.csi.k8s.io'])('a volume of %s reads its class', (driver) => {
  const volumes = [{ name: 'store', csi: { driver, volumeAttributes: { secretProviderClass: 'vault' } } }];
  expect(aPod('web', { pod: { volumes } }).reads.map((read) => read.source)).toContain(source);
});
