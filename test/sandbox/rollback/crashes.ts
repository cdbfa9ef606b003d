import { expect, test } from '@jest/globals';
import { eventually } from '../../support/process.js';
import { dataOf, startWorker, toldOf, verdicts, world } from './world.js';

test('a worker is killed amid three undos: one was made, one is overtaken, and one is written over', async () => {
  const spaces = await Promise.all([world.space(), world.space(), world.space()]);
  const [made, overtaken, replaced] = spaces;
  const apps = await Promise.all(spaces.map((space) => space.deploy('web', { replicas: 2 })));
  await Promise.all(spaces.map((space) => verdicts(space, 'cm/web', ['Good'])));

  // Two writes get through and their replies do not. From then on the worker cannot reach these sources.
  const reached = new Set();
  world.proxy.meddle = ({ method, path }) => {
    const space = spaces.find(({ name }) => path.includes(`/${name}/configmaps/web`));
    if (reached.has(space)) return 503;
    if (!space || method !== 'PATCH') return undefined;
    reached.add(space);
    return space === overtaken ? 503 : 'lose';
  };
  await Promise.all(apps.map((app) => app.edit('crash')));
  await eventually(async () => {
    expect(reached.size).toBe(3);
    expect([await dataOf(made, 'web'), await dataOf(replaced, 'web')]).toEqual([{ v: '1' }, { v: '1' }]);
  });
  // A pod that is healthy on the restored content must not speak for the bad content when that is back.
  await eventually(() => expect(apps[2].serving).toHaveLength(3));
  await world.killWorker();
  world.proxy.meddle = () => undefined;
  await apps[1].edit('2');
  // This leaves no trace of the undo.
  await replaced.request('PUT', 'v1', 'ConfigMap', 'web', {
    body: { metadata: { name: 'web' }, data: { v: 'crash' } },
  });
  const sent = world.proxy.requests.length;
  await startWorker();

  await verdicts(made, 'cm/web', ['Good', 'Undone', 'Good']);
  await Promise.all([apps[0].runs('1', 2), apps[1].runs('2', 2), apps[2].reaches('KnownBad')]);
  await eventually(() => expect(spaces.map((space) => toldOf(space).length)).toEqual([1, 0, 0]));
  const patches = world.proxy.requests
    .slice(sent)
    .filter((request) => spaces.some(({ name }) => new RegExp(`^PATCH .*/${name}/configmaps/`).test(request)));
  // The one that there is hands the keys back.
  expect(patches).toEqual([expect.stringContaining(`/${made.name}/`)]);
  expect(await Promise.all(spaces.map(async (space) => (await dataOf(space, 'web')).v))).toEqual(['1', '2', 'crash']);
});
