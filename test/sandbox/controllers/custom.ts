import { expect, test } from '@jest/globals';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { deployCustom } from '../../support/operator.js';
import { sleep } from '../../support/process.js';
import { world } from './world.js';

const it = test.concurrent;

it('the pods of a kind that has no adapter go one at a time', async () => {
  const app = await deployCustom(await world.space(), 'Herd');
  await app.edit('2');
  await app.runs('2');
  expect([app.batches, app.lowest]).toEqual([[1, 1, 1, 1], 3]);
});

it('a workload that may not be read is held, with the right that is missing, even under yolo', async () => {
  const app = await deployCustom(await world.space(), 'Flock');
  await app.edit('2');
  expect((await app.reaches('MissingRight')).message).toContain('get flocks.example.com');
  await app.signal('yolo');
  await world.caughtUp();
  await app.space.event('web', 'RolloutHeld');
  expect(app.removed).toEqual([]);
});

it('a custom kind restarts for its extra sources, even just after it was annotated', async () => {
  const space = await world.space();
  const app = await deployCustom(space, 'Herd', { replicas: 2 });
  await space.apply(configMap('extra', { v: '1' }));
  // What nobody uses is forgotten after five seconds, which then end between the edit and the look at the workload.
  await sleep(4600);
  const annotations = { 'autoapply.io/extra-sources': 'configmap/extra' };
  await space.patch('example.com/v1', 'Herd', 'web', { metadata: { annotations } });
  await space.apply(configMap('extra', { v: '2' }));
  await app.reaches('Restarted');
  expect(app.batches).toEqual([1, 1]);
});
