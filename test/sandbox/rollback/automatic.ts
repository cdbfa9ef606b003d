import { expect, test } from '@jest/globals';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { CONFIG_MAPS, pathOf } from '../../../kube/resources.js';
import { eventually } from '../../support/process.js';
import { refuse } from '../../support/sets.js';
import { dataOf, secret, snapshotsIn, toldOf, verdicts, world } from './world.js';

test.concurrent('a bad edit costs no pod and is undone, and is held as known bad when it comes back', async () => {
  const space = await world.space();
  const apps = await space.deployAll([{ name: 'a' }, { name: 'b' }, { name: 'c' }]);
  const removed = () => apps.flatMap((app) => app.removed);
  await verdicts(space, 'cm/shared', ['Good']);

  await apps[0].edit('crash', { added: 'confidential' });
  const waiting = space.client.wait('cm/shared');
  const revisions = await verdicts(space, 'cm/shared', ['Good', 'Undone', 'Good']);
  expect(await waiting).toMatchObject({ outcome: 'failed', message: expect.stringContaining('crashing') });
  expect(revisions.slice(1).map(({ writer }) => writer)).toEqual(['sandbox', 'rollkeeper-undo']);
  expect(await dataOf(space, 'shared')).toEqual({ v: '1' });
  await apps[0].runs('1', 2);
  expect(apps.slice(1).flatMap((app) => app.removed)).toEqual([]);
  expect(Math.min(...apps.map((app) => app.lowest))).toBe(2);
  const message = /^Undid revision 2 of configmap\/shared, written by sandbox: .* deployment\/a keep crashing/;
  expect((await space.event('shared', 'Undone')).message).toMatch(message);
  expect((await space.change().reaches('RolledBack')).message).toMatch(message);
  await eventually(() => expect(toldOf(space)).toMatchObject([{ message: expect.stringMatching(message) }]));
  const told = [await world.historyText(space.change().id), world.logs, JSON.stringify(await space.history('shared'))];
  expect(told.join()).not.toContain('confidential');

  // A wait that begins after the undo fails only if its manifest shows that the undone edit is the caller's.
  const waitFor = (data) =>
    space.world.cli(['wait', '-f', '-', '-n', space.name], { input: JSON.stringify(configMap('shared', data)) });
  const late = [
    waitFor({ v: 'crash' }),
    waitFor({ v: '1' }),
    space.cli('wait', 'cm/shared'),
    space.cli('history', 'cm/shared'),
  ];
  expect(await Promise.all(late)).toMatchObject([
    { code: 1, stderr: expect.stringMatching(/other values for v, which an undo has restored. Undid revision 2/) },
    { code: 0, stdout: 'The config is running and healthy in 3 workloads.\n' },
    { code: 0, stdout: expect.stringMatching(/in 3 workloads.\nUndid revision 2/) },
    {
      code: 0,
      stdout: expect.stringMatching(
        /deployment\/a[^]*\n3 +\S+Z +rollkeeper-undo +added, v +Good \(current, last good\)\n2 +\S+Z +sandbox +added, v +Undone\n/,
      ),
    },
  ]);

  // As a GitOps tool would, but without forcing: the undo has handed the keys back.
  const before = removed();
  await space.api.transport.json({
    method: 'PATCH',
    path: pathOf(CONFIG_MAPS, space.name, 'shared'),
    headers: { 'content-type': 'application/apply-patch+yaml' },
    query: { fieldManager: 'sandbox' },
    body: configMap('shared', { v: 'crash', added: 'confidential' }),
  });
  for (const app of apps)
    expect((await app.reaches('KnownBad')).message).toMatch(/^sandbox has put .* any new pod will still read it/);
  await space.event('shared', 'KnownBad');
  for (const target of ['cm/shared', 'deployment/c'])
    expect(await space.client.wait(target)).toMatchObject({
      outcome: 'failed',
      message: expect.stringContaining('(KnownBad). sandbox has put'),
    });
  expect([removed(), (await dataOf(space, 'shared')).v]).toEqual([before, 'crash']);

  await space.client.restart('deployment/b');
  await verdicts(space, 'cm/shared', ['Good', 'Undone', 'Good', 'Undone', 'Good']);
  await apps[1].runs('1', 2);
  expect(apps[2].removed).toEqual([]);
  expect(await snapshotsIn(space)).toHaveLength(2);
});

test.concurrent('sources that changed together are undone together, at 1 MiB, and a later edit stays', async () => {
  const space = await world.space();
  const large = 'x'.repeat(1024 * 1024 - 20);
  await space.apply(secret('keys', { password: 'old' }));
  const env = [
    { name: 'V', valueFrom: { configMapKeyRef: { name: 'web', key: 'v' } } },
    { name: 'P', valueFrom: { secretKeyRef: { name: 'keys', key: 'password' } } },
  ];
  const app = await space.deploy('web', { replicas: 2, data: { v: '1', large }, container: { envFrom: [], env } });
  await Promise.all([verdicts(space, 'cm/web', ['Good']), verdicts(space, 'secret/keys', ['Good'])]);

  await app.block();
  await space.apply(secret('keys', { password: 'new' }));
  await app.edit('crash', { large });
  await verdicts(space, 'cm/web', ['Good', 'Pending']);
  await app.edit('crash', { large, unread: 'kept' });
  await verdicts(space, 'cm/web', ['Good', 'Unproven', 'Pending']);
  await app.reaches('DisruptionBudget');
  expect((await dataOf(space, 'web')).v).toBe('crash');

  await app.unblock();
  await verdicts(space, 'cm/web', ['Good', 'Unproven', 'Undone', 'Good']);
  await app.runs('1', 2);
  expect([await dataOf(space, 'web'), app.values('password', 'keys')]).toEqual([
    { v: '1', large, unread: 'kept' },
    ['old', 'old'],
  ]);
  await eventually(() => expect(toldOf(space)).toHaveLength(1));
  expect(toldOf(space)[0].message).toMatch(/part of revision 3 of configmap\/web.*secret\/keys.*changed together/);

  const masked = await space.client.diff('secret/keys', { to: 2 });
  const shown = await space.client.diff('secret/keys', { to: 2, showSecrets: true });
  expect([masked, shown].map(({ keys }) => keys[0].lines.join())).toEqual(['-***,+***', '-old,+new']);
  expect((await snapshotsIn(space, 'Secret')).map(({ type }) => type)).toEqual(['Opaque', 'Opaque']);
});

test.concurrent('of sources that changed together, none is undone when one may not be written to', async () => {
  const space = await world.space();
  await space.apply(secret('keys', { password: 'old' }));
  const envFrom = [{ configMapRef: { name: 'web' } }, { secretRef: { name: 'keys' } }];
  const app = await space.deploy('web', { replicas: 2, container: { envFrom } });
  await Promise.all([verdicts(space, 'cm/web', ['Good']), verdicts(space, 'secret/keys', ['Good'])]);
  await app.block();
  await Promise.all([space.apply(secret('keys', { password: 'new' })), app.edit('crash')]);
  await refuse(space, 'secrets', ['UPDATE'], 'false', () => space.patch('v1', 'Secret', 'keys', {}));
  await app.unblock();
  expect((await space.event('web', 'NotUndone')).message).toContain('it goes with secret/keys');
  expect((await dataOf(space, 'web')).v).toBe('crash');
});

test.concurrent('nothing is undone for a workload that was sick before', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { replicas: 2 });
  await verdicts(space, 'cm/web', ['Good']);
  await world.sandbox.kubelet.setHealth(app.pods[0], 'unready');
  await world.caughtUp();
  await app.edit('crash');
  expect((await space.event('web', 'NotUndone')).message).toContain('it had 1 pod down before the change');
  expect((await dataOf(space, 'web')).v).toBe('crash');
});

test.concurrent('an immutable source is reported, and not replaced', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { replicas: 2 });
  await verdicts(space, 'cm/web', ['Good']);
  await space.apply({ ...configMap('web', { v: 'crash' }), immutable: true });
  expect((await space.event('web', 'NotUndone')).message).toContain('configmap/web is immutable');
  expect((await app.reaches('CrashLoop')).message).not.toContain('rollkeeper undo');
  await expect(space.client.undo('cm/web')).rejects.toThrow(/immutable.*are in configmap\/rollkeeper-snapshot-web-/);
});
