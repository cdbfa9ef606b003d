import { expect, test } from '@jest/globals';
import { eventually, sleep } from '../../support/process.js';
import { deploy, world } from './world.js';

const it = test.concurrent;

const envFrom = [{ configMapRef: { name: 'web' } }];
const mounted = {
  container: { envFrom: [], volumeMounts: [{ name: 'config', mountPath: '/config' }] },
  pod: { volumes: [{ name: 'config', configMap: { name: 'web' } }] },
};

/** Edits, with the rollout held back, and returns in a later second than the edit's. */
async function edited(options) {
  const app = await deploy({ replicas: 2, annotations: { 'autoapply.io/debounce': '1h' }, ...options });
  await app.edit('2');
  await app.reaches('Debouncing');
  await sleep(1000);
  return app;
}

const release = (app) => app.apply({ annotations: { 'autoapply.io/min-ready': '0s' } });

it('a container that restarted between an edit and its undo is replaced, and no other', async () => {
  const app = await edited({ replicas: 4 });
  const [restarted] = app.pods;
  await app.restartInPlace(restarted);
  expect(app.values()).toEqual(['1', '1', '1', '2']);
  await app.edit('1');
  await app.space.recorded('web', 2);
  await release(app);
  await app.runs('1');
  expect(app.removed).toEqual([restarted.name]);
});

it('a container that restarted onto the new value needs no eviction', async () => {
  const app = await edited();
  const [restarted, other] = app.pods;
  await app.restartInPlace(restarted);
  await eventually(async () =>
    expect((await app.space.history('web')).spec.pins.flatMap(({ pods }) => pods)).toEqual([other.uid]),
  );
  await release(app);
  await app.runs('2');
  expect(app.removed).toEqual([other.name]);
});

it.each([
  ['its init container read the old value', { pod: { initContainers: [{ name: 'init', image: 'init:1', envFrom }] } }],
  ['its mounted files may not have been renewed', mounted],
])('a restarted pod is still replaced when %s', async (_, options) => {
  const app = await edited(options);
  await app.restartInPlace(app.pods[0]);
  await release(app);
  await eventually(() => expect(app.removed).toHaveLength(2));
  await app.runs('2');
});

it('old pods see the mounted files of an edit during a halt, and are left alone by its undo', async () => {
  const app = await deploy({ replicas: 2, annotations: { 'autoapply.io/health-timeout': '2s' }, ...mounted });
  await app.edit('broken');
  await eventually(() => expect(app.values()).toEqual(['1', 'broken']));
  await app.reaches('HealthTimeout');
  const [old] = app.serving;
  await app.space.patch('v1', 'Pod', old.name, { metadata: { annotations: { touched: 'yes' } } });
  await eventually(() => expect(world.sandbox.kubelet.files(old)).toEqual({ 'web/v': 'broken' }));
  await app.edit('1');
  await app.runs('1');
  expect(app.uids).toContain(old.uid);
});
