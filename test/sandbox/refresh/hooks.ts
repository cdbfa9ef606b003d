import { expect, test } from '@jest/globals';
import { Fault } from '../../../deploy/sandbox/aws/actions.js';
import { onPool } from '../../../deploy/sandbox/aws/node-pool.js';
import { eventually } from '../../support/process.js';
import { aPool, hooksOf, idsOf, isKeptWaiting, refresh, sabotage, world } from './world.js';

const it = test.concurrent;

it.each([
  ['a cancel', (rollout) => rollout.signal('cancel')],
  ['the end of its workflow', (rollout) => rollout.workflow.terminate()],
])('after %s, the refresh stops, the waiting node is drained, and only our hook is removed', async (name, end) => {
  const group = name.replaceAll(' ', '-');
  const pool = await aPool(group, { size: 2, hook: 'theirs', hookTimeout: 1 });
  const [first, second] = pool.instances;
  const pod = { ...onPool(group), nodeSelector: { 'kubernetes.io/hostname': first.id } };
  const web = await (await world.space()).deploy('web', { pod, replicas: 1 });
  await web.block();
  const rollout = await refresh(`asg/${group}`);
  await rollout.reaches('Draining');
  await end(rollout);
  await eventually(() => expect(pool.refreshes[0].status).toBe('Cancelling'));
  await isKeptWaiting(first);
  expect([hooksOf(pool), web.removed]).toEqual([['theirs', 'rollkeeper-drain'], []]);

  await web.unblock();
  await eventually(() => expect(hooksOf(pool)).toEqual(['theirs']));
  expect([pool.refreshes[0].status, idsOf(pool)[0], web.removed.length]).toEqual(['Cancelled', second.id, 1]);
});

it('after the end of its workflow, a master stays behind a named hook while another is missing', async () => {
  const tags = { 'k8s.io/role/control-plane': '1', KubernetesCluster: 'abandoned' };
  const pool = await aPool('abandoned', { size: 3, hook: 'drain', tags, held: true });
  const [first, second] = pool.instances;
  pool.joins = false;
  const rollout = await refresh('asg/abandoned');
  await rollout.reaches('Refreshing');
  const missing = pool.replaceNext();
  await eventually(() => expect(pool.instances).not.toContain(first));
  const next = pool.replaceNext();
  await isKeptWaiting(second);
  await rollout.workflow.terminate();
  await eventually(() => expect(pool.refreshes[0].status).toBe('Cancelling'));
  await isKeptWaiting(second, 3);

  await Promise.all([pool.join(missing), pool.join(next)]);
  await eventually(() => expect([pool.refreshes[0].status, hooksOf(pool)]).toEqual(['Cancelled', ['drain']]));
});

it.each(['PutLifecycleHook', 'DeleteLifecycleHook'])(
  'without the right to %s nothing starts, and --no-drain goes without a hook',
  async (action) => {
    const pool = await aPool(action.toLowerCase());
    const web = await (await world.space()).deploy('web', { pod: onPool(pool.name), replicas: 1 });
    await web.block();
    sabotage(action, pool, new Fault('AccessDenied', 'Not authorized', 403));
    expect((await (await refresh(`asg/${pool.name}`)).reaches('Rejected')).message).toContain(
      `lacks the right autoscaling:${action}`,
    );
    expect([pool.refreshes, hooksOf(pool)]).toEqual([[], []]);

    const [old] = idsOf(pool);
    const { code, stderr } = await world.cli(['refresh-nodes', `asg/${pool.name}`, '--no-drain', '--wait']);
    expect([code, stderr]).toEqual([0, expect.stringContaining('AWS terminates its nodes under their pods')]);
    expect([idsOf(pool).includes(old), hooksOf(pool)]).toEqual([false, []]);
  },
);

it('a start that AWS refuses leaves no hook, and a group of another cluster gets none', async () => {
  const pool = await aPool('over-quota');
  sabotage('StartInstanceRefresh', pool, new Fault('LimitExceeded', 'Too many refreshes'));
  await (await refresh('asg/over-quota')).reaches('Rejected');
  expect(hooksOf(pool)).toEqual([]);

  world.sandbox.aws.addGroup('elsewhere');
  await (await refresh('asg/elsewhere')).reaches('Refreshed');
  const actions = world.sandbox.aws.calls.map(({ form }) => `${form.Action} ${form.AutoScalingGroupName}`);
  expect(actions.filter((one) => /^PutLifecycleHook (over-quota|elsewhere)/.test(one))).toEqual([
    'PutLifecycleHook over-quota',
  ]);
});
