import { expect, test } from '@jest/globals';
import { Fault } from '../../../deploy/sandbox/aws/actions.js';
import { onPool } from '../../../deploy/sandbox/aws/node-pool.js';
import { IMAGE } from '../../../deploy/sandbox/kubelet.js';
import { oneToANode } from '../../../deploy/sandbox/objects.js';
import { eventually } from '../../support/process.js';
import { ALWAYS, aPool, hooksOf, idsOf, isCordoned, isKeptWaiting, refresh, world } from './world.js';

const it = test.concurrent;

/** One pod to a node, so that a pod which moves can only go to the new one. */
async function poolWithWeb(name, options, image, more = {}) {
  const pool = await aPool(name, options);
  const pod = { ...onPool(name), ...oneToANode('web') };
  const web = await (await world.space()).deploy('web', { replicas: options.size, pod, ...more });
  pool.image = image;
  return { pool, web, old: [...pool.instances] };
}

it.each([
  ['crash', 'ami-crashing-web', {}],
  // The worker drains this one at any time too, and must not let AWS go on.
  ['are not Ready', 'ami-unready-web', { hook: 'drain', tags: ALWAYS }],
])('an image on which the moved pods %s costs one node', async (_, image, options) => {
  const annotations = { 'autoapply.io/health-timeout': image.includes('unready') ? '5s' : '10m' };
  const { pool, web, old } = await poolWithWeb(image, { size: 3, ...options }, image, { annotations });
  const { message } = await (await refresh(`asg/${image}`)).reaches('NotReady');

  const [, second, third] = old.map(({ id }) => id);
  const fresh = idsOf(pool).at(-1);
  expect(message).toContain(
    `Pods failed on the new node ${fresh}, with the image ${image} (launch template ${image}, version 1): ${web.space.name}/web-`,
  );
  expect([idsOf(pool), pool.refreshes[0].status]).toEqual([[second, third, fresh], 'Cancelled']);
  expect(await Promise.all(idsOf(pool).map(isCordoned))).toEqual([false, false, true]);
  expect([web.lowest, hooksOf(pool)]).toEqual([2, options.hook ? ['drain'] : []]);
});

it('a DaemonSet that fails on the new node stops the refresh, unless it failed on the old ones too', async () => {
  const [pool, space] = [await aPool('daemons', { size: 2 }), await world.space()];
  await space.deploy('agent', { kind: 'DaemonSet', replicas: 2, pod: onPool('daemons') });
  const sick = await space.deploy('sick', { kind: 'DaemonSet', replicas: 2, pod: onPool('daemons') });
  for (const pod of sick.pods) await world.sandbox.kubelet.setHealth(pod, 'unready');
  await eventually(() => expect(sick.serving).toEqual([]));
  pool.image = 'ami-crashing-sick';
  await (await refresh('asg/daemons')).reaches('Refreshed');

  const [, spared] = idsOf(pool);
  pool.image = 'ami-crashing-agent';
  pool.refreshes[0].endedAt = new Date(0);
  const { message } = await (await refresh('asg/daemons')).reaches('NotReady');
  expect([message, idsOf(pool)[0]]).toEqual([
    expect.stringMatching(/ami-crashing-agent \(.*\): test-\d+\/agent-\w+ \(/),
    spared,
  ]);
});

it('a failure is found and stands, although AWS refuses every heartbeat until the pods have recovered', async () => {
  const pool = await aPool('throttled', { size: 2 });
  const affinity = {
    nodeAffinity: {
      preferredDuringSchedulingIgnoredDuringExecution: [
        { weight: 100, preference: { matchExpressions: [{ key: IMAGE, operator: 'NotIn', values: ['ami-old'] }] } },
      ],
    },
  };
  const web = await (await world.space()).deploy('web', { replicas: 2, pod: { ...onPool('throttled'), affinity } });
  pool.instances.sort((a, b) => Number(b.id === web.pods[0].node) - Number(a.id === web.pods[0].node));
  const [, spared] = idsOf(pool);
  pool.image = 'ami-crashing-web';
  let isOver = false;
  const hasCrashed = () => [...web.seen.values()].some(({ raw }) => raw.status.containerStatuses?.[0].restartCount > 0);
  world.sandbox.aws.saboteurs.add(({ form }) =>
    form.AutoScalingGroupName === pool.name && /^(Record|Complete)Lifecycle/.test(form.Action) && !isOver
      ? new Fault('AccessDenied', 'Not now', 403)
      : undefined,
  );
  const rollout = await refresh('asg/throttled');
  await eventually(() => expect([hasCrashed(), web.serving.map(({ node }) => node)]).toEqual([true, [spared, spared]]));
  isOver = true;
  await rollout.reaches('NotReady');
  expect(idsOf(pool)[0]).toBe(spared);
});

it('of a batch, the first node goes alone, and the others stay after its failure until a cancel', async () => {
  const { pool, web, old } = await poolWithWeb('batch', { size: 3, batch: 3 }, 'ami-crashing-web');
  const rollout = await refresh('asg/batch');
  const { phase, message } = await rollout.reaches('NodesFailed');
  expect([phase, message]).toEqual(['Halted', expect.stringContaining(`also taken ${old[1].id}, ${old[2].id}`)]);
  await isKeptWaiting(old[2]);
  expect([web.lowest, pool.instances.includes(old[0]), await isCordoned(old[1].id)]).toEqual([2, false, false]);
  expect(await Promise.all(idsOf(pool).slice(2).map(isCordoned))).toEqual([true, true, true]);

  await web.apply({ replicas: 0 });
  await rollout.signal('cancel');
  await rollout.reaches('NotReady');
  expect([pool.instances.filter((one) => old.includes(one)), hooksOf(pool)]).toEqual([[], []]);
});

it('a good image replaces every node, and the second is not touched before the pod of the first has stayed up', async () => {
  const { pool, web, old } = await poolWithWeb('good', { size: 3, batch: 2 }, 'ami-new', {
    annotations: { 'autoapply.io/min-ready': '1h' },
  });
  const rollout = await refresh('asg/good');
  await eventually(async () => expect((await rollout.status()).message).toMatch(/new nodes: .*not yet available/));
  await isKeptWaiting(old[1]);
  expect([web.removed.length, pool.instances.includes(old[0]), await isCordoned(old[1].id)]).toEqual([1, true, false]);

  await web.apply({ annotations: {} });
  expect(await rollout.reaches('Refreshed')).not.toHaveProperty('warnings');
  expect([web.lowest, web.removed.length, hooksOf(pool)]).toEqual([2, 3, []]);
  expect(pool.instances.map(({ image }) => image)).toEqual(Array(3).fill('ami-new'));
});
