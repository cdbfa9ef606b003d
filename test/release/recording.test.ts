import { expect, test } from '@jest/globals';
import { configMap } from '../../deploy/sandbox/objects.js';
import { SYSTEM } from '../support/chart.js';
import { useWorld } from '../support/hooks.js';
import { eventually, sleep } from '../support/process.js';
import { object } from '../support/sets.js';

const world = useWorld({ flags: ['--watch-secrets'], values: { rollback: { enabled: true } } });
const OURS = 'autoapply.io/v1alpha1';

const manyKeys = (value) => Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`key_${n}`, value]));
const reading = (key) => ({
  container: { envFrom: [], env: [{ name: 'V', valueFrom: { configMapKeyRef: { name: 'shared', key } } }] },
});

async function restartWorker(meanwhile = () => {}) {
  await world.killWorker();
  await meanwhile();
  await world.startWorker();
}

test('a source of 10,000 keys restarts those who read what changed, and no others', async () => {
  const space = await world.space();
  const data = { v: '1', steady: 'a', ...manyKeys('1') };
  const [whole, named, bystander] = await space.deployAll([
    { name: 'whole', data },
    { name: 'named', data, ...reading('v') },
    { name: 'bystander', data, ...reading('steady') },
  ]);
  await whole.edit('2', { steady: 'a', ...manyKeys('2') });
  await Promise.all([whole.runs('2'), named.runs('2')]);

  await restartWorker(() => whole.edit('2', { steady: 'a', ...manyKeys('3') }));
  await eventually(() => expect(whole.values('key_9999')).toEqual(['3', '3']));
  await whole.runs('2');
  expect([whole, named, bystander].map((app) => app.removed.length)).toEqual([4, 2, 0]);
  expect(JSON.stringify(await space.history('shared')).length).toBeLessThan(10_000);
});

test('a bad edit that makes a source that large is undone whole', async () => {
  const space = await world.space({ annotations: { 'autoapply.io/rollback': 'Auto' } });
  const app = await space.deploy('web');
  await eventually(async () => expect((await space.client.revisions('cm/web'))[0].snapshot).toBeDefined());
  await app.edit('crash', manyKeys('1'));
  await space.event('web', 'Undone');
  expect((await space.get('v1', 'ConfigMap', 'web')).data).toEqual({ v: '1' });
  await app.runs('1');
});

test('a namespace whose quota denies histories is told so, keeps its edit, and holds up no other', async () => {
  const space = await world.space();
  const counted = 'count/confighistories.autoapply.io';
  // The quota controller takes a while to hear of our kinds, and then counts only when a quota changes.
  await eventually(async () => {
    await space.apply(object('v1', 'ResourceQuota', 'none', { spec: { hard: { [counted]: '0', pods: Date.now() } } }));
    expect((await space.get('v1', 'ResourceQuota', 'none')).status.used[counted]).toBe('0');
  });
  const app = await space.deploy('web', { baseline: false });
  await restartWorker();
  await app.edit('2');
  expect((await space.event('web', 'NotRecorded')).message).toContain('exceeded quota');
  expect(await space.client.explain(app.target)).toMatchObject({ reason: 'Recording' });
  await world.caughtUp();

  await space.delete('v1', 'ResourceQuota', 'none');
  await app.runs('2');
  expect(app.removed).toHaveLength(4);
});

test.each([
  ['ConfigHistory', 'configmap-web'],
  ['RestartRecord', 'deployment-web'],
])('a paused rollout whose %s is deleted stays paused, and then finishes its work', async (kind, name) => {
  const space = await world.space();
  const app = await space.deploy('web');
  await app.block();
  await app.edit('2');
  await app.reaches('DisruptionBudget');
  await app.signal('pause');
  await space.delete(OURS, kind, name);
  await app.unblock();
  await eventually(async () => expect(await space.get(OURS, kind, name)).toBeDefined());
  await world.caughtUp();
  expect([(await app.status()).reason, app.removed]).toEqual(['PauseRequested', []]);
  await app.signal('resume');
  await app.runs('2');
});

test('a rollout whose record was lost while no worker ran still waits for its last pods', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { kind: 'ReplicaSet', replicas: 1 });
  await app.edit('broken');
  await eventually(() => expect(app.values()).toEqual(['broken']));
  await app.reaches('AwaitingReplacements');
  await restartWorker(() => space.delete(OURS, 'RestartRecord', 'replicaset-web'));
  await app.workflow.signal('lookAgain');
  await eventually(async () => expect((await app.record()).status.reason).toBe('AwaitingReplacements'));
  await app.edit('2');
  await app.runs('2');
});

test('a rollout whose history was lost while no worker ran is held until it is restarted', async () => {
  const space = await world.space();
  const app = await space.deploy('web');
  await app.block();
  await app.edit('2');
  await app.reaches('DisruptionBudget');
  await restartWorker(() => space.delete(OURS, 'ConfigHistory', 'configmap-web'));
  expect((await app.reaches('HistoryLost')).message).toContain(`rollkeeper restart deployment/web -n ${space.name}`);
  await app.unblock();
  await space.client.restart(app.target);
  await app.runs('2');
});

test.each([
  ['Secret', 'rollkeeper-digest-key'],
  ['ConfigMap', 'rollkeeper-info'],
])("the worker's own %s comes back as it was", async (kind, name) => {
  const system = await world.space({}, SYSTEM);
  const { data } = await system.get('v1', kind, name);
  await system.delete('v1', kind, name);
  await eventually(async () => expect((await system.get('v1', kind, name)).data).toEqual(data));
});

test('a source that is rewritten five times a second is rolled out, coalesced, and found to flap', async () => {
  await world.killWorker();
  await world.startWorker(['--debounce', '1500ms']);
  const space = await world.space();
  const app = await space.deploy('web', { replicas: 2 });
  let [edits, isOver] = [0, false];
  const flood = (async () => {
    for (; !isOver; await sleep(200)) await space.apply(configMap('web', { v: `edit-${++edits}` }));
  })();
  try {
    await eventually(() => expect(app.removed).not.toEqual([]));
    await eventually(async () => expect((await app.record()).status.reason).toBe('Flapping'), 180_000);
    const { status } = await app.record();
    await eventually(async () => expect((await app.record()).status.revision).not.toBe(status.revision));
    expect((await app.record()).status).toMatchObject({ reason: 'Flapping', since: status.since });
  } finally {
    isOver = true;
    await flood;
  }
  expect((await space.history('web')).spec.changes).toBeLessThan(edits * 0.7);
});

// It takes every other test's records with it, and so runs last.
test('histories and records are back once CRDs that were deleted under a running worker are', async () => {
  const space = await world.space();
  const [app, paused] = await Promise.all([space.deploy('web'), space.deploy('paused', { replicas: 2 })]);
  await paused.block();
  await paused.edit('2');
  await paused.reaches('DisruptionBudget');
  await paused.signal('pause');
  await paused.reaches('PauseRequested');
  const crds = ['confighistories', 'restartrecords'].map((plural) => `${plural}.autoapply.io`);
  expect(await world.tool('kubectl', 'delete', 'crd', ...crds)).toMatchObject({ code: 0 });
  expect(await world.cli(['setup'])).toMatchObject({ code: 0 });
  await space.recorded('web');
  await eventually(async () => expect((await paused.record()).spec.paused).toBe(true));

  await restartWorker(() => app.edit('2'));
  await app.runs('2');
  await paused.unblock();
  await paused.signal('resume');
  await paused.runs('2');
});
