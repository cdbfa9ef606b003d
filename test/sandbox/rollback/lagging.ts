import { expect, test } from '@jest/globals';
import { eventually } from '../../support/process.js';
import { verdicts, world } from './world.js';

// It leaves the worker with a dead watch, and so runs last.
test('a revision whose rollout has ended well is good, even if the leader hears of the next edit first', async () => {
  const space = await world.space({ annotations: { 'autoapply.io/canary': 'false' } });
  const app = await space.deploy('web', { replicas: 2 });
  await verdicts(space, 'cm/web', ['Good']);
  world.proxy.meddle = ({ path, body }) => {
    if (path.includes(`/${space.name}/restartrecords`) && body.includes('"phase":"Completed"'))
      world.proxy.stall('restartrecords');
  };
  await app.edit('2');
  await eventually(async () => expect((await app.record()).status.reason).toBe('Restarted'));
  await verdicts(space, 'cm/web', ['Good', 'Pending']);

  await app.edit('broken');
  await space.recorded('web', 2);
  expect(await space.client.revisions('cm/web')).toMatchObject([{}, { verdict: 'Good', lastGood: true }, {}]);
});
