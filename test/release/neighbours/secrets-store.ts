import { expect, test } from '@jest/globals';
import { eventually } from '../../support/process.js';
import { STORE, world } from './world.js';

const it = test.concurrent;
const R = 'reloader.stakater.com';
const apiVersion = `${STORE}/v1`;

async function deploy(space, name, options = {}) {
  await space.apply({ apiVersion, kind: 'SecretProviderClass', metadata: { name: 'vault' } });
  const csi = {
    driver: 'secrets-store.csi.k8s.io',
    readOnly: true,
    volumeAttributes: { secretProviderClass: 'vault' },
  };
  const app = await space.deploy(name, {
    replicas: 2,
    container: { volumeMounts: [{ name: 'store', mountPath: '/store' }] },
    pod: { volumes: [{ name: 'store', csi }] },
    ...options,
  });
  await mount(app, app.pods, 'version-1');
  return app;
}

/** Writes the statuses that the driver would. */
function report({ space }, pods, version) {
  return space.apply(
    ...pods.map(({ name, uid }) => ({
      apiVersion,
      kind: 'SecretProviderClassPodStatus',
      metadata: {
        name: `${name}-${space.name}-vault`,
        ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid }],
      },
      status: {
        podName: name,
        secretProviderClassName: 'vault',
        mounted: true,
        objects: [{ id: 'secret/db', version }],
      },
    })),
  );
}

async function mount(app, pods, version) {
  await report(app, pods, version);
  await eventually(async () => {
    const { spec } = await app.space.history('vault', 'secretproviderclass');
    expect(spec.mounts.flatMap((one) => one.pods)).toEqual(expect.arrayContaining(pods.map(({ uid }) => uid)));
  });
}

it('a rotation that one pod shows restarts all on that version, once, and no version is stored', async () => {
  const space = await world.space();
  const app = await deploy(space, 'web', { kind: 'StatefulSet' });
  await report(app, app.pods.slice(0, 1), 'version-2');
  await app.reaches('Restarted');
  await space.rollout(`change:default:${space.name}:secretproviderclass:vault`).reaches('Restarted');
  expect((await space.client.status('secretproviderclass/vault')).phase).toBe('Completed');

  // The new pods take over the statuses of the old, each with a secret of its own.
  for (const pod of app.pods) await mount(app, [pod], `version-for-${pod.name}`);
  await world.caughtUp();
  expect(app.batches).toEqual([1, 1]);
  expect(JSON.stringify(await space.history('vault', 'secretproviderclass'))).not.toContain('version-');
});

it("Reloader's annotations choose who follows a class", async () => {
  const space = await world.space();
  const [auto, excluded, others, named] = await Promise.all([
    deploy(space, 'auto', { annotations: { [`secretproviderclass.${R}/auto`]: 'true' } }),
    deploy(space, 'excluded', { annotations: { [`secretproviderclasses.exclude.${R}/reload`]: 'vault' } }),
    deploy(space, 'others', { annotations: { [`secret.${R}/auto`]: 'true' } }),
    space.deploy('named', { replicas: 2, annotations: { [`secretproviderclass.${R}/reload`]: 'vault' } }),
  ]);
  await report(
    auto,
    [auto, excluded, others].flatMap(({ pods }) => pods),
    'version-2',
  );
  await Promise.all([auto, named].map((app) => app.reaches('Restarted')));
  expect([auto, excluded, others, named].map(({ removed }) => removed.length)).toEqual([2, 0, 0, 2]);
});

test('a rotation while no worker runs is rolled out afterwards', async () => {
  const app = await deploy(await world.space(), 'web');
  await world.worker.daemon.stop();
  await report(app, app.pods, 'version-2');
  await world.startWorker();
  await app.reaches('Restarted');
  expect(app.removed).toHaveLength(2);
});
