import { beforeAll, expect } from '@jest/globals';
import { useWorld } from '../../support/hooks.js';
import { eventually } from '../../support/process.js';

/** The worker keeps its default timings. */
export const world = useWorld({ hurried: false, flags: ['--versioned-config', '--watch-secrets'] });
beforeAll(() => {
  world.sandbox.kubelet.backOff = 2000;
});

export const VERSIONED = { labels: { 'autoapply.io/versioned-config': 'true' } };
/** For a test that is not about the soak. */
export const QUICK = { 'autoapply.io/min-ready': '0s', 'autoapply.io/debounce': '200ms' };

/** Deploys `web` in a namespace of its own, and waits until its first revision is good. */
export async function deploy({ annotations, ...options } = {}, metadata = VERSIONED) {
  const app = await (
    await world.space(metadata)
  ).deploy('web', { annotations: { ...QUICK, ...annotations }, ...options });
  if (metadata.labels) await isGood(app.space, 'web');
  return app;
}

export const isGood = (space, name) =>
  eventually(async () => {
    expect((await space.client.revisions(`cm/${name}`)).at(-1)).toMatchObject({ lastGood: true });
    expect((await space.history(name)).spec.versions.bindings).not.toEqual([]);
  });

export const serves = (app, values) =>
  eventually(() => expect([app.values(), app.serving.length]).toEqual([values, values.length]));

export const revisionsOf = (app) =>
  app.pods.map(({ raw }) => raw.metadata.annotations?.['autoapply.io/revisions']).sort();

export const snapshotsIn = async (space) =>
  (await space.get('v1', 'ConfigMap')).items.filter(({ metadata }) => metadata.labels?.['autoapply.io/snapshot']);

/** How many pods have ever read this value. */
export const readersOf = (app, value) =>
  [...app.seen.keys()].filter((uid) => Object.values(world.sandbox.kubelet.configs.get(uid) ?? {}).includes(value))
    .length;

/** A deleted pod, a scale-up and a killed container. All three must come back on the value 1. */
export async function disturb(app, expected, unready = 0) {
  const isOld = (pod) => Object.values(world.sandbox.kubelet.configs.get(pod.uid) ?? {}).includes('1');
  const [deleted, killed] = app.serving.filter((pod) => isOld(pod) && !pod.labels['autoapply.io/released']);
  await app.space.delete('v1', 'Pod', deleted.name);
  await app.restartInPlace(killed);
  await app.apply({ replicas: 6 });
  await eventually(() => {
    expect(app.values()).toEqual(expected);
    expect(app.serving.filter(isOld)).toHaveLength(expected.filter((value) => value === '1').length - unready);
  });
}
