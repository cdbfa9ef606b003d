import { expect, test } from '@jest/globals';
import { budget } from '../../../deploy/sandbox/objects.js';
import { withEvictionWebhook } from '../../support/admission.js';
import { deployCustom } from '../../support/operator.js';
import { eventually } from '../../support/process.js';
import { world } from './world.js';

const it = test.concurrent;

it.each([403, 429, 500])("a webhook's %d blocks on its pod alone, by name, until it allows it", async (code) => {
  const space = await world.space();
  const app = await space.deploy('web', { readyAfter: '500ms' });
  let [{ name: pinned }] = app.pods;
  await withEvictionWebhook(
    [space],
    ({ name }) => (name === pinned ? code : undefined),
    async () => {
      await app.edit('2');
      expect((await app.reaches('EvictionDenied')).message).toMatch(new RegExp(`${pinned} .*drain.example.com`));
      // The denied pod may go at any moment, so it counts against the half.
      expect([app.values(), app.lowest]).toEqual([['1', '2', '2', '2'], 3]);
      pinned = undefined;
      await app.runs('2');
    },
  );
});

it('a broken pod that a webhook has denied stays the canary of the fix, when no other pod can be spared', async () => {
  const space = await world.space({ annotations: { 'autoapply.io/canary': 'true' } });
  const app = await space.deploy('db', { kind: 'StatefulSet', replicas: 2, spec: { podManagementPolicy: 'Parallel' } });
  await app.edit('broken');
  await eventually(() => expect(app.values()).toEqual(['1', 'broken']));
  let denials = 1;
  await withEvictionWebhook(
    [space],
    ({ name }) => (name === 'db-1' && denials-- > 0 ? 403 : undefined),
    async () => {
      await app.edit('2');
      await app.runs('2');
    },
  );
  expect([denials < 0, app.lowest]).toEqual([true, 1]);
});

it('a budget that pins the primary lets the standbys be replaced, and blocks on the primary', async () => {
  const space = await world.space();
  const app = await deployCustom(space, 'Herd', { labelsOf: (name) => ({ primary: String(name === 'web-0') }) });
  await space.apply(budget('primary', { minAvailable: 1, selector: { matchLabels: { primary: 'true' } } }));
  await app.edit('2');
  await eventually(() => expect(app.values()).toEqual(['1', '2', '2', '2']));
  expect((await app.reaches('DisruptionBudget')).message).toContain('budget primary');
  expect(app.removed).toEqual(['web-1', 'web-2', 'web-3']);
});
