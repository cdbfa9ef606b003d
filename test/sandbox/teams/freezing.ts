import { expect, test } from '@jest/globals';
import { configMap, policy } from '../../../deploy/sandbox/objects.js';
import { eventually } from '../../support/process.js';
import { ManifestSet } from '../../support/sets.js';
import { deploy, offered, world } from './world.js';

test('a freeze holds new restarts, by hand too, while a halted rollout is mended', async () => {
  const always = { annotations: { 'autoapply.io/windows': 'always' } };
  const [halted, edited, byHand, urgent] = await Promise.all([deploy(), deploy(always), deploy(), deploy()]);
  await halted.edit('crash');
  await halted.reaches('CrashLoop');
  expect(await world.cli(['freeze', '--until', '4h', '--reason', 'failover'])).toMatchObject({ code: 0, stderr: '' });
  expect(await world.cli(['freeze', '--until', '1h', '--reason', 'year end'])).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/^Warning: This replaces the freeze until .*failover/),
  });
  await eventually(async () =>
    expect((await byHand.space.client.previewRestart(byHand.target))[0].heldBecause).toContain('frozen'),
  );

  await Promise.all([halted.edit('2'), edited.edit('2'), urgent.edit('2')]);
  await byHand.space.client.restart(byHand.target, { yolo: true });
  await Promise.all([edited, byHand, urgent].map((app) => app.reaches('Frozen')));
  expect((await edited.status()).message).toMatch(/^The cluster is frozen .*year end/);
  expect((await byHand.status()).message).toMatch(/^Yolo will delete/);
  await world.cli(offered(await urgent.status()));
  await Promise.all([halted.runs('2'), urgent.runs('2')]);
  expect([edited.removed, byHand.removed]).toEqual([[], []]);

  const until = new Date(Date.now() + 3_600_000).toISOString();
  await edited.space.apply(policy('holidays', { freezes: [{ until }] }));
  expect(await world.cli(['unfreeze'])).toMatchObject({ code: 1, stderr: expect.stringContaining('holidays') });
  await edited.space.apply(policy('holidays', { freezes: [{ until: new Date(Date.now() + 3000).toISOString() }] }));
  await Promise.all([edited.runs('2'), byHand.reaches('Rushed')]);
});

test('a freeze holds refreshes and applies, unless they override it', async () => {
  const space = await world.space();
  const { client } = space;
  const [held, urgent] = ['held', 'urgent'].map((name) => new ManifestSet(space, name));
  const groups = ['held', 'urgent'].map((name) => world.sandbox.aws.addGroup(name));
  await client.freeze({ until: Date.now() + 3_600_000, reason: 'year end' });

  await held.start([configMap('held', {})]);
  const refresh = space.rollout((await client.refreshNodes('asg/held')).id);
  await Promise.all([held.rollout.reaches('Frozen'), refresh.reaches('Frozen')]);
  const override = { overrideFreeze: true, reason: 'expired certificate' };
  expect(await urgent.apply([configMap('urgent', {})], override)).toMatchObject({
    reason: 'Applied',
    requests: [{ control: 'start', ...override }],
  });
  await client.refreshNodes('asg/urgent', override);
  await eventually(() => expect(groups[1].refreshes).toHaveLength(1));
  await refresh.signal('yolo');
  await refresh.reaches('Frozen');
  expect([await held.live(configMap('held', {})), groups[0].refreshes]).toEqual([undefined, []]);

  await world.cli(offered(await refresh.status()));
  await eventually(() => expect(groups[0].refreshes).toHaveLength(1));
  await client.unfreeze();
  expect(await held.ended()).toMatchObject({ reason: 'Applied' });
});
