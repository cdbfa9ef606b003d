import { createHmac } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { budget, configMap } from '../../../deploy/sandbox/objects.js';
import { SECRETS } from '../../../kube/resources.js';
import { eventually, sleep } from '../../support/process.js';
import { Proxy } from '../../support/proxy.js';
import { world } from './world.js';

test('the first start restarts nothing, and a dry run only reports', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { baseline: false });
  await app.edit('2');
  await world.startWorker(['--dry-run']);
  expect((await space.history('web')).spec).toMatchObject({ changes: 0, pins: [] });

  await app.edit('3');
  expect((await space.event('web', 'WouldRestart')).message).toContain('would restart 4 pods');
  await app.edit('4');
  await space.recorded('web', 2);
  expect([app.removed, await space.client.list()]).toEqual([[], []]);
  await world.killWorker();
  await world.startWorker();
  await app.runs('4');
});

test('kill -9 mid-batch on a StatefulSet restarts each pod exactly once', async () => {
  const app = await (await world.space()).deploy('db', { kind: 'StatefulSet', readyAfter: '1s' });
  await app.edit('2');
  await eventually(() => expect(app.removed).not.toEqual([]));
  await world.killWorker();
  const { runId, status } = await world.temporal.workflow.getHandle(app.id).describe();
  expect([status.name, app.values()]).toEqual(['RUNNING', expect.arrayContaining(['1'])]);
  await world.startWorker();
  await app.runs('2');
  expect([app.removed.sort(), app.lowest]).toEqual([['db-0', 'db-1', 'db-2', 'db-3'], 3]);

  // The same run finished, and no task of it could have sat with a dead worker for long. `npm run bench` times that.
  const run = world.temporal.workflow.getHandle(app.id, runId);
  expect(await run.result()).toMatchObject({ reason: 'Restarted' });
  const timeouts = (await run.fetchHistory()).events
    .flatMap((event) => event.activityTaskScheduledEventAttributes ?? event.workflowTaskScheduledEventAttributes ?? [])
    .map((task) => Number(task.heartbeatTimeout?.seconds ?? 0) || Number(task.startToCloseTimeout.seconds));
  expect(new Set(timeouts.map((seconds) => seconds > 0 && seconds <= 10))).toEqual(new Set([true]));
});

test('a wait that a thawed worker wrote behind the back of its workflow still ends', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { annotations: { 'autoapply.io/debounce': '10m' } });
  await app.edit('2');
  await eventually(async () => expect((await app.workflow.query('status')).reason).toBe('Debouncing'));
  await world.caughtUp();
  // The record now has a wait that is long over, and the workflow a timer of ten minutes.
  const status = { checkpoint: { gatheringSince: 1 }, wait: { until: 1 } };
  await space.patch('autoapply.io/v1alpha1', 'RestartRecord', 'deployment-web', { status });
  await app.runs('2');
});

test('a worker that stands still for seconds in the midst of workflow code goes on afterwards', async () => {
  const app = await (await world.space()).deploy('web', { replicas: 2 });
  await world.killWorker();
  const { daemon } = await world.startWorker([], { env: { NODE_OPTIONS: '--import ./test/support/stall.js' } });
  await app.edit('2');
  await Promise.race([app.runs('2'), daemon.exited]);
  expect([daemon.isRunning, world.logs]).toEqual([true, expect.stringContaining('Stalling')]);
  const { events } = await app.workflow.fetchHistory();
  expect(events.filter((event) => event.workflowTaskFailedEventAttributes)).toEqual([]);
});

test('what happened while the worker was down is caught up with, and a cancel stands', async () => {
  const space = await world.space();
  const [edited, trimmed, cancelled] = await Promise.all([
    space.deploy('edited'),
    space.deploy('trimmed', { data: { v: '1', old: 'x' } }),
    space.deploy('cancelled'),
  ]);
  await space.apply(budget('cancelled', { minAvailable: 4 }));
  await cancelled.edit('2');
  await cancelled.reaches('DisruptionBudget');
  await cancelled.signal('cancel');
  await cancelled.reaches('CancelRequested');
  await world.killWorker();

  await space.delete('policy/v1', 'PodDisruptionBudget', 'cancelled');
  await Promise.all([edited.edit('2'), space.apply(configMap('trimmed', { v: '1' }))]);
  // The server's clock has seconds only, and a pod from the second of an edit, or the next, is in doubt.
  await sleep(2000);
  await space.delete('v1', 'Pod', edited.pods[0].name);
  await eventually(() => expect(edited.values()).toEqual(['1', '1', '1', '2']));
  await world.startWorker();

  await Promise.all([edited.runs('2'), trimmed.reaches('Restarted')]);
  expect([edited, trimmed, cancelled].map((app) => app.removed.length)).toEqual([4, 4, 0]);
});

test('an edit made while Temporal was down is rolled out afterwards', async () => {
  const app = await (await world.space()).deploy('web');
  await world.sandbox.killTemporal();
  await app.edit('2');
  await app.space.recorded('web', 1);
  await world.sandbox.startTemporal();
  await app.runs('2');
  expect(app.removed).toHaveLength(4);
});

test('a lost key or an unknown format makes a new baseline with a warning, and restarts nothing', async () => {
  const space = await world.space();
  const [app, odd] = await Promise.all([space.deploy('web'), space.deploy('odd')]);
  await space.patch('autoapply.io/v1alpha1', 'ConfigHistory', 'configmap-odd', {
    spec: { format: 99, content: { v: 'other' } },
  });
  expect((await space.event('odd', 'NewBaseline')).message).toContain('another format');

  const before = (await space.history('web')).spec.content.v;
  const path = '/api/v1/namespaces/rollkeeper-system/secrets/rollkeeper-digest-key';
  const { data } = await space.api.transport.json({ method: 'GET', path });
  const keyed = createHmac('sha256', Buffer.from(data.key, 'base64')).update(['v', '1'].join('\0'));
  expect(before).toBe(`t${keyed.digest().toString('base64url', 0, 12)}`);
  await world.killWorker();
  await space.api.delete(
    SECRETS,
    { namespace: 'rollkeeper-system', name: 'rollkeeper-digest-key' },
    { preconditions: {} },
  );
  await world.startWorker();
  expect(await space.event('web', 'NewBaseline')).toMatchObject({
    type: 'Warning',
    message: expect.stringContaining('key has changed'),
  });
  expect((await space.history('web')).spec.content.v).not.toBe(before);
  await world.caughtUp();
  expect([app.removed, odd.removed]).toEqual([[], []]);
  await app.edit('2');
  await app.runs('2');
});

test('an update is held back though the first writes of the hold fail, and no workflow can run', async () => {
  const proxy = await Proxy.start(world.sandbox);
  const { pid } = world.sandbox.temporalDaemon;
  try {
    await world.worker?.daemon.stop();
    await world.startWorker([], { env: { KUBECONFIG: proxy.kubeconfig } });
    const app = await (await world.space()).deploy('web', { annotations: { 'autoapply.io/min-ready': '5s' } });
    const answers = [500, 503];
    proxy.meddle = ({ method, path }) =>
      method !== 'GET' && path.includes(`/${app.space.name}/deployments/`) ? answers.shift() : undefined;
    process.kill(pid, 'SIGSTOP');
    await app.edit('2');
    await app.apply({ readyAfter: '1h', podAnnotations: { 'checksum/config': '2' } });
    await eventually(async () => expect([answers, (await app.live()).spec.minReadySeconds]).toEqual([[], 5]));
  } finally {
    process.kill(pid, 'SIGCONT');
    await world.worker.daemon.stop();
    proxy.stop();
  }
});
