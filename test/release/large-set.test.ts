import { randomBytes } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { configMap } from '../../deploy/sandbox/objects.js';
import { useApplyWorld } from '../support/apply-rights.js';
import { ManifestSet } from '../support/sets.js';

const world = useApplyWorld();

test('a set of 20 MB works, and Temporal sees little of it', async () => {
  const set = new ManifestSet(await world.space());
  const objects = Array.from({ length: 25 }, (_, n) =>
    configMap(`big-${n}`, { v: randomBytes(630_000).toString('base64') }),
  );
  const input = objects.map((one) => JSON.stringify(one)).join('\n');
  expect(await world.cli(['apply', '-f', '-', '--name', set.name, '-n', set.name], { input })).toMatchObject({
    code: 0,
  });
  expect((await set.live(objects[24])).data).toEqual(objects[24].data);
  expect([(await world.historyText(set.rollout.id)).length < 50_000, await set.staged()]).toEqual([true, []]);
});
