/** These change the policy or stop the worker, and so run one at a time, last. */
import { expect, test } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { dataOf, verdicts } from '../../support/revisions.js';
import { refuse } from '../../support/sets.js';
import { deploy, spaceWith, world } from './world.js';

test('a halted workload whose namespace is excluded ends unproven', async () => {
  const app = await deploy();
  await app.edit('crash');
  await app.reaches('CrashLoop');
  await app.space.apply(policy('away', { excludeNamespaces: [app.space.name] }));
  expect(await app.reaches('Unproven', 'Restarted')).toMatchObject({ phase: 'Cancelled' });
  expect(await app.space.client.wait('configmap/web')).toMatchObject({ outcome: 'failed' });
});

test('an undo by hand copies content that no snapshot holds, and is refused if it cannot', async () => {
  const spaces = await Promise.all([spaceWith('Manual'), spaceWith('Manual')]);
  const [free, full] = spaces;
  const apps = await Promise.all(spaces.map((space) => deploy({}, space)));
  await Promise.all(spaces.map((space) => verdicts(space, 'cm/web', ['Good'])));
  await world.worker.daemon.stop();
  await Promise.all(apps.map((app) => app.edit('precious')));

  const { stdout } = await free.cli('undo', 'cm/web');
  const [, copy] = /is kept in configmap\/(web-before-undo-\w+)\.$/m.exec(stdout) ?? [];
  expect([await dataOf(free, 'web'), await dataOf(free, copy)]).toEqual([{ v: '1' }, { v: 'precious' }]);

  const create = () =>
    full.request('POST', 'v1', 'ConfigMap', undefined, { body: { metadata: { generateName: 'probe-' } } });
  await refuse(full, 'configmaps', ['CREATE'], 'false', create);
  await expect(full.client.undo('cm/web')).rejects.toThrow('Nothing was undone');
  expect(await dataOf(full, 'web')).toEqual({ v: 'precious' });
});
