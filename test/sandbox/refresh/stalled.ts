import { expect, test } from '@jest/globals';
import { onPool } from '../../../deploy/sandbox/aws/node-pool.js';
import { OWN_HOOK } from '../../../model/refresh/group.js';
import { carryOutUpdate } from '../../support/eks.js';
import { eventually } from '../../support/process.js';
import { Proxy } from '../../support/proxy.js';
import { anySpace, aPool, refresh, world } from './world.js';

/** Runs `use` with a worker that hears no more of one kind of object. */
async function deafTo(plural, use) {
  const proxy = await Proxy.start(world.sandbox);
  await world.worker.daemon.stop();
  const worker = await world.startWorker([], { env: { KUBECONFIG: proxy.kubeconfig } });
  try {
    proxy.meddle = ({ isWatch, path }) => (isWatch && path.includes(`/${plural}`) ? 500 : undefined);
    proxy.stall(plural);
    await use();
  } finally {
    await worker.daemon.stop();
    proxy.stop();
  }
}

test('a worker that has not heard of the Nodes of a group still plans to drain them', () =>
  deafTo('nodes', async () => {
    await aPool('unheard', { size: 1 });
    const { groups } = await (await anySpace()).client.previewRefresh('asg/unheard');
    expect(groups).toMatchObject([{ drainHook: OWN_HOOK }]);
  }));

test('a worker that has not heard of the pods on a new node does not take their image for good', async () => {
  const manage = async (name) => world.sandbox.aws.eks.manage('deaf', name, await aPool(`deaf-${name}`, { size: 1 }));
  const [first, second] = [await manage('a'), await manage('b')];
  const web = await (
    await world.space()
  ).deploy('web', { pod: onPool(first.group.name), replicas: 1, baseline: false });
  await deafTo('pods', async () => {
    const rollout = await refresh('nodegroup/deaf/a,b');
    await carryOutUpdate(world.sandbox, first, 'ami-crashing-web', web);
    await eventually(async () => expect((await rollout.status()).phase === 'Failed' || second.updates[0]).toBeTruthy());
    expect([(await rollout.status()).reason, second.updates]).toEqual(['NotReady', []]);
  });
});
