import { expect, test } from '@jest/globals';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { eventually } from '../../support/process.js';
import { deploy, world } from './world.js';

const it = test.concurrent;

const born = ({ raw }) => Date.parse(raw.metadata.creationTimestamp);
const ready = ({ raw }) => Date.parse(raw.status.conditions.find(({ type }) => type === 'Ready').lastTransitionTime);

it.each([
  ['at once, with no probe', 'crash', false],
  ['after it was Ready, with no probe', 'crash-later', false],
  ['after it passed its probe', 'crash-later', true],
])('an app that exits %s costs one half, and an undo mends that', async (_, value, probe) => {
  const app = await deploy({ probe });
  const original = app.uids;
  await app.edit(value);
  await app.reaches('CrashLoop');
  expect(app.values()).toEqual(['1', '1', value, value]);

  await app.edit('1');
  await app.runs('1');
  expect(app.uids.filter((uid) => original.includes(uid))).toHaveLength(2);
  expect(app.lowest).toBe(2);
});

it('a moment of Ready between two crashes does not cost the last good pod, even with no min-ready', async () => {
  const app = await deploy({ replicas: 2, annotations: { 'autoapply.io/min-ready': '0s' } });
  await app.edit('crash');
  await app.reaches('CrashLoop');
  const sick = app.pods.find((pod) => !pod.serving);
  await world.sandbox.kubelet.setHealth(sick, 'ready');
  await eventually(() => expect(app.serving).toHaveLength(2));
  expect(app.removed).toHaveLength(1);

  await eventually(() => expect(app.removed).toHaveLength(2));
  await eventually(() => expect(app.values()).toEqual(['crash', 'crash']));
  const [first, second] = app.pods.toSorted((a, b) => born(a) - born(b));
  expect(born(second) - ready(first)).toBeGreaterThanOrEqual(5000);
});

it('a fix takes the crashing pods first, though they are Ready at that moment', async () => {
  const app = await deploy({ probe: false });
  const original = app.uids;
  await app.edit('crash-later');
  await eventually(() => expect(app.values()).toEqual(['1', '1', 'crash-later', 'crash-later']));
  await app.edit('crash');
  await app.reaches('CrashLoop');
  expect(app.uids.filter((uid) => original.includes(uid))).toHaveLength(2);
});

it.each([
  ['the first batch', true, [10_000]],
  ['every batch with no probe', false, [10_000, 10_000]],
])('%s must stay Ready for 10 s', async (_, probe, waits) => {
  const app = await deploy({ replicas: 3, probe });
  await app.edit('2');
  await app.runs('2');
  const pods = app.pods.toSorted((a, b) => born(a) - born(b));
  waits.forEach((wait, n) => expect(born(pods[n + 1]) - ready(pods[n])).toBeGreaterThanOrEqual(wait));
});

it('a wait for min-ready that is longer than the health timeout is no halt', async () => {
  const app = await deploy({ replicas: 2, annotations: { 'autoapply.io/health-timeout': '9s' } });
  await app.edit('2');
  await app.runs('2');
  expect((await app.space.events('web')).map(({ reason }) => reason)).not.toContain('RolloutHalted');
});

it('an earlier replacement that crashes during the last batch keeps the rollout from success', async () => {
  const app = await deploy({ replicas: 2, readyAfter: '3s' });
  await app.edit('2');
  await eventually(() => expect(app.removed).toHaveLength(2));
  const [first] = app.serving;
  await world.sandbox.kubelet.setHealth(first, 'crashing');
  expect((await app.reaches('CrashLoop')).message).toContain(first.name);
});

it('during a halt, an old pod that is unready for a while is not traded for one on the bad config', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/health-timeout': '2s' } });
  await app.edit('broken');
  await eventually(() => expect(app.values()).toEqual(['1', '1', 'broken', 'broken']));
  await app.reaches('HealthTimeout');
  const [old] = app.serving;
  await world.sandbox.kubelet.setHealth(old, 'unready');
  await eventually(async () => expect((await app.status()).message).toContain(old.name));
  expect(app.values()).toEqual(['1', '1', 'broken', 'broken']);
});

it('plan and explain warn of a missing readiness probe', async () => {
  const space = await world.space();
  await space.deployAll([{ name: 'bare', probe: false }, { name: 'probed' }]);
  const input = JSON.stringify(configMap('shared', { v: '2' }));
  const { stdout } = await world.cli(['plan', '-f', '-', '-n', space.name], { input });
  expect(stdout.split('\n\n').map((part) => /Warning +There is no readiness probe/.test(part))).toEqual([true, false]);
  expect((await space.cli('explain', 'deploy/bare')).stdout).toContain('no readiness probe on the container app');
  expect((await space.client.explain('deploy/probed')).warnings).toEqual([]);
});
