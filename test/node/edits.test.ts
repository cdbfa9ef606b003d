import { expect, test } from '@jest/globals';
import { BUSYBOX } from '../../deploy/sandbox/node/images.js';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { sleep } from '../support/process.js';
import { busybox } from './support/busybox.js';
import { leisurely, patiently } from './support/cluster.js';
import { useWorld } from './support/world.js';

const world = useWorld('edits');
const uids = (pods) => pods.map(({ uid }) => uid);

test.concurrent('an edit of a variable reaches four pods: an extra one first, and then two at a time', async () => {
  const app = await world.deploy('variable', { replicas: 4 });
  expect(await app.served()).toEqual(['one', 'one', 'one', 'one']);
  await app.edit('two');
  await app.serves('two');
  expect(uids(app.removed).sort()).toEqual(uids(app.first).sort());
  expect(app.lowest).toBe(2);
  await app.remove();
});

test.concurrent('old pods see the mounted files of an edit that has halted, and of its undo', async () => {
  const app = await world.deploy('halted', { mounted: true, annotations: { 'autoapply.io/health-timeout': '30s' } });
  await app.edit('broken');
  await app.reaches('Halted/HealthTimeout');
  await leisurely(async () =>
    expect(await app.served(app.survivors, ['started', 'file'])).toEqual(['one broken', 'one broken']),
  );
  await app.edit('one');
  await app.serves('one one', ['started', 'file']);
  expect([app.survivors.length, app.lowest]).toEqual([2, 2]);
  await app.remove();
});

test.concurrent('a container that restarts between an edit and its undo is replaced, and no other', async () => {
  const app = await world.deploy('undone');
  const [restarted, other] = app.first;
  const release = await app.hold();
  await app.edit('two');
  await app.reaches('Blocked/DisruptionBudget');
  await app.restartInPlace(restarted);
  await app.edit('one');
  expect(await app.served([restarted, other])).toEqual(['two', 'one']);
  // Time for the worker to see the undo, before the budget stops protecting the other pod.
  await sleep(5000);
  await release();
  await app.serves('one');
  expect(uids(app.removed)).toEqual([restarted.uid]);
  await app.remove();
});

test.concurrent('a container that has restarted onto the new variable is not evicted', async () => {
  const app = await world.deploy('ahead');
  const [restarted, other] = app.first;
  const release = await app.hold();
  await app.edit('two');
  await app.reaches('Blocked/DisruptionBudget');
  await sleep(5000);
  await app.restartInPlace(restarted);
  await release();
  await app.serves('two');
  expect(uids(app.removed)).toEqual([other.uid]);
  await app.remove();
});

test.concurrent('an edit of a mounted file reaches an app that reads it at its start', async () => {
  const app = await world.deploy('file', { mounted: true });
  expect(await app.served()).toEqual(['one', 'one']);
  await app.edit('two');
  await app.serves('two two', ['started', 'file']);
  expect(app.lowest).toBe(1);
  await app.remove();
});

test.concurrent('an edit reaches a file mounted with subPath, with no downtime for one replica', async () => {
  const volumeMounts = [{ name: 'config', mountPath: '/config/MODE', subPath: 'MODE' }];
  const app = await world.deploy('subpath', { replicas: 1, mounted: true, container: { volumeMounts } });
  expect(await app.served(app.pods, ['started', 'file'])).toEqual(['one one']);
  await app.edit('two');
  await app.serves('two two', ['started', 'file']);
  expect(app.lowest).toBe(1);
  await app.remove();
});

test.concurrent("an edit of a Secret reaches a DaemonSet's variable and file", async () => {
  const secret = (MODE) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'token' }, stringData: { MODE } });
  await world.apply(secret('first'));
  const app = await world.deploy('secret', {
    kind: 'DaemonSet',
    history: 'secret-token',
    replicas: 1,
    mounted: true,
    container: { envFrom: [{ secretRef: { name: 'token' } }] },
    pod: { nodeSelector: world.oneNode, volumes: [{ name: 'config', secret: { secretName: 'token' } }] },
  });
  expect(await app.served(app.pods, ['started', 'file'])).toEqual(['first first']);
  await world.apply(secret('second'));
  await app.serves('second second', ['started', 'file']);
  await app.remove();
});

test.concurrent('an edit that only an init container reads reaches what it renders', async () => {
  const render = {
    name: 'render',
    image: BUSYBOX,
    command: ['sh', '-c', 'echo "rendered-$MODE" > /config/MODE'],
    envFrom: [{ configMapRef: { name: 'init' } }],
    volumeMounts: [{ name: 'config', mountPath: '/config' }],
  };
  const pod = { initContainers: [render], volumes: [{ name: 'config', emptyDir: {} }] };
  const app = await world.deploy('init', { replicas: 1, mounted: true, pod });
  expect(await app.served()).toEqual(['rendered-one']);
  await app.edit('two');
  await app.serves('rendered-two');
  await app.remove();
});

test.concurrent('a node gives a new pod the old content of an immutable source that was made again', async () => {
  const app = await world.deploy('immutable', { replicas: 1 });
  const frozen = (MODE) => ({ ...configMap('immutable', { MODE }), immutable: true });
  const scale = (replicas) =>
    world
      .apply(workload('Deployment', 'immutable', busybox('immutable', { replicas })))
      .then(() => patiently(() => expect(app.serving).toHaveLength(replicas)));
  await world.apply(frozen('one'));
  // The kubelet notices that it is immutable when it next starts a pod on it.
  await scale(2);
  await world.delete('v1', 'ConfigMap', 'immutable');
  await world.apply(frozen('two'));
  await app.reaches('Held/SourceReplaced');
  await scale(3);
  expect([await app.served(), app.removed]).toEqual([['one', 'one', 'one'], []]);
  await app.remove();
});
