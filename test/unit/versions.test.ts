import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { podTemplate } from '../../deploy/sandbox/objects.js';
import { deployOrderOf } from '../../model/kube/deploy-order.js';
import { podSchema } from '../../model/kube/pod.js';
import { snapshotName, withRevisions } from '../../model/kube/snapshots.js';
import { baseline, staleKeys } from '../../model/source/history.js';
import { withSnapshotPins } from '../../model/source/snapshot-pins.js';
import { choosePod } from '../../model/versions/candidates.js';
import { withVersions } from '../../model/versions/versions.js';

const SEED = { seed: 27, numRuns: 300 };
const SOURCE = 'configmap/web';
const digestOf = (number) => `${number}`.padStart(24, '0');

/** A pod of one ReplicaSet that was given this revision, and reads these keys of it. */
function podOn(revision, keys, { uid = 'pod', source = SOURCE, createdAt = 0 } = {}) {
  const name = snapshotName(source, digestOf(revision));
  const env = keys.map((key) => ({ name: key, valueFrom: { configMapKeyRef: { name, key, optional: true } } }));
  return podSchema.parse({
    metadata: {
      name: uid,
      uid,
      creationTimestamp: new Date(createdAt).toISOString(),
      annotations: { 'autoapply.io/revisions': withRevisions(undefined, new Map([[source, revision]])) },
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web-1', uid: 'set', controller: true }],
    },
    spec: podTemplate('web', { container: { envFrom: [], env } }).spec,
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  });
}

/** A source that has had these contents, of which the first is known to be good. */
function versioned(contents, pods, { before, record } = {}) {
  const revisions = contents.map((_, number) => ({
    number,
    digest: digestOf(number),
    verdict: number === 0 ? 'Good' : 'Pending',
  }));
  const history = {
    ...baseline('shop', SOURCE, 'key', contents.at(-1)),
    changes: contents.length - 1,
    revisionLog: { revisions },
    versions: before?.versions,
  };
  const consumers = pods.map((pod) => ({ pod, reads: pod.reads }));
  const facts = { isOn: true, workloads: [{ workload: 'deployment/web', consumers, record }] };
  const update = (one) => withVersions(one, { ...facts, contentOf: (digest) => contents[Number(digest)] });
  const next = update(history);
  expect(update(next)).toBe(next);
  return next;
}

const aKey = fc.constantFrom('a', 'b', '__proto__');
const aContent = fc.array(fc.tuple(aKey, fc.constantFrom('t1', 't2'))).map((entries) => new Map(entries));
const someKeys = fc.uniqueArray(aKey, { minLength: 1 });

test('a pod is stale in just the keys that it reads and that its snapshot has otherwise, before any pin is stored', () => {
  const property = fc.property(
    fc.array(aContent, { minLength: 1, maxLength: 4 }),
    fc.nat(),
    someKeys,
    (contents, n, keys) => {
      const revision = n % contents.length;
      const pod = podOn(revision, keys);
      const history = withSnapshotPins(versioned(contents, []), [{ pod, reads: pod.reads }]);
      const differing = keys.filter((key) => contents[revision].get(key) !== contents.at(-1).get(key));
      expect(staleKeys(history, pod.uid, pod.reads).sort()).toEqual(differing.sort());
    },
  );
  fc.assert(property, SEED);
});

test('a template keeps its content through any rollout that has not ended well, however many pods that has replaced', () => {
  const contents = ['t1', 't2'].map((digest) => new Map([['a', digest]]));
  const before = versioned(contents.slice(0, 1), [podOn(0, ['a'])]);
  const endings = {
    Rolling: 'Replacing',
    Waiting: 'Baking',
    Halted: 'CrashLoop',
    Cancelled: 'CancelRequested',
    Completed: 'Restarted',
  };
  const property = fc.property(fc.constantFrom(...Object.entries(endings)), fc.nat(4), ([phase, reason], replaced) => {
    const pods = [0, 1, 2, 3].map((n) =>
      podOn(Number(n < replaced), ['a'], { uid: `${n}`, createdAt: n < replaced ? 20_000 : 0 }),
    );
    const status = { phase, reason, changes: { [SOURCE]: 1 }, updatedAt: 30_000, checkpoint: { startedAt: 10_000 } };
    const { versions } = versioned(contents, pods, { before, record: { active: false, status } });
    expect(versions.bindings.map(({ digest }) => digest)).toEqual([digestOf(Number(phase === 'Completed'))]);
  });
  fc.assert(property, SEED);
});

test('a batch lets no more pods have the candidate than it chose, however far the cache is behind', () => {
  const property = fc.property(fc.nat(5), fc.array(fc.boolean(), { minLength: 6, maxLength: 20 }), (chosen, sights) => {
    const record = { active: true, status: { phase: 'Rolling', checkpoint: { revision: 'r', chosen } } };
    let [tally, admitted, seen] = [undefined, 0, 0];
    for (const [now, isCaughtUp] of sights.entries()) {
      if (isCaughtUp) seen = admitted;
      const next = choosePod({ record, revision: 'r', upToDate: Array(seen) }, 0, tally, now);
      if (next) [tally, admitted] = [next, admitted + 1];
    }
    expect(admitted).toBe(chosen);
  });
  fc.assert(property, SEED);
});

test('a place that a refused pod took is free again, and none is left after a pause, a halt or another edit', () => {
  const status = { phase: 'Rolling', checkpoint: { revision: 'r', chosen: 1 } };
  const state = { record: { active: true, status }, revision: 'r', upToDate: [] };
  const tally = choosePod(state, 0, undefined, 0);
  expect([choosePod(state, 0, tally, 10), choosePod(state, 0, tally, 2000)?.count]).toEqual([undefined, 1]);
  for (const record of [{ paused: true }, { cancelled: 'r' }, { status: { ...status, phase: 'Halted' } }])
    expect(choosePod({ ...state, record: { ...state.record, ...record } }, 0, undefined, 0)).toBeUndefined();
  expect(choosePod({ ...state, revision: 'later' }, 0, undefined, 0)).toBeUndefined();
});

test.each(['configmap/a.b', `configmap/${'x'.repeat(253)}`])(
  'a pod reads its source through the snapshot of %.20s',
  (source) => {
    expect(podOn(1, ['a'], { source })).toMatchObject({
      reads: [{ source }],
      snapshots: new Map([[source, digestOf(1)]]),
    });
  },
);

test('a snapshot that a template names is a source like any other', () => {
  const config = snapshotName(SOURCE, digestOf(1));
  const pod = podSchema.parse({ metadata: { name: 'web' }, spec: podTemplate('web', { config }).spec });
  expect([pod.reads[0].source, pod.snapshots]).toEqual([`configmap/${config}`, undefined]);
});

test('hooks go before and after every wave', () => {
  const steps = [
    { 'helm.sh/hook': 'pre-install, pre-upgrade' },
    { 'argocd.argoproj.io/sync-wave': '-100' },
    { 'argocd.argoproj.io/sync-wave': 'soon' },
    { 'argocd.argoproj.io/hook': 'Sync', 'argocd.argoproj.io/sync-wave': '1' },
    { 'argocd.argoproj.io/sync-wave': '100' },
    { 'argocd.argoproj.io/hook': 'PostSync', 'argocd.argoproj.io/sync-wave': '-1' },
  ];
  const orders = steps.map((annotations) => deployOrderOf(annotations) ?? 0);
  expect(orders).toEqual([...new Set(orders)].sort((a, b) => a - b));
});
