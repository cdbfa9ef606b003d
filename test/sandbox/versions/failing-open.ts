import { expect, test } from '@jest/globals';
import { SECRETS } from '../../../kube/resources.js';
import { eventually } from '../../support/process.js';
import { deploy, QUICK, readersOf, revisionsOf, serves, VERSIONED, world } from './world.js';

test.concurrent('under a full quota pods read the source itself, and an edit rolls out as ever', async () => {
  const space = await world.space(VERSIONED);
  await space.apply({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: 'full' },
    spec: { hard: { configmaps: '2' } },
  });
  await eventually(async () =>
    expect((await space.get('v1', 'ResourceQuota', 'full')).status.used.configmaps).toBe('1'),
  );
  const app = await space.deploy('web', { annotations: QUICK });
  await app.edit('2');
  await app.runs('2');
  expect([revisionsOf(app), app.seen.size]).toEqual([Array(4).fill(undefined), 8]);
  expect((await space.event('web', 'SnapshotFailed')).message).toContain('exceeded quota: full');
});

test('a pod that is made while no worker runs is replaced afterwards, and a lost history costs no other', async () => {
  const [app, held] = await Promise.all([deploy(), deploy({ annotations: { 'autoapply.io/debounce': '1h' } })]);
  await Promise.all([app.edit('crash'), held.edit('crash')]);
  await app.space.change('web').reaches('RolledBack');
  await app.runs('1');

  await world.killWorker();
  await held.space.delete('autoapply.io/v1alpha1', 'ConfigHistory', 'configmap-web');
  await app.apply({ replicas: 5 });
  await eventually(() => expect(app.values()).toEqual([...'1111', 'crash']));
  await world.startWorker();
  await serves(app, [...'11111']);

  await eventually(async () => expect((await held.space.history('web')).spec.versions.bindings).toHaveLength(1));
  await held.apply({ replicas: 5 });
  await serves(held, [...'11111']);
  expect([readersOf(app, 'crash'), readersOf(held, 'crash'), held.removed]).toEqual([2, 0, []]);
});

test('a new digest key restarts no pod, and a held edit stays held', async () => {
  const [app, held] = await Promise.all([deploy(), deploy({ annotations: { 'autoapply.io/debounce': '1h' } })]);
  await held.edit('crash');
  const { keyId } = (await held.space.recorded('web', 1)).spec;
  await world.killWorker();
  await world.sandbox.api.delete(
    SECRETS,
    { namespace: 'rollkeeper-system', name: 'rollkeeper-digest-key' },
    { preconditions: {} },
  );
  await world.startWorker();
  for (const one of [app, held]) {
    await eventually(async () => expect((await one.space.history('web')).spec.keyId).not.toBe(keyId));
    await one.apply({ replicas: 5 });
    await serves(one, [...'11111']);
  }
  await world.caughtUp();
  expect([app.removed, held.removed]).toEqual([[], []]);
});
