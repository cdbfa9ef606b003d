import { expect, test } from '@jest/globals';
import { choicesOf, readDashboard } from '../../support/dashboard.js';
import { eventually } from '../../support/process.js';
import {
  changeReaches,
  firstCreated,
  heardByTeam,
  isUntouched,
  setAll,
  tenant,
  tenants,
  told,
  world,
} from './world.js';

const it = test.concurrent;
const NO_UNDO = { metadata: { annotations: { 'autoapply.io/rollback': 'Off' } } };

it('a bad edit costs one canary and one notification, and holds a namespace that gets it later', async () => {
  const [first, [second, last, late]] = await Promise.all([
    tenant('bad', 'first', { namespace: 'told-team' }),
    tenants('bad', 'second', 'last', 'first'),
  ]);
  await setAll([last, second], 'crash');
  await changeReaches(last, 'AwaitingStage');
  await first.set('crash');
  const { message } = await changeReaches(last, 'StageFailed');
  expect(message).toContain('It failed in the stage first, in deployment/bad of told-team: New pods keep crashing');
  await eventually(() => expect(first.values()).toEqual(['1', '1']));

  // An edit of another key must not carry it past the failure.
  await Promise.all([late.set('crash'), second.set('crash', { own: 'setting' })]);
  await second.space.recorded('bad', 2);
  for (const app of [late, second, last]) expect((await app.reaches('StageFailed')).message).not.toContain('told-team');
  await eventually(async () =>
    expect(await last.space.client.allNamespaces().status('cm/bad')).toContainEqual(
      expect.objectContaining({ progress: { done: 0, total: 4 } }),
    ),
  );
  const [waited, listed] = await Promise.all([
    last.space.cli('wait', 'cm/bad'),
    world.cli(['list', '-A', '--phase', 'halted']),
  ]);
  expect(waited).toMatchObject({ code: 1, stderr: expect.stringContaining('has failed in the stage first') });
  expect(listed.stdout.match(/^.*configmap\/bad .*$/gm)).toEqual([
    expect.stringMatching(
      /^\(stages\) +configmap\/bad +Halted +StageFailed +0\/4 +6\/6 +\S+ +told-team\/deployment\/bad$/,
    ),
  ]);

  await eventually(async () => {
    const panels = await readDashboard(world.prometheus, {
      cluster: 'sandbox',
      namespace: `(told-team|${last.space.name})`,
    });
    expect([panels.Undone, panels.Stale, panels['Stale pods'], panels['Halted rollouts']]).toMatchObject([
      [{ namespace: 'told-team', source: 'configmap/bad' }],
      [{ namespace: last.space.name, source: 'configmap/bad', value: 2 }],
      [{ value: 2 }],
      [{ value: 0 }],
    ]);
    expect(panels['Staged changes that stand still']).toContainEqual(
      expect.objectContaining({ source: 'configmap/bad', reason: 'StageFailed' }),
    );
  });
  expect(
    Object.values(await readDashboard(world.prometheus, { cluster: 'other' }))
      .flat()
      .filter(({ value }) => value),
  ).toEqual([]);
  expect(await choicesOf(world.prometheus, 'cluster')).toEqual(['sandbox']);
  expect(await choicesOf(world.prometheus, 'namespace')).toContain('told-team');

  await setAll([second, last, late], '1');
  await Promise.all([second, last, late].map((app) => app.reaches('UpToDate')));
  await last.set('crash');
  await last.reaches('StageFailed');
  isUntouched(second, last, late);
  expect([first.lowest, told('bad').map(({ event, namespace }) => [event, namespace])]).toEqual([2, [['halted', '']]]);
  expect(heardByTeam.map(({ event }) => event)).toEqual(expect.arrayContaining(['halted', 'undone']));
  expect(new Set(heardByTeam.map(({ namespace }) => namespace))).toEqual(new Set(['told-team']));
});

it('a fix is a new change, which goes through the stages', async () => {
  const [first, last] = await Promise.all(['first', 'last'].map((stage) => tenant('fix', stage, NO_UNDO)));
  await setAll([first, last], 'crash');
  await Promise.all([first.reaches('CrashLoop'), last.reaches('StageFailed')]);
  expect(await world.cli(['wait', 'cm/fix', '-A'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`deployment/fix in ${first.space.name} (and 1 more): `),
  });
  await last.set('2');
  await last.reaches('AwaitingStage');
  await first.set('2');
  await last.runs('2');
  const ended = (await first.record()).status.updatedAt;
  expect(firstCreated(last)).toBeGreaterThan(ended - 1000);
});

it('a failure stops a namespace of the same stage between two batches, until the failed one is skipped', async () => {
  const [going, failing] = await Promise.all([
    tenant('midway', 'first', { replicas: 4 }),
    tenant('midway', 'first', NO_UNDO),
  ]);
  await going.block();
  await going.set('2');
  await going.reaches('DisruptionBudget');
  // The same edit, beside a fault of the tenant's own.
  await failing.set('2', { other: 'crash' });
  await going.reaches('StageFailed');
  await going.unblock();
  await world.caughtUp();
  expect([going.values().filter((value) => value === '1').length, (await going.status()).reason]).toEqual([
    4,
    'StageFailed',
  ]);

  await failing.space.client.skipNamespace('cm/midway');
  await going.runs('2');
});

it('an edit that is taken out of an early stage before it has passed does not go on', async () => {
  const [baked, last] = await tenants('dropped', 'baked', 'last');
  await setAll([baked, last], '2');
  await changeReaches(last, 'Baking');
  await baked.set('1');
  expect((await changeReaches(last, 'NamespaceStuck')).message).toContain('taken out again before it had passed');
  await baked.runs('1');
  isUntouched(last);
});
