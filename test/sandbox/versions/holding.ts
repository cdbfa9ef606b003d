import { expect, test } from '@jest/globals';
import { deploy, disturb, isGood, readersOf, serves, VERSIONED, world } from './world.js';

const it = test.concurrent;
const secret = (w) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, stringData: { w } });
const NEVER = '[{"cron": "0 0 29 2 *", "duration": "1s"}]';

it('a closed window holds through a deleted pod, a killed container and a scale-up', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/windows': NEVER } });
  await app.edit('crash');
  await app.reaches('OutsideWindow');
  await disturb(app, [...'111111']);
  expect([readersOf(app, 'crash'), (await app.status()).reason]).toEqual([0, 'OutsideWindow']);
});

it.each([
  ['pause', 'PauseRequested'],
  ['cancel', 'CancelRequested'],
])('a %s after the first pod holds in the same way', async (request, reason) => {
  const app = await deploy({
    kind: 'StatefulSet',
    annotations: { 'autoapply.io/min-ready': '1h' },
    spec: { podManagementPolicy: 'Parallel' },
  });
  await app.edit('2');
  await serves(app, [...'1112']);
  await app.signal(request);
  await app.reaches(reason);
  await disturb(app, [...'111112']);
  expect([readersOf(app, '2'), (await app.status()).reason]).toEqual([1, reason]);
});

it('a paused rollout goes on over the pods that came meanwhile', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/debounce': '5s' } });
  await app.edit('2');
  await app.reaches('Debouncing');
  await app.signal('pause');
  await disturb(app, [...'111111']);
  await app.signal('resume');
  await app.runs('2');
  expect(readersOf(app, '2')).toBe(6);
});

it.each([['evict'], ['auto']])(
  'so does a halt whose edit cannot be withdrawn, under the strategy %s',
  async (strategy) => {
    const space = await world.space(VERSIONED);
    await space.apply(secret('one'));
    const envFrom = [{ configMapRef: { name: 'web' } }, { secretRef: { name: 'db' } }];
    const annotations = { 'autoapply.io/strategy': strategy, 'autoapply.io/min-ready': '0s' };
    const app = await space.deploy('web', { annotations, container: { envFrom } });
    await Promise.all([isGood(space, 'web'), space.recorded('db', 0, 'secret')]);
    // It changes together with a Secret, which is not versioned.
    await Promise.all([app.edit('crash'), app.space.apply(secret('two'))]);
    await app.reaches('CrashLoop');
    expect((await app.space.event('web', 'NotUndone')).message).toContain('rollback is Off for secret/db');

    const crashing = strategy === 'evict' ? [...'11111', 'crash'] : [...'111111', 'crash'];
    await disturb(app, crashing);
    await app.reaches('CrashLoop');
  },
);
