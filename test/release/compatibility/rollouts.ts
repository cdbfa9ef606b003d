import { RELEASES } from '../../upgrade/release.js';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { eventually } from '../../support/process.js';
import { reached, upgrade, useReleasedWorld } from './world.js';

const it = test.concurrent;

describe.each(Object.keys(RELEASES))('after an upgrade from %s', (version) => {
  const world = useReleasedWorld(version);
  let blocked, halted, paused, cancelled, holder, queued, unheard, lone, half;

  beforeAll(async () => {
    // What the earlier releases did by default.
    const space = await world.space({ annotations: { 'autoapply.io/canary': 'false' } });
    [blocked, halted, paused, cancelled, holder, queued, unheard] = await Promise.all(
      ['blocked', 'halted', 'paused', 'cancelled', 'holder', 'queued', 'unheard'].map((name) =>
        space.deploy(name, { replicas: 2 }),
      ),
    );
    await Promise.all([
      ...[blocked, paused, cancelled, unheard].map(async (app) => {
        await app.block();
        await app.edit('2');
        await reached(app, 'DisruptionBudget');
      }),
      halted.edit('crash').then(() => reached(halted, 'CrashLoop')),
    ]);
    await Promise.all([paused.workflow.signal('pause'), cancelled.workflow.signal('cancel')]);
    await Promise.all([reached(paused, 'PauseRequested'), reached(cancelled, 'CancelRequested')]);
    await Promise.all([paused.unblock(), cancelled.unblock()]);
    const unset = await world.space();
    [lone, half] = await Promise.all([unset.deploy('lone', { replicas: 1 }), unset.deploy('half')]);
    await Promise.all([lone, half].map((app) => app.edit('crash').then(() => reached(app, 'CrashLoop'))));
    await space.apply(policy('one', { maxConcurrentRollouts: 1 }));
    await holder.edit('broken');
    await eventually(() => expect(holder.removed).toHaveLength(1));
    await queued.edit('2');
    await reached(queued, 'Queued');
    await upgrade(world, () => unheard.workflow.signal('pause').then(() => unheard.unblock()));
  });

  const finishes = (app) => Promise.all([app.runs('2'), app.space.change(app.name).reaches('Restarted')]);

  test('the cap holds for a rollout that had the slot, one that was queued and a new one', async () => {
    const newcomer = await holder.space.deploy('newcomer', { replicas: 2 });
    await newcomer.edit('2');
    await Promise.all([newcomer.reaches('Queued'), queued.reaches('Queued')]);
    expect([queued.removed, newcomer.removed]).toEqual([[], []]);

    // The holder gives its slot up while it debounces the fix, although it is still a pod short.
    const apps = [queued, newcomer];
    const disrupted = [];
    world.sandbox.kubelet.pods.subscribe(() => disrupted.push(apps.filter((app) => app.serving.length < 2)));
    await holder.edit('2');
    await Promise.all([holder, ...apps].map(finishes));
    expect([Math.max(...disrupted.map(({ length }) => length)), disrupted.flat()[0].name]).toEqual([1, 'queued']);
    expect([holder, queued].map((app) => [app.removed.length, app.lowest])).toEqual([
      [3, 1],
      [2, 1],
    ]);
  });

  describe('with the cap lifted', () => {
    beforeAll(() => holder.space.delete('autoapply.io/v1alpha1', 'AutoApplyConfig', 'one'));

    it('a blocked rollout goes on when its budget allows', async () => {
      await blocked.reaches('DisruptionBudget');
      expect(blocked.removed).toEqual([]);
      await blocked.unblock();
      await finishes(blocked);
      expect([blocked.batches, blocked.lowest]).toEqual([[1, 1], 1]);
    });

    it('a halted rollout goes on with the fix', async () => {
      await halted.reaches('CrashLoop');
      expect(halted.values()).toEqual(['1', 'crash']);
      await halted.edit('2');
      await finishes(halted);
      expect([halted.removed.length, halted.lowest]).toEqual([3, 1]);
    });

    it('rollouts that halted with nothing configured go on with the fix, and leave nothing behind', async () => {
      await Promise.all([lone, half].map((app) => app.edit('2').then(() => finishes(app))));
      const { metadata, spec } = await lone.live();
      expect([lone.lowest, half.lowest, spec.minReadySeconds]).toEqual([1, 2, undefined]);
      expect(JSON.stringify([metadata.labels, metadata.annotations])).not.toContain('raised');
    });

    it('a paused rollout stays paused, even when it is terminated, until it is resumed', async () => {
      await paused.reaches('PauseRequested');
      await eventually(async () => expect((await paused.record()).spec.paused).toBe(true));
      const terminated = await paused.runId();
      await paused.workflow.terminate();
      await paused.succeeds(terminated);
      await paused.reaches('PauseRequested');
      expect(paused.removed).toEqual([]);
      await paused.signal('resume');
      await finishes(paused);
    });

    it('a cancel stands until the next edit', async () => {
      await world.caughtUp();
      expect([(await cancelled.status()).reason, cancelled.removed]).toEqual(['CancelRequested', []]);
      await cancelled.edit('3');
      await cancelled.runs('3');
    });

    it('a pause that came between the two workers is heard', async () => {
      await unheard.reaches('PauseRequested');
      expect(unheard.removed).toEqual([]);
      await unheard.signal('resume');
      await finishes(unheard);
    });
  });
});
