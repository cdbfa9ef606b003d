import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { budget, policy } from '../../deploy/sandbox/objects.js';
import { HOUR, MINUTE, SECOND } from '../../model/duration.js';
import { folderOf } from '../support/files.js';
import { examples } from '../support/manual.js';
import { eventually } from '../support/process.js';
import { clearPoliciesAfterEach, useWorld } from '../support/hooks.js';

const world = useWorld({ canary: false });
clearPoliciesAfterEach(world);

const condition = async (space, name) =>
  (await space.get('autoapply.io/v1alpha1', 'AutoApplyConfig', name)).status?.conditions[0];

test('lists are united across objects, any one turns yolo on, and exclusions still hold under it', async () => {
  const [space, quiet] = [await world.space(), await world.space()];
  const [web, db, cache, far] = await Promise.all([
    space.deploy('web', { kind: 'StatefulSet' }),
    space.deploy('db'),
    space.deploy('cache'),
    quiet.deploy('far'),
  ]);
  await space.apply(
    budget('web', { minAvailable: 4 }),
    policy('a', { excludePods: ['(?i)^DB-', '\\Aweb-[[:digit:]]{2}\\z'], yoloMode: false }),
    policy('b', { excludePods: ['ach', 'web-0'], excludeNamespaces: [quiet.name], yoloMode: true }),
  );
  await Promise.all([web, db, cache, far].map((app) => app.edit('2')));
  await web.reaches('Rushed');
  await world.caughtUp();
  expect([web, db, cache, far].map((app) => app.batches)).toEqual([[3], [], [], []]);
  expect(web.removed).not.toContain('web-0');
});

test('an invalid pattern holds all restarts and shows in the status, until it is corrected', async () => {
  const space = await world.space();
  const app = await space.deploy('web');
  await space.apply(policy('typo', { excludePods: ['fine', 'db-(?=x)'] }));
  await app.edit('2');
  expect((await app.reaches('InvalidPolicy')).message).toContain('AutoApplyConfig typo: spec.excludePods[1]');
  await eventually(async () =>
    expect(await condition(space, 'typo')).toMatchObject({
      status: 'False',
      message: expect.stringContaining('excludePods[1]'),
    }),
  );
  expect(app.removed).toEqual([]);

  await space.apply(policy('typo', { excludePods: ['fine'] }));
  await app.runs('2');
  await eventually(async () => expect(await condition(space, 'typo')).toMatchObject({ status: 'True' }));
});

test('an edit of the policy applies from the next batch, and so does its removal', async () => {
  const space = await world.space();
  const app = await space.deploy('web');
  // The first batch stays unready until the policy is in force.
  const { kubelet } = world.sandbox;
  const { readyAfter } = kubelet;
  kubelet.readyAfter = HOUR;
  try {
    await app.edit('2');
    await eventually(() => expect([app.removed.length, app.values()]).toEqual([2, ['1', '1', '2', '2']]));
  } finally {
    kubelet.readyAfter = readyAfter;
  }
  await space.apply(policy('late', { excludeNamespaces: [space.name] }));
  await eventually(async () => expect(await condition(space, 'late')).toMatchObject({ status: 'True' }));
  expect((await app.reaches('Unproven')).message).toContain(`namespace ${space.name} is excluded`);
  await Promise.all(app.pods.map((pod) => kubelet.setHealth(pod, 'ready')));
  expect(app.values()).toEqual(['1', '1', '2', '2']);
  await space.delete('autoapply.io/v1alpha1', 'AutoApplyConfig', 'late');
  await app.runs('2');
});

test('in OptIn mode only annotated workloads are managed', async () => {
  const space = await world.space();
  await space.apply(policy('careful', { mode: 'OptIn' }));
  const optIns = [
    'autoapply.io/enabled',
    'reloader.stakater.com/auto',
    'configmap.reloader.stakater.com/auto',
    'wave.pusher.com/update-on-config-change',
  ];
  const [plain, ...annotated] = await Promise.all(
    [undefined, ...optIns].map((key, index) =>
      space.deploy(`app-${index}`, { config: 'shared', replicas: 2, annotations: key && { [key]: 'true' } }),
    ),
  );
  await plain.edit('2');
  await Promise.all(annotated.map((app) => app.runs('2')));
  expect(plain.removed).toEqual([]);
});

test("the API server takes the manual's objects, and the production example is valid", async () => {
  const input = examples('yaml')
    .filter((text) => /^kind: (?!HashAnnotator|NodePool|Kustomization)/m.test(text))
    .join('---\n');
  const dryRun = ['apply', '--dry-run=server', '-f', join(folderOf({ input }), 'input')];
  expect(await world.tool('kubectl', ...dryRun)).toMatchObject({ code: 0, stderr: '' });
  const space = await world.space();
  expect(await world.tool('kubectl', 'apply', '-f', 'deploy/examples/production.yaml')).toMatchObject({ code: 0 });
  await eventually(async () => expect(await condition(space, 'production')).toMatchObject({ status: 'True' }));
});

test('under flapping the quiet period doubles, and the last value lands', async () => {
  const app = await (await world.space()).deploy('web', { replicas: 2 });
  for (const value of ['a', 'b', 'c', 'd']) await app.edit(value).then(() => app.runs(value));
  for (const [value, minutes] of [
    ['e', 1],
    ['f', 2],
  ]) {
    await app.edit(value);
    const { message } = await app.reaches('Flapping');
    expect(message).toContain(`unchanged for ${minutes}m first`);
    expect(message).not.toContain('order of their lines');
    // The edit is backdated, so that only the last two seconds of its quiet period are waited out.
    const { checkpoint } = (await app.record()).status;
    const revisionSeenAt = checkpoint.revisionSeenAt - minutes * MINUTE + 2 * SECOND;
    await app.space.patch('autoapply.io/v1alpha1', 'RestartRecord', 'deployment-web', {
      status: { checkpoint: { revisionSeenAt } },
    });
    await app.runs(value);
  }
});
