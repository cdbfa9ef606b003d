import { expect, test } from '@jest/globals';
import { withContestedCanary } from '../../support/admission.js';
import { eventually } from '../../support/process.js';
import { deploy, disturb, readersOf, serves, VERSIONED, world } from './world.js';

const it = test.concurrent;
const NEVER = '[{"cron": "0 0 29 2 *", "duration": "1s"}]';

it('a closed window holds through a deleted pod, a killed container and a scale-up', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/windows': NEVER } });
  await app.edit('crash');
  await app.reaches('OutsideWindow');
  await disturb(app, [...'111111']);
  expect([readersOf(app, 'crash'), (await app.status()).reason]).toEqual([0, 'OutsideWindow']);
});

it('a batch that was never taken keeps no place for the edit', async () => {
  const app = await deploy({ annotations: { 'autoapply.io/windows': NEVER } });
  await app.edit('crash');
  await app.reaches('OutsideWindow');
  // So a worker leaves the record when it dies just before an eviction.
  const status = { checkpoint: { chosen: 1, batch: { number: 1, at: Date.now(), pods: [app.uids[0]] } } };
  await app.space.patch('autoapply.io/v1alpha1', 'RestartRecord', 'deployment-web', { status });
  await app.signal('pause');
  await app.reaches('PauseRequested');
  await app.signal('resume');
  await app.reaches('OutsideWindow');
  await app.apply({ replicas: 6 });
  await serves(app, [...'111111']);
  expect(readersOf(app, 'crash')).toBe(0);
});

it('no pod gets the edit until its rollout has claimed the canary', async () => {
  const app = await deploy({}, { ...VERSIONED, annotations: { 'autoapply.io/canary': 'true' } });
  await withContestedCanary(app.space, 'web', async (claims) => {
    await app.edit('crash');
    await eventually(() => expect(claims.count).toBeGreaterThan(0));
    await app.apply({ replicas: 6 });
    await serves(app, [...'111111']);
    expect(readersOf(app, 'crash')).toBe(0);
  });
  await app.space.change('web').reaches('RolledBack');
  expect(readersOf(app, 'crash')).toBe(1);
});

it.each([
  ['pause', 'PauseRequested'],
  ['cancel', 'CancelRequested'],
])('a %s after the first pod holds in the same way', async (request, reason) => {
  // The first pod on the edit soaks for an hour, and so the rollout stays at it.
  const metadata = { ...VERSIONED, annotations: { 'autoapply.io/canary-soak': '1h' } };
  const app = await deploy({ kind: 'StatefulSet', spec: { podManagementPolicy: 'Parallel' } }, metadata);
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

it('so does a halt that is not laid to the edit', async () => {
  const app = await deploy();
  world.sandbox.kubelet.setHealth(app.pods[0], 'unready');
  await eventually(async () => {
    const { pods } = await app.space.client.explain('deployment/web');
    expect(pods.filter(({ available }) => available)).toHaveLength(3);
  });
  await app.edit('crash');
  expect((await app.space.event('web', 'NotUndone')).message).toContain('it had 1 pod down before the change');
  await disturb(app, [...'111111', 'crash'], 1);
  expect([readersOf(app, 'crash'), (await app.status()).reason]).toEqual([1, 'CrashLoop']);
});

it('a scale-up beside an extra pod that is soaking gets what has passed', async () => {
  const app = await deploy({}, { ...VERSIONED, annotations: { 'autoapply.io/canary-soak': '1h' } });
  await app.edit('2');
  await serves(app, [...'11112']);
  await app.apply({ replicas: 6 });
  await serves(app, [...'1111112']);
  await app.signal('cancel');
  await serves(app, [...'111111']);
});

it('a template whose own content is still baking does not get a later edit', async () => {
  const app = await deploy(
    { replicas: 2, readyAfter: '1s' },
    { ...VERSIONED, annotations: { 'autoapply.io/bake': '1h' } },
  );
  await app.edit('2');
  await app.apply({ podAnnotations: { 'checksum/config': '2' } });
  await app.reaches('Baking');
  await app.signal('pause');
  await app.reaches('PauseRequested');
  await app.edit('crash');
  await app.space.recorded('web', 2);
  await app.apply({ replicas: 3 });
  await serves(app, [...'222']);
  expect(readersOf(app, 'crash')).toBe(0);
});
