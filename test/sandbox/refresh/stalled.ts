import { expect, test } from '@jest/globals';
import { OWN_HOOK } from '../../../model/refresh/group.js';
import { Proxy } from '../../support/proxy.js';
import { anySpace, aPool, world } from './world.js';

test('a worker that has not heard of the Nodes of a group still plans to drain them', async () => {
  const proxy = await Proxy.start(world.sandbox);
  await world.worker.daemon.stop();
  const worker = await world.startWorker([], { env: { KUBECONFIG: proxy.kubeconfig } });
  try {
    proxy.meddle = ({ isWatch, path }) => (isWatch && path.includes('/nodes') ? 500 : undefined);
    proxy.stall('nodes');
    await aPool('unheard', { size: 1 });
    const { groups } = await (await anySpace()).client.previewRefresh('asg/unheard');
    expect(groups).toMatchObject([{ drainHook: OWN_HOOK }]);
  } finally {
    await worker.daemon.stop();
    proxy.stop();
  }
});
