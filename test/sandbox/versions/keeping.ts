import { expect, test } from '@jest/globals';
import { eventually } from '../../support/process.js';
import { deploy, disturb, isGood, revisionsOf, serves, snapshotsIn, VERSIONED, world } from './world.js';

const it = test.concurrent;
const label = (space, value) =>
  space.api.merge(
    { apiVersion: 'v1', plural: 'namespaces', namespaced: false },
    { name: space.name },
    { metadata: { labels: { 'autoapply.io/versioned-config': value } } },
  );

it('switching it on and off restarts nothing, and snapshots go only when no pod reads them', async () => {
  const app = await deploy({}, { annotations: { 'autoapply.io/rollback': 'Manual' } });
  const { space } = app;
  await eventually(async () => expect(await snapshotsIn(space)).toHaveLength(1));
  await label(space, 'true');
  await isGood(space, 'web');
  await app.apply({ replicas: 5 });
  await app.settled();
  expect(revisionsOf(app)).toEqual(['configmap/web=1', ...Array(4).fill(undefined)]);
  expect((await snapshotsIn(space)).map(({ metadata }) => metadata.ownerReferences)).toEqual([undefined]);

  await label(space, null);
  await space.patch('v1', 'ConfigMap', 'web', { metadata: { annotations: { 'autoapply.io/rollback': 'Off' } } });
  await eventually(async () => expect((await space.history('web')).spec.revisionLog).toBeUndefined());
  await app.restartInPlace(app.pods.find(({ raw }) => raw.metadata.annotations?.['autoapply.io/revisions']));
  expect([app.removed, await snapshotsIn(space)]).toEqual([[], [expect.anything()]]);

  await app.edit('2');
  await app.runs('2');
  expect(revisionsOf(app)).toEqual(Array(5).fill(undefined));
  await eventually(async () => expect(await snapshotsIn(space)).toEqual([]));
  expect((await space.history('web')).spec.versions).toBeUndefined();
});

it('pods from before it was switched on are protected from the first bad edit', async () => {
  const app = await deploy({}, {});
  await label(app.space, 'true');
  await isGood(app.space, 'web');
  const { uids } = app;
  await app.edit('crash');
  await app.space.change('web').reaches('RolledBack');
  await app.runs('1');
  expect(app.uids).toEqual(uids);
  // Such a pod names the source itself, so it reads the bad content when it restarts, and is replaced for that.
  const [old] = app.pods;
  world.sandbox.kubelet.killContainer(old);
  await eventually(() => expect(app.uids).not.toContain(old.uid));
  await serves(app, [...'1111']);
});

it('a held edit outlasts five later ones, the loss of the history, and that of the source', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/debounce': '1h' } });
  const { space } = app;
  for (const [index, value] of [...'abcdefg'].entries()) {
    await app.edit(value);
    await space.recorded('web', index + 1);
  }
  await eventually(async () => expect((await snapshotsIn(space)).length).toBeLessThanOrEqual(5));
  await space.delete('autoapply.io/v1alpha1', 'ConfigHistory', 'configmap-web');
  await space.recorded('web', 7);
  await space.delete('v1', 'ConfigMap', 'web');
  await space.recorded('web', 8);
  await disturb(app, [...'111111']);
});

it('the snapshots of a workload that is deleted go', async () => {
  const { space } = await deploy({}, VERSIONED);
  expect(await snapshotsIn(space)).toHaveLength(1);
  await space.delete('apps/v1', 'Deployment', 'web');
  await eventually(async () => expect(await snapshotsIn(space)).toEqual([]));
});
