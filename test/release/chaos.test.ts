import { expect, test } from '@jest/globals';
import { Chaos, WORLD } from '../chaos/chaos.js';
import { FAULTS } from '../chaos/faults.js';
import { sabotage, SABOTAGE } from '../chaos/sabotage.js';
import { folderOf } from '../support/files.js';
import { clearPoliciesAfterEach, useWorld } from '../support/hooks.js';
import { eventually, sleep } from '../support/process.js';

const world = useWorld(WORLD);
clearPoliciesAfterEach(world);

test('a short run, with each kind of fault, breaks no promise', async () => {
  const chaos = await Chaos.start(world, { seed: 1, workloads: 4, editors: 1 });
  try {
    await chaos.users.edit();
    await chaos.round(Object.keys(FAULTS).reverse(), 'badEditAmidOthers');
  } finally {
    expect(await chaos.stop()).toEqual([]);
  }
  expect(chaos.faults.total).toBeGreaterThan(6);
  expect(chaos.observer.tally.removals).toBeGreaterThan(0);
  expect(chaos.undos).toBeGreaterThan(0);
  expect(chaos.stubborn.tally.pods).toBeGreaterThan(6);
  expect(chaos.tenants.tally.pods).toBeGreaterThan(6);
}, 600_000);

test('the observer reports each promise when the product is broken on purpose', async () => {
  world.sandbox.cli = sabotage(folderOf(), Object.keys(SABOTAGE));
  const chaos = await Chaos.start(world, { seed: 1, workloads: 3, editors: 1 });
  const { users, faults, observer } = chaos;
  const [deployment, statefulSet] = users.apps;
  const broken = () => new Set(observer.violations.map(({ promise }) => promise));
  try {
    // The editor keeps the canary. These go in halves, and the editor's pods are old enough to be judged.
    await chaos.space.patch('v1', 'Namespace', chaos.space.name, {
      metadata: { annotations: { 'autoapply.io/canary': 'false' } },
    });
    observer.hasCanary = false;
    const edited = chaos.editors[0].users;
    const image = chaos.changeImage();
    await Promise.all([users.setBudget(deployment, 0), edited.setBudget(edited.apps[1], 0), sleep(4000)]);
    // The reply that is lost must be that of the other refresh.
    await eventually(() => expect(world.sandbox.aws.groups.get(`${chaos.nodeSpace.name}-1`).refreshes).toHaveLength(1));
    faults.loseAwsReply();
    const leak = Promise.all([chaos.stubborn.leak(), chaos.tenants.leak()]);
    const undo = chaos.editors[0].badEditAmidOthers(1, 'crash');
    await Promise.all([chaos.refresh(), chaos.apply().then(() => chaos.apply()), sleep(4000)]);
    await Promise.all([users.editUnread(deployment.source), users.edit(statefulSet.source), undo, leak, image]);
    await eventually(() => expect(Object.keys(SABOTAGE).filter((one) => !broken().has(one))).toEqual(['no stale pod']));
    await eventually(async () => expect((await chaos.space.client.status('sts/app-1')).phase).toBe('Completed'));
    await observer.awaitCalm(0);
  } finally {
    await chaos.stop();
  }
  expect(broken()).toEqual(new Set(Object.keys(SABOTAGE)));
});
