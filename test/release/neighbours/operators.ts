import { beforeAll, expect, test } from '@jest/globals';
import { eventually } from '../../support/process.js';
import { annotate, define, mounting, plan, recorded, sourceOf, world } from './world.js';

const it = test.concurrent;

beforeAll(() => Promise.all([define('search.test', 'Index', 'indexes'), define('vault.test', 'Copy', 'copies')]));

/** The metadata of what a new object of this kind controls. */
async function controlledBy(space, apiVersion, kind) {
  await space.apply({ apiVersion, kind, metadata: { name: 'one' } });
  const { uid } = (await space.get(apiVersion, kind, 'one')).metadata;
  return { ownerReferences: [{ apiVersion, kind, name: 'one', uid, controller: true }] };
}

it("an operator's own config restarts nothing, edited or deleted, until the workload opts in", async () => {
  const space = await world.space();
  const metadata = await controlledBy(space, 'search.test/v1', 'Index');
  const container = { envFrom: [{ configMapRef: { name: 'web', optional: true } }] };
  const app = await space.deploy('web', { kind: 'StatefulSet', replicas: 2, container });
  await space.patch('apps/v1', 'StatefulSet', 'web', { metadata });
  await space.patch('v1', 'ConfigMap', 'web', { metadata });
  await eventually(async () => expect((await space.history('web')).spec.operator).toBe('search.test'));
  const advice = /one operator \(search.test\) manages both.*autoapply.io\/enabled=true/;
  expect(await plan(space, sourceOf('configmap/web', '2'))).toMatch(advice);

  await space.delete('v1', 'ConfigMap', 'web');
  await recorded(space, 'configmap/web', 1);
  await world.caughtUp();
  await space.apply(sourceOf('configmap/web', '2', metadata));
  await recorded(space, 'configmap/web', 2);
  expect((await space.cli('explain', app.target)).stdout).toMatch(advice);
  expect(app.removed).toEqual([]);

  await annotate(app, { 'autoapply.io/enabled': 'true' });
  await app.runs('2');
});

it("a Secret of one operator restarts an ordinary workload, and another operator's", async () => {
  const space = await world.space();
  const [index, copy] = [
    await controlledBy(space, 'search.test/v1', 'Index'),
    await controlledBy(space, 'vault.test/v1', 'Copy'),
  ];
  await space.apply(sourceOf('secret/shared', '1', copy));
  const options = { data: null, baseline: false, ...mounting(['secret/shared']) };
  const apps = await space.deployAll([
    { name: 'plain', ...options },
    { name: 'operated', ...options },
  ]);
  await space.patch('apps/v1', 'Deployment', 'operated', { metadata: index });
  await recorded(space, 'secret/shared', 0);
  await space.apply(sourceOf('secret/shared', '2', copy));
  await Promise.all(apps.map((app) => app.runs('2')));
});
