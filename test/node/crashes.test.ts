import { expect, test } from '@jest/globals';
import { patiently, restartsOf } from './support/cluster.js';
import { useWorld } from './support/world.js';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { helmRelease } from '../support/helm-release.js';
import { App } from './support/app.js';
import { busybox } from './support/busybox.js';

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
])('an app that exits %s, costs no pod, and its undo leaves no extra one', async (_, name, { mode, ...options }) => {
  const app = await world.deploy(name, options);

  await app.edit(mode);
  await app.reaches('Halted/CrashLoop');
  await expectSpared(app, options.replicas);

  await crashAgain(app);
  expect(await app.status()).toMatchObject({ phase: 'Halted', reason: 'CrashLoop' });
  await expectSpared(app, options.replicas);

  await app.edit('one');
  await app.serves('one');
  await expectSpared(app, options.replicas);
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

test.concurrent(
  'the update that Helm starts for a checksum is held back, and its rollback meets no conflict',
  async () => {
    const app = new App(world, 'Deployment', 'charted', 2);
    const helm = helmRelease(
      world.helm.bind(world),
      'charted',
      'MODE',
      busybox('charted', { replicas: 2, probe: false }),
    );
    expect(await helm.upgrade('one', '--wait', '--timeout=10m')).toMatchObject({ code: 0 });
    await app.begin(2);
    expect((await helm.upgrade('crash-later', '--wait', '--timeout=60s')).code).toBe(1);
    await app.reaches('Halted/CrashLoop');
    await crashAgain(app);
    await expectSpared(app, 2);

    expect(await helm.rollback('--wait', '--timeout=10m')).toMatchObject({ code: 0, stderr: '' });
    await app.serves('one');
    expect([app.lowest, (await app.object()).spec.minReadySeconds]).toEqual([2, 1]);
    await app.remove();
  },
);

test.concurrent(
  'an update to a source of a new name is held back, and kubectl rollout undo ends the hold',
  async () => {
    const app = await world.deploy('renamed', { probe: false });
    await world.apply(configMap('renamed-2', { MODE: 'crash-later' }));
    await world.apply(
      workload('Deployment', 'renamed', busybox('renamed', { replicas: 2, probe: false, config: 'renamed-2' })),
    );
    await app.reaches('Halted/CrashLoop');
    await expectSpared(app, 2);

    expect(await world.kubectl('rollout', 'undo', 'deployment/renamed')).toMatchObject({ code: 0 });
    await app.serves('one');
    expect([app.lowest, (await app.object()).spec.minReadySeconds]).toEqual([2, undefined]);
    await app.remove();
  },
);
