import { expect, test } from '@jest/globals';
import { onPool } from '../../../deploy/sandbox/aws/node-pool.js';
import { begins, carryOutUpdate } from '../../support/eks.js';
import { eventually } from '../../support/process.js';
import { anySpace, aPool, idsOf, isCordoned, refresh, world } from './world.js';

const it = test.concurrent;

const manage = async (cluster, name, more) =>
  world.sandbox.aws.eks.manage(cluster, name, await aPool(`eks-${cluster}-${name}`), more);
const carryOut = (...args) => carryOutUpdate(world.sandbox, ...args);

it('node groups go one at a time, once each despite lost replies, and none follows one whose pods fail', async () => {
  const [a, b, c] = [await manage('shop', 'a'), await manage('shop', 'b'), await manage('shop', 'c')];
  const space = await world.space();
  const [api, web] = await Promise.all([
    space.deploy('api', { pod: onPool(a.group.name), replicas: 1, readyAfter: '3s' }),
    space.deploy('web', { pod: onPool(b.group.name), replicas: 1 }),
  ]);
  const losses = Array(4).fill('lose');
  world.sandbox.aws.saboteurs.add(({ form }) =>
    form.Action === 'UpdateNodegroupVersion' && form.cluster === 'shop' ? losses.pop() : undefined,
  );
  const rollout = await refresh('nodegroup/shop/a,b,c');
  await carryOut(a, 'ami-crashing-web', api);
  await begins(b);
  expect(api.serving).toHaveLength(1);
  await carryOut(b, 'ami-crashing-web', web);

  const { message, progress } = await rollout.reaches('NotReady');
  const [fresh] = idsOf(b.group);
  expect(message).toContain(
    `on the new node ${fresh}, with the image ami-crashing-web (launch template eks-shop-b, version 1): ${space.name}/web-`,
  );
  expect([progress, await isCordoned(fresh)]).toEqual([{ done: 1, total: 3 }, true]);
  expect([a, b, c].map(({ updates, group }) => [updates.length, group.refreshes.length])).toEqual([
    [1, 0],
    [1, 0],
    [0, 0],
  ]);
  expect(a.updates[0].request).toEqual({ version: '1.33', force: false, clientRequestToken: expect.any(String) });

  // The pods that failed have no node now, and are still what the next image must run.
  await eventually(() => expect(web.pods.map(({ node }) => node)).toEqual([undefined]));
  await world.caughtUp();
  const retry = await refresh('nodegroup/shop/b,c');
  await carryOut(b, 'ami-crashing-web');
  await retry.reaches('NotReady');
  expect(c.updates).toEqual([]);
});

it('a cancel waits for the update that EKS cannot stop, and so does another request for its cluster', async () => {
  const [a, b, c] = [await manage('bank', 'a'), await manage('bank', 'b'), await manage('bank', 'c')];
  const rollout = await refresh('nodegroup/bank/a,b');
  await rollout.reaches('Refreshing');
  const other = await refresh('nodegroup/bank/c');
  await other.reaches('OtherRefresh');
  await rollout.signal('cancel');
  expect((await rollout.reaches('Cancelling')).message).toContain('EKS cannot stop');
  expect(c.updates).toEqual([]);
  await carryOut(a, 'ami-new');
  await rollout.reaches('CancelRequested');

  await begins(c);
  const errors = [{ errorCode: 'PodEvictionFailure', errorMessage: 'Reached max retries.' }];
  Object.assign(c.updates[0], { status: 'Failed', errors });
  expect((await other.reaches('RefreshFailed')).message).toContain('PodEvictionFailure: Reached max retries.');
  expect(b.updates).toEqual([]);
});

it('a custom image needs its launch template version, and the Auto Scaling group is refused', async () => {
  const launchTemplate = { id: 'lt-1', name: 'custom', version: '3' };
  const custom = await manage('mill', 'custom', { amiType: 'CUSTOM', launchTemplate });
  const { client } = await anySpace();
  await expect(client.previewRefresh('asg/eks-mill-custom')).rejects.toThrow('refresh-nodes nodegroup/mill/custom');
  await expect(client.previewRefresh('nodegroup/mill/custom')).rejects.toThrow('give --launch-template-version');
  await expect(client.previewRefresh('nodegroup/mill/none')).rejects.toThrow('No node group found for name: none');

  const run = world.cli(['refresh-nodes', 'nodegroup/mill/custom', '--launch-template-version', '4', '--wait']);
  await carryOut(custom, 'ami-new');
  expect(await run).toMatchObject({ code: 0, stdout: expect.stringContaining('Completed (Refreshed), 1/1') });
  expect(custom.updates[0].request.launchTemplate).toEqual({ id: 'lt-1', version: '4' });
});
