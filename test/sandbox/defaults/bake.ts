import { expect, test } from '@jest/globals';
import { eventually } from '../../support/process.js';
import { dataOf, verdicts } from '../../support/revisions.js';
import { AUTO, deploy, QUICK, toldOf } from './world.js';

const it = test.concurrent;
const baked = (time) => ({ annotations: { ...AUTO.annotations, 'autoapply.io/bake': time } });

it('a crash after the last pod halts the rollout, and the edit is undone', async () => {
  const app = await deploy({ replicas: 2, annotations: QUICK }, baked('1h'));
  await verdicts(app.space, 'cm/web', ['Good']);
  await app.edit('2');
  await app.reaches('Baking');
  const { kubelet } = app.space.sandbox;
  await Promise.all(app.pods.map((pod) => kubelet.setHealth(pod, 'crashing')));
  await app.space.event('web', 'Undone');
  // Those that have not been replaced yet would crash on any content.
  await Promise.allSettled(app.pods.map(async (pod) => kubelet.setHealth(pod, 'ready')));
  await app.space.change('web').reaches('RolledBack');
  await app.runs('1');
  await verdicts(app.space, 'cm/web', ['Good', 'Undone', 'Good']);
  expect(await dataOf(app.space, 'web')).toEqual({ v: '1' });
  await eventually(() => expect(toldOf(app.space, 'undone')).toHaveLength(1));
});

it('a revision is Good only when its bake is over', async () => {
  const app = await deploy({ replicas: 2, annotations: QUICK }, baked('1h'));
  await verdicts(app.space, 'cm/web', ['Good']);
  await app.edit('2');
  const { phase, until } = await app.reaches('Baking');
  expect([phase, app.values(), Date.parse(until) > Date.now() + 3_000_000]).toEqual(['Waiting', ['2', '2'], true]);
  await app.space.world.caughtUp();
  await verdicts(app.space, 'cm/web', ['Good', 'Pending']);

  await app.apply({ annotations: { ...QUICK, 'autoapply.io/bake': '20s' } });
  await app.reaches('Restarted');
  await verdicts(app.space, 'cm/web', ['Good', 'Good']);
});

it('a bake can be skipped', async () => {
  const app = await deploy({ replicas: 2, annotations: QUICK }, baked('1h'));
  await app.edit('2');
  const [, advice] = /: rollkeeper (.*)$/.exec((await app.reaches('Baking')).message);
  expect(await app.space.world.cli(advice.split(' '))).toMatchObject({ code: 0 });
  await app.reaches('Restarted');
});
