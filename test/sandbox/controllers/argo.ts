import { expect, test } from '@jest/globals';
import { configMap, podTemplate, workload } from '../../../deploy/sandbox/objects.js';
import { App } from '../../support/app.js';
import { eventually, sleep } from '../../support/process.js';
import { world } from './world.js';

const it = test.concurrent;
const apiVersion = 'argoproj.io/v1alpha1';

/** A stand-in for Argo's controller: real ReplicaSets, and the status that it writes for them. */
async function deployRollout(strategy, sets, status, { annotations, holder } = {}) {
  const space = await world.space();
  const selector = { matchLabels: { app: 'web' } };
  const workloadRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'holder' };
  const spec = { replicas: 8, strategy, ...(holder ? { workloadRef } : { selector, template: podTemplate('web') }) };
  if (holder)
    await space.apply(
      workload('Deployment', 'holder', {
        replicas: 0,
        config: 'web',
        ...holder,
        spec: { paused: true, selector, template: podTemplate('web', holder) },
      }),
    );
  await space.apply(
    { apiVersion, kind: 'Rollout', metadata: { name: 'web', annotations }, spec },
    configMap('web', { v: '1' }),
  );
  const { uid } = (await space.get(apiVersion, 'Rollout', 'web')).metadata;
  const app = new App(space, 'Rollout', 'web', { replicas: 8 });
  app.moveTo = async (sets, status) => {
    for (const [hash, replicas] of Object.entries(sets)) {
      const { metadata, spec } = podTemplate('web', { readyAfter: '1s' });
      const labels = { app: 'web', hash };
      await space.apply({
        apiVersion: 'apps/v1',
        kind: 'ReplicaSet',
        metadata: {
          name: hash,
          ownerReferences: [{ apiVersion, kind: 'Rollout', name: 'web', uid, controller: true }],
        },
        spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { ...metadata, labels }, spec } },
      });
    }
    const replicas = Object.values(sets).reduce((sum, count) => sum + count);
    await eventually(() => expect(app.pods.filter(({ labels }) => labels.hash === 'next')).toHaveLength(sets.next));
    await app.settled(replicas);
    app.mark();
    const stale = app.values().filter((value) => value === '1').length;
    const counts = { observedGeneration: '1', replicas, updatedReplicas: sets.next, currentPodHash: 'next' };
    const at = await space.api.discovery.find(apiVersion, 'Rollout');
    const body = { status: { ...counts, pauseConditions: null, ...status } };
    await space.api.merge(at, { namespace: space.name, name: 'web' }, body, 'status');
    return stale;
  };
  await app.moveTo(sets, status);
  await Promise.all([space.recorded('web'), sleep(1000)]);
  return app;
}

it.each([
  [
    'paused at a canary step',
    { canary: {} },
    [
      { stable: 7, next: 1 },
      { stableRS: 'stable', pauseConditions: [{ reason: 'CanaryPauseStep' }] },
    ],
    2,
  ],
  ['mid-update', { canary: { maxUnavailable: 3 } }, [{ stable: 4, next: 4 }, { stableRS: 'stable' }], 3],
  [
    'keeping the old side of a blue-green',
    { blueGreen: { maxUnavailable: '100%' } },
    [{ stable: 8, next: 8 }, { stableRS: 'next' }],
    4,
  ],
])('an Argo Rollout that is %s is waited for, and then keeps to its limit', async (_, strategy, before, limit) => {
  const app = await deployRollout(strategy, ...before);
  await app.edit('2');
  await app.reaches('WorkloadUpdating');
  expect(app.removed).toEqual([]);
  const manifest = { apiVersion, kind: 'Rollout', name: 'web', namespace: app.space.name, object: {} };
  expect(await app.space.client.wait([manifest], { timeout: 0 })).toMatchObject({ outcome: 'timeout' });
  const stale = await app.moveTo({ stable: 0, next: 8 }, { stableRS: 'next' });
  await app.runs('2');
  expect([app.removed.length, app.lowest]).toEqual([stale, 8 - Math.min(stale, limit)]);
});

it('the stable pods of an aborted Argo Rollout keep their config until someone asks', async () => {
  const app = await deployRollout({ canary: {} }, { stable: 8, next: 0 }, { stableRS: 'stable', abort: true });
  await app.edit('2');
  const [, advice] = /If the config is sound: rollkeeper (.*)$/.exec((await app.reaches('UpdateAborted')).message);
  expect(app.removed).toEqual([]);
  expect(await world.cli(advice.split(' '))).toMatchObject({ code: 0 });
  await app.runs('2');
  expect(app.batches).toEqual([2, 2, 2, 2]);
});

const STEADY = [{ canary: {} }, { stable: 0, next: 8 }, { stableRS: 'next' }];

it.each(['annotations', 'podAnnotations'])('the %s of the Deployment behind a workloadRef count', async (place) => {
  const app = await deployRollout(...STEADY, { holder: { [place]: { 'autoapply.io/ignore': 'true' } } });
  await app.edit('2');
  await app.space.recorded('web', 1);
  await world.caughtUp();
  const { pods } = await app.space.client.explain(app.target);
  expect([app.removed, pods.map(({ state }) => state)]).toEqual([[], Array(8).fill('spared')]);
});

it('an Argo Rollout restarts for its extra sources', async () => {
  const app = await deployRollout(...STEADY, { annotations: { 'autoapply.io/extra-sources': 'configmap/extra' } });
  await app.space.apply(configMap('extra', { v: '1' }));
  await app.reaches('Restarted');
  expect(app.removed).toHaveLength(8);
});
