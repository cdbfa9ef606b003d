import { createHash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { budget, configMap } from '../../../deploy/sandbox/objects.js';
import { SECRETS } from '../../../kube/resources.js';
import { eventually } from '../../support/process.js';
import { world } from './world.js';

test('the first start restarts nothing, and a dry run only reports', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { baseline: false });
  await app.edit('2');
  await world.startWorker(['--dry-run']);
  expect((await space.history('web')).spec).toMatchObject({ changes: 0, pins: [] });

  await app.edit('3');
  expect((await space.event('web', 'WouldRestart')).message).toContain('would restart 4 pods');
  await space.quiet();
  expect([app.removed, await space.client.list()]).toEqual([[], []]);
  await world.killWorker();
  await world.startWorker();
  await app.runs('3');
});

test('kill -9 mid-batch on a StatefulSet restarts each pod exactly once', async () => {
  const app = await (await world.space()).deploy('db', { kind: 'StatefulSet', readyAfter: '1s' });
  await app.edit('2');
  await eventually(() => expect(app.removed).not.toEqual([]));
  await world.killWorker();
  await world.startWorker();
  await app.runs('2');
  expect([app.removed.sort(), app.lowest]).toEqual([['db-0', 'db-1', 'db-2', 'db-3'], 2]);

  // The bound on standing still is a setting, read here from the history. `npm run bench` measures the time itself.
  const { events } = await world.temporal.workflow.getHandle(app.id).fetchHistory();
  const scheduled = events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
  expect(Math.max(...scheduled.map(({ heartbeatTimeout }) => Number(heartbeatTimeout.seconds)))).toBe(8);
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
  await space.quiet();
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
  expect(createHash('sha256').update('1').digest('base64url')).not.toContain(before.slice(1, 9));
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
  await space.quiet();
  expect([app.removed, odd.removed]).toEqual([[], []]);
  await app.edit('2');
  await app.runs('2');
});
