import { expect, test } from '@jest/globals';
import { Rollkeeper } from '../../../client/index.js';
import { configMap, workload } from '../../../deploy/sandbox/objects.js';
import { folderOf } from '../../support/files.js';
import { eventually } from '../../support/process.js';
import { Proxy } from '../../support/proxy.js';
import { blocked, deploy, member, world } from './world.js';

test.concurrent('wait ends when every consumer is healthy on the edit, and fails when one halts', async () => {
  const space = await world.space();
  const [admin, apps] = await Promise.all([
    member(space),
    space.deployAll([{ name: 'a' }, { name: 'b', replicas: 4 }]),
  ]);
  await apps[0].edit('2');
  expect(await admin.cli('wait', 'configmap/shared')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('2 workloads'),
  });
  expect(apps.map((app) => [app.values().join(''), app.serving.length])).toEqual([
    ['22', 2],
    ['2222', 4],
  ]);

  await apps[0].edit('crash');
  const folder = folderOf({
    'config.yaml': configMap('shared', { v: 'crash' }),
    'a.yaml': workload('Deployment', 'a'),
  });
  const failed = await admin.cli('wait', '-f', folder);
  expect(failed).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/error: .*configmap\/shared \(key v\).*CrashLoop/),
  });
  expect(await apps[1].reaches('CrashLoop')).toMatchObject({ progress: { done: 0, total: 4 } });
  expect((await space.event('b', 'RolloutHalted')).message).toMatch(/Cause: configmap\/shared \(key v\), written by/);
});

test.concurrent('wait fails if the cluster is away at its start, and sits out a later outage', async () => {
  const [app, proxy] = await Promise.all([blocked(), Proxy.start(world.sandbox)]);
  const client = new Rollkeeper({ kubeconfig: proxy.kubeconfig, namespace: app.space.name, temporal: false });
  const heard = [];
  const wait = () => client.wait('configmap/web', { onProgress: (message) => heard.push(message) });
  const answerWith = (code) => (proxy.meddle = () => code);
  try {
    answerWith(503);
    await expect(wait()).rejects.toMatchObject({ code: 503 });

    answerWith(undefined);
    const waiting = wait();
    await eventually(() => expect(heard.at(-1)).toContain('DisruptionBudget'));
    answerWith(503);
    await eventually(() => expect(heard.at(-1)).toMatch(/^The cluster: /));
    answerWith(undefined);
    await app.unblock();
    expect([(await waiting).outcome, app.values()]).toEqual(['current', ['2', '2']]);
  } finally {
    await client.close();
    proxy.stop();
  }
});

test.concurrent('wait gives one result for a workload that several of its targets lead to', async () => {
  const { space } = await blocked();
  const folder = folderOf({ 'config.yaml': configMap('web', { v: '2' }), 'web.yaml': workload('Deployment', 'web') });
  const { stdout } = await space.cli('wait', '-f', folder, '--timeout', '0', '-o', 'json');
  expect(JSON.parse(stdout).workloads).toMatchObject([{ target: 'deployment/web', outcome: 'pending' }]);
});

test.concurrent('wait with --allow-drift warns of a manifest that the cluster does not hold', async () => {
  const space = await world.space();
  await space.apply(configMap('web', { v: '1', same: 'a', added: 'by someone else' }));
  const folder = folderOf({ 'config.yaml': configMap('web', { v: '2', same: 'a' }) });
  expect(await space.cli('wait', '-f', folder, '--allow-drift')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("warning: the cluster's configmap/web differs from its manifest in v."),
  });
});

test.concurrent('wait times out and names what holds the rollout up', async () => {
  const { space } = await blocked();
  expect(await space.client.wait('configmap/web', { timeout: 0 })).toMatchObject({
    outcome: 'timeout',
    message: expect.stringContaining('DisruptionBudget'),
  });
});

test.concurrent('wait passes a source that nothing reads, and fails one that does not exist', async () => {
  const space = await world.space();
  await space.apply(configMap('unread', { v: '1' }));
  expect(await space.client.wait('configmap/unread')).toMatchObject({
    outcome: 'current',
    message: 'Nothing needs restarting.',
  });
  expect(await space.client.wait('configmap/typo')).toMatchObject({ outcome: 'failed' });
});

test.concurrent('wait does not pass the crashing pods that a yolo left behind', async () => {
  const app = await deploy();
  await app.edit('crash');
  await app.reaches('CrashLoop');
  await app.signal('yolo');
  await app.reaches('Rushed');
  expect(await app.space.client.wait('configmap/web')).toMatchObject({ outcome: 'failed' });
  await app.edit('2');
  await eventually(() => expect(app.values()).toEqual(['2', '2']));
  expect(await app.space.client.wait(app.target)).toMatchObject({ outcome: 'current' });
});

test.concurrent(
  'apply --wait stays for the restarts, and fails on a config that crashes, the second time too',
  async () => {
    const app = await deploy();
    const apply = (v) =>
      app.space.cli(
        'apply',
        '-f',
        folderOf({ 'web.yaml': configMap('web', { v }) }),
        '--name',
        app.space.name,
        '--wait',
      );
    expect(await apply('2')).toMatchObject({ code: 0 });
    expect([app.values(), app.serving.length]).toEqual([['2', '2'], 2]);
    const failure = { code: 1, stderr: expect.stringMatching(/error: .*CrashLoop/) };
    expect(await apply('crash')).toMatchObject(failure);
    expect(await apply('crash')).toMatchObject({ ...failure, stdout: expect.stringContaining('unchanged') });
  },
);

test.concurrent(
  'wait passes a workload that is scaled to 0, and not one whose pods lack what its template reads',
  async () => {
    const app = await deploy({ kind: 'StatefulSet', spec: { updateStrategy: { type: 'OnDelete' } } });
    const { space } = app;
    await space.apply(configMap('idle', { v: '1' }), workload('Deployment', 'idle', { replicas: 0 }));
    expect(await space.client.wait('configmap/idle', { timeout: 0 })).toMatchObject({ outcome: 'current' });

    await space.deploy('next', { replicas: 1 });
    await app.apply({ config: 'next' });
    await eventually(async () =>
      expect(await space.client.wait('configmap/next', { timeout: 0 })).toMatchObject({
        outcome: 'timeout',
        message: expect.stringContaining('statefulset/web: Its template reads configmap/next, but not all its pods do'),
      }),
    );
  },
);

test.concurrent('a wait for restarts fails in a namespace that the caller may not read', async () => {
  const [app, other] = await Promise.all([deploy(), world.space()]);
  const { kubeconfig } = await member(app.space);
  const client = new Rollkeeper({ kubeconfig, namespace: app.space.name, temporal: false });
  const applied = [other, app.space].map(({ name }) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    namespace: name,
    name: 'web',
    result: 'configured',
  }));
  const result = await client.waitForRestarts(applied);
  await client.close();
  expect(result).toMatchObject({ outcome: 'failed', message: expect.stringMatching(/you may not see .*forbidden/) });
});
