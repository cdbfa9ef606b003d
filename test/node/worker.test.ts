import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { BUSYBOX } from '../../deploy/sandbox/node/images.js';
import { NETWORK } from '../../deploy/sandbox/node/seed.js';
import { objectsIn, SYSTEM } from '../support/chart.js';
import { sleep } from '../support/process.js';
import { Cluster, isReady, leisurely, namedKubeconfig, patiently, restartsOf } from './support/cluster.js';
import { useWorld } from './support/world.js';

const world = useWorld('worker', { worker: false });
const system = new Cluster(namedKubeconfig(), SYSTEM);
const workers = () => system.pods.list().filter(({ deletionTimestamp }) => !deletionTimestamp);
const containerOf = (pod) => pod.status.containerStatuses[0];

beforeAll(async () => {
  const container = {
    name: 'client',
    image: BUSYBOX,
    command: ['sleep', '1d'],
    securityContext: { capabilities: { add: ['SYS_PTRACE'] } },
  };
  const client = { hostPID: true, terminationGracePeriodSeconds: 1, containers: [container] };
  await world.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'client' }, spec: client });
  await patiently(() => expect(world.pods.list().map(isReady)).toEqual([true]));

  await system.start();
  // Temporal runs on the host, where it is not emulated, and the guest has no DNS.
  const objects = objectsIn(readFileSync('deploy/install.yaml', 'utf8')).filter(
    ({ metadata }) => metadata.name !== 'rollkeeper-temporal',
  );
  const { spec } = objects.find(({ kind }) => kind === 'Deployment').spec.template;
  spec.hostAliases = [{ ip: NETWORK.temporal, hostnames: ['rollkeeper-temporal'] }];
  await system.apply(...objects);
});
afterAll(() => system.stop());

function running() {
  return patiently(() => {
    expect(workers().map((pod) => containerOf(pod).state)).toEqual([{ running: expect.anything() }]);
    return workers()[0];
  });
}

/** Asked from a pod beside it, since its image has no shell. Nothing comes back until the worker listens. */
async function readiness(pod) {
  const request = `printf 'GET /readyz HTTP/1.0\\r\\n\\r\\n' | nc ${pod.status.podIP} 8081`;
  return (await world.kubectl('exec', 'client', '--', 'sh', '-c', request)).stdout;
}

async function readsOfWorker() {
  const script = `cat /proc/$(ps -o pid,args | awk '/[r]ollkeeper worker/ { print $1 }')/io`;
  const { stdout } = await world.kubectl('exec', 'client', '--', 'sh', '-c', script);
  return Number(/syscr: (\d+)/.exec(stdout)?.[1]);
}

test('as PID 1, the worker ends on SIGTERM while it loads, and need not be killed', async () => {
  const pod = await running();
  let last;
  system.pods.subscribe((now) => now.uid === pod.uid && (last = now));
  // Node must get as far as our first line. It reads about a hundred times to get there, and then once for each module.
  await leisurely(async () => expect(await readsOfWorker()).toBeGreaterThan(300));
  expect(await readiness(pod)).toBe('');
  // Node handles no signal while it loads modules in one stretch, which under emulation can outlast the usual 30 s.
  await system.request('DELETE', 'v1', 'Pod', pod.name, { body: { gracePeriodSeconds: 240 } });
  await patiently(() => expect(system.pods.get(SYSTEM, pod.name)).toBeUndefined());
  expect(containerOf(last)).toMatchObject({ restartCount: 0, state: { terminated: { exitCode: 0 } } });
});

test('the worker waits in its pod for Temporal, says so, and then carries out a rollout', async () => {
  const pod = await running();
  const answer = await leisurely(async () => {
    const answer = await readiness(pod);
    if (restartsOf(workers()[0]) === 0) expect(answer).toContain('waiting for Temporal');
    return answer;
  });
  expect(answer).toMatch(/^HTTP\S+ 503/);
  // A worker that gives up does so within this time.
  await sleep(20_000);
  expect(workers().map((pod) => [isReady(pod), restartsOf(pod)])).toEqual([[false, 0]]);

  await world.startTemporal(Number(process.env.NODE_SUITE_TEMPORAL_PORT));
  await patiently(() => expect(workers().map(isReady)).toEqual([true]));
  const app = await world.deploy('web');
  await app.edit('two');
  await app.serves('two');
  expect(app.lowest).toBe(1);
  expect(workers().map(({ uid }) => uid)).toEqual([pod.uid]);
  // Emulation can hold the process up for longer than a Lease lasts. Nothing else may end it.
  const { stdout: ending } = await system.kubectl('logs', pod.name, '--previous', '--tail=1');
  expect(ending).toMatch(restartsOf(workers()[0]) === 0 ? /^$/ : /^error: Lost the Lease/);
});
