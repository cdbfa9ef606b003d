import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { Rollkeeper } from '../../../client/index.js';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { folderOf } from '../../support/files.js';
import { examples } from '../../support/manual.js';
import { eventually } from '../../support/process.js';
import { blocked, deploy, member, world } from './world.js';

test.concurrent('a namespace admin follows and steers rollouts, and the history says who asked and why', async () => {
  const app = await blocked();
  const admin = await member(app.space);
  expect((await admin.cli('list')).stdout).toMatch(
    /configmap\/web +Blocked +DisruptionBudget +0\/1 +2\/2 +\S+ +deployment\/web\n$/,
  );
  expect((await admin.cli('status', 'cm/web')).stdout).toMatch(/Cause: +configmap\/web \(key v\), written by \S+ at 2/);
  expect((await admin.kubectl('get', 'restartrecords')).stdout).toMatch(
    /Blocked +DisruptionBudget +0\/2 +configmap\/web \(v\)/,
  );
  expect((await admin.cli('explain', 'deploy/web')).stdout).toContain('DisruptionBudget');
  const edit = join(folderOf({ edit: configMap('web', { v: '3' }) }), 'edit');
  expect((await admin.cli('plan', '-f', edit)).stdout).toContain(app.pods[0].name);

  expect(await admin.cli('pause', 'configmap/web', '--reason', 'looking into it')).toMatchObject({ code: 0 });
  await app.reaches('PauseRequested');
  await admin.cli('cancel', 'deployment/web');
  await app.reaches('CancelRequested');
  expect(await admin.cli('wait', 'configmap/web')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Cancelled'),
  });
  expect(app.removed).toEqual([]);

  await app.unblock();
  const restart = await admin.cli('restart', 'deployment/web', '--wait');
  expect(restart.code).toBe(0);
  expect((restart.stdout + restart.stderr).match(/Completed/g)).toHaveLength(1);
  expect(app.values()).toEqual(['2', '2']);
  const by = admin.name;
  expect(JSON.parse((await admin.cli('history', 'deployment/web', '-o', 'json')).stdout)).toMatchObject([
    { phase: 'Completed', requests: [{ control: 'restart', by }] },
    {
      phase: 'Cancelled',
      causes: [{ source: 'configmap/web', keys: ['v'] }],
      requests: [
        { control: 'pause', by, reason: 'looking into it' },
        { control: 'cancel', by },
      ],
    },
  ]);
  expect(await app.space.client.history('configmap/web', { phase: 'Cancelled' })).toHaveLength(1);
  expect(await app.space.client.history(undefined, { since: Date.now() + 60_000 })).toEqual([]);
});

test.concurrent('an admin can do nothing in another namespace, and a viewer can only look', async () => {
  const app = await blocked();
  const [stranger, viewer] = await Promise.all([world.space().then(member), member(app.space, 'view')]);
  const [far, near] = [stranger, viewer].map(
    ({ kubeconfig }) => new Rollkeeper({ kubeconfig, namespace: app.space.name, temporal: false }),
  );
  const requests = (client) => [
    () => client.restart(app.target),
    () => client.signal(app.target, 'yolo'),
    () => client.signal('configmap/web', 'cancel'),
    () => client.skip('budget', app.target),
    () => client.freeze({ until: Date.now() + 60_000, reason: 'mine' }),
  ];
  const looks = [
    () => far.list(),
    () => far.list({ allNamespaces: true }),
    () => far.status(app.target),
    () => far.explain(app.target),
    () => far.wait('configmap/web'),
    () => far.history(),
  ];
  for (const call of [...requests(far), ...looks, ...requests(near)]) await expect(call()).rejects.toThrow(/forbidden/);
  expect(await near.status(app.target)).toMatchObject({ reason: 'DisruptionBudget', causes: [{ keys: ['v'] }] });
  await Promise.all([far.close(), near.close()]);
  expect(app.removed).toEqual([]);
});

test.concurrent("the manual's kubectl commands make requests, and a nonsensical one is refused", async () => {
  const app = await blocked();
  const admin = await member(app.space);
  const patch = (json) => admin.kubectl('patch', 'restartrecord', 'deployment-web', '--type', 'merge', '-p', json);
  const [pause, resume, skip, restart] = [
    ...examples('sh')
      .join('')
      .matchAll(/-p '(.*pendingRequests.*)'/g),
  ].map(([, json]) => json);
  await patch(pause);
  expect(await app.reaches('PauseRequested')).toMatchObject({ requests: [{ control: 'pause', by: 'kubectl-patch' }] });
  await patch(resume);
  await app.reaches('DisruptionBudget');
  expect((await patch('{"spec":{"pendingRequests":[{"control":"skip"}]}}')).stderr).toContain('skip needs a gate');
  await patch(skip);
  await app.runs('2');
  app.mark();
  await app.unblock();
  await patch(restart);
  await eventually(() => expect(app.batches).toEqual([1, 1]));
});

test.concurrent(
  'a workload that never rolled is restarted through the library, and a yolo says what it does',
  async () => {
    const app = await deploy();
    const admin = await member(app.space);
    await app.block();
    const client = new Rollkeeper({ kubeconfig: admin.kubeconfig, namespace: app.space.name, temporal: false });
    await client.restart('configmap/web');
    await app.reaches('DisruptionBudget');
    // A request goes without its warning when the status is slow to come.
    await eventually(async () =>
      expect((await client.signal(app.target, 'resume')).warnings[0]).toContain('not paused, so resume does nothing'),
    );
    await client.close();
    expect((await admin.cli('yolo', app.target)).stderr).toContain(
      'Yolo deletes every stale pod of deployment/web (up to 2 pods)',
    );
    await app.reaches('Rushed');
    expect(app.batches).toEqual([2]);
  },
);

test.concurrent("the manual's record restarts a workload that had none", async () => {
  const app = await deploy();
  await app.space.apply(parse(examples('yaml').find((text) => text.includes('kind: RestartRecord'))));
  await eventually(() => expect(app.batches).toEqual([1, 1]));
  await app.runs('1');
});
