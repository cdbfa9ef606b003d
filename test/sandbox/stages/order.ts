import { expect, test } from '@jest/globals';
import { member } from '../../support/member.js';
import { eventually } from '../../support/process.js';
import { changeReaches, firstCreated, isUntouched, setAll, tenant, tenants, told, world } from './world.js';

const it = test.concurrent;

it('an edit that no earlier stage gets goes on by itself, at the time that it names', async () => {
  const [first, last] = await tenants('lone', 'first', 'last');
  const edited = Date.now();
  await last.set('2');
  const { until, message } = await changeReaches(last, 'AwaitingStage');
  expect(message).toContain('No namespace of first has this edit');
  expect(Date.parse(until) - edited).toBeGreaterThanOrEqual(60_000);
  await last.runs('2');
  expect(firstCreated(last)).toBeGreaterThan(Date.parse(until) - 1000);
  isUntouched(first);
});

it('the last stage is written first, and still goes after the bake of the one before, with one notification', async () => {
  const [baked, second, last, outside] = await tenants('order', 'baked', 'second', 'last', undefined);
  const admin = await member(last.space);
  // Its rollout ends before its last pod has stayed up for as long as the first.
  await last.apply({ annotations: { 'autoapply.io/min-ready': '8s' } });
  await setAll([last, outside], '2');
  await changeReaches(last, 'AwaitingStage');
  await Promise.all([second.block(), setAll([second, baked], '2')]);
  const waiting = world.cli(['wait', 'cm/order', '-A']);

  expect((await changeReaches(last, 'Baking')).stages).toMatchObject([
    { name: 'first', progress: { done: 0, total: 0 } },
    { name: 'baked', reason: 'Baking' },
    { name: 'second', reason: 'AwaitingStage' },
    { name: 'last', reason: 'AwaitingStage' },
  ]);
  await outside.runs('2');
  isUntouched(second, last);
  await expect(last.workflow.describe()).rejects.toThrow('not found');
  const { stdout } = await admin.cli('status', 'cm/order');
  expect(stdout).toMatch(/Waiting \(AwaitingStage\)\nStage: +last\n/);
  expect(
    [stdout, JSON.stringify(await last.record())]
      .join()
      .match(/test-\d+/g)
      .every((name) => name === last.space.name),
  ).toBe(true);
  expect((await admin.kubectl('get', 'stagedchanges')).stderr).toContain('Forbidden');

  await baked.space.client.skip('bake', baked.target);
  const { message } = await changeReaches(last, 'DisruptionBudget');
  expect(message).toContain(`The stage second waits for ${second.space.name}, where deployment/order is Blocked`);
  isUntouched(last);
  await second.unblock();
  const { id, progress } = await changeReaches(last, 'Restarted');
  expect([progress, last.values()]).toEqual([{ done: 3, total: 3 }, ['2', '2']]);
  expect(await waiting).toMatchObject({ code: 0, stdout: 'The config is running and healthy in 4 workloads.\n' });
  await eventually(() =>
    expect(
      told('order')
        .map(({ namespace, event }) => `${event} ${namespace}`)
        .sort(),
    ).toEqual(['finished ', `finished ${outside.space.name}`]),
  );
  expect((await last.space.rollout(id).timeline()).filter((title) => title.startsWith('Release'))).toEqual(
    ['baked', 'second', 'last'].map((name) => `Release the stage ${name}`),
  );
});

it('a namespace that gets the edit after it has passed joins at once, and a source that no earlier stage has does not wait', async () => {
  const [[first, late], own] = await Promise.all([tenants('late', 'first', 'last'), tenant('own', 'last')]);
  await setAll([first, own], '2');
  await changeReaches(first, 'Restarted');
  await late.set('2');
  await Promise.all([late.runs('2'), own.runs('2')]);
  for (const app of [late, own]) {
    const { id } = await changeReaches(app, 'Restarted');
    expect((await app.space.rollout(id).timeline()).join()).not.toContain('AwaitingStage');
  }
});

it("a namespace's own fault is named, and the command that is offered goes on without it", async () => {
  const [sick, paused, sound, last] = await tenants('fault', 'second', 'second', 'second', 'last');
  for (const pod of sick.pods) await world.sandbox.kubelet.setHealth(pod, 'unready');
  await sick.apply({ annotations: { 'autoapply.io/windows': '[{"cron": "0 0 29 2 *", "duration": "1s"}]' } });
  await Promise.all([paused.block(), setAll([sick, paused, sound, last], '2')]);
  await Promise.all([sick.reaches('OutsideWindow'), paused.reaches('DisruptionBudget'), sound.runs('2')]);
  await Promise.all([sick.signal('cancel'), paused.signal('pause')]);

  for (const [app, standing] of [
    [paused, 'Paused (PauseRequested)'],
    [sick, 'Cancelled (CancelRequested)'],
  ]) {
    const message = await eventually(async () => {
      const { message } = await changeReaches(last, 'NamespaceStuck');
      expect(message).toContain(`waits for ${app.space.name}, where deployment/fault is ${standing}`);
      return message;
    });
    isUntouched(last);
    expect(await world.cli(/rollkeeper (skip namespace .*)$/.exec(message)[1].split(' '))).toMatchObject({ code: 0 });
  }
  await last.runs('2');
  const { id, message } = await changeReaches(last, 'Restarted');
  expect(message).toMatch(/passed in 2 namespaces. Skipped: test-\d+, test-\d+\./);
  const { stdout } = await world.cli(['status', '-A']);
  expect(stdout).toMatch(new RegExp(`^${paused.space.name} +configmap/fault +Paused`, 'm'));
  expect(stdout.split('\n').length).toBeLessThanOrEqual(24);

  // The look for lost workflows revives the paused rollout's. The change has ended, and a new run would hide its timeline.
  const runId = await paused.runId();
  await paused.workflow.terminate();
  await paused.succeeds(runId);
  await world.caughtUp();
  expect(await last.space.rollout(id).timeline()).toContain('Release the stage last');
});
