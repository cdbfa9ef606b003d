import { expect, test } from '@jest/globals';
import { patiently, restartsOf } from './support/cluster.js';
import { useWorld } from './support/world.js';

const world = useWorld('crashes');

/** Sits through the next run of every replacement, in which it may well be Ready. */
async function crashAgain(app) {
  const before = app.replacements;
  expect(before).not.toEqual([]);
  await patiently(() => {
    for (const pod of before) {
      const now = app.seen.get(pod.uid);
      expect(restartsOf(now)).toBeGreaterThan(restartsOf(pod));
      expect(now.status.containerStatuses[0].state).not.toHaveProperty('running');
    }
  });
}

/** The old pods that are left never stopped, and answer with the old value. */
async function expectSpared(app, count) {
  expect(app.survivors.map(restartsOf)).toEqual(Array(count).fill(0));
  expect(await app.served(app.survivors)).toEqual(Array(count).fill('one'));
  expect(app.lowest).toBeGreaterThanOrEqual(count);
}

test.concurrent.each([
  ['3 s after it is Ready, with no probe', 'late', { mode: 'crash-later', probe: false, replicas: 4 }],
  ['3 s after it is Ready, with a probe', 'late-probed', { mode: 'crash-later', probe: true, replicas: 2 }],
  ['at once, with no probe', 'early', { mode: 'crash', probe: false, replicas: 2 }],
  ['at once, with a probe', 'early-probed', { mode: 'crash', probe: true, replicas: 2 }],
])('an app that exits %s, keeps half its pods until an undo mends it', async (_, name, { mode, ...options }) => {
  const app = await world.deploy(name, options);
  const half = options.replicas / 2;
  await app.edit(mode);
  await app.reaches('Halted/CrashLoop');
  await expectSpared(app, half);

  await crashAgain(app);
  expect(await app.status()).toMatchObject({ phase: 'Halted', reason: 'CrashLoop' });
  await expectSpared(app, half);

  await app.edit('one');
  await app.serves('one');
  await expectSpared(app, half);
  await app.remove();
});

test.concurrent.each([
  ['one replica', 'lone', { replicas: 1 }],
  ['the rollout strategy', 'native', { replicas: 2, annotations: { 'autoapply.io/strategy': 'rollout' } }],
])('with %s, a surge pod that exits after it is Ready displaces no old pod', async (_, name, options) => {
  const app = await world.deploy(name, { probe: false, ...options });
  await app.edit('crash-later');
  await app.reaches('Halted/CrashLoop');
  await crashAgain(app);
  await expectSpared(app, options.replicas);

  await app.edit('one');
  await app.serves('one');
  expect(app.lowest).toBe(options.replicas);
  expect((await app.object()).spec.minReadySeconds ?? 0).toBe(0);
  await app.remove();
});
