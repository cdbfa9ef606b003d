import { expect, test } from '@jest/globals';
import { APP, AUTO, checks, hasSnapshot, NO_CANARY, podsOn } from '../sandbox/canary/checked.js';
import { startWorker, world } from '../sandbox/canary/world.js';

test('the readings of a check outlast a kill -9', async () => {
  const space = await world.space({ annotations: NO_CANARY });
  const app = await space.deploy('web', { ...APP, annotations: checks({ failureLimit: 10 }) });
  await app.edit('errors');
  await app.reaches('Checking');
  await world.killWorker();
  await startWorker();
  expect((await app.reaches('CheckFailed')).message).toContain('in 10 readings');
  expect(app.removed).toHaveLength(2);
});

test.concurrent.each([
  ['StatefulSet', 'evict'],
  ['StatefulSet', 'rollout'],
  ['Deployment', 'rollout'],
  ['DaemonSet', 'evict'],
])('a %s under %s is held for its checks, undone when they fail, and rolled when they pass', async (kind, strategy) => {
  const space = await world.space({ annotations: { ...AUTO, ...NO_CANARY } });
  const annotations = { ...checks(), 'autoapply.io/strategy': strategy };
  const app = await space.deploy('web', { ...APP, kind, annotations });
  await hasSnapshot(space, 'web');
  await app.edit('errors');
  await space.change('web').reaches('RolledBack');
  await app.runs('1');
  expect(podsOn([...app.seen.values()], 'errors').length).toBeLessThanOrEqual(2);

  await app.edit('2');
  await app.runs('2');
  expect(app.lowest).toBeGreaterThanOrEqual(2);
  expect((await app.live()).spec.minReadySeconds).toBeUndefined();
});
