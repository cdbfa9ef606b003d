import { expect, test } from '@jest/globals';
import { Rollkeeper } from '../../../client/index.js';
import { eventually } from '../../support/process.js';
import { world } from './world.js';

test.concurrent('a change and its restarts read the same with and without Temporal', async () => {
  const space = await world.space();
  const [slow, quick] = await space.deployAll([{ name: 'slow' }, { name: 'quick' }]);
  const { kubeconfig } = world.sandbox.controlPlane;
  const plain = new Rollkeeper({ kubeconfig, namespace: space.name, temporal: false });
  // A workflow starts a moment before its record does.
  const listed = async (client) =>
    Object.fromEntries(
      (await Promise.all([slow.target, quick.target, 'configmap/shared'].map((target) => client.status(target)))).map(
        (one) => [one.target, { ...one, startedAt: undefined }],
      ),
    );
  const agrees = (reason) =>
    eventually(async () => {
      const [through, without] = await Promise.all([listed(space.client), listed(plain)]);
      expect([without, through['configmap/shared'].reason]).toEqual([through, reason]);
    });
  try {
    await slow.block();
    await slow.edit('2');
    await quick.runs('2');
    await agrees('DisruptionBudget');
    await space.change().signal('pause');
    await agrees('PauseRequested');
    await Promise.all([space.change().signal('resume'), slow.unblock()]);
    await agrees('Restarted');
  } finally {
    await plain.close();
  }
});
