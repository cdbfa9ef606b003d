import { randomBytes } from 'node:crypto';
import { expect } from 'expect';
import pMap from 'p-map';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { HISTORIES } from '../../kube/resources.js';
import { eventually, sleep } from '../support/process.js';
import { Proxy } from '../support/proxy.js';
import { contenders } from './contenders.js';
import { Fleet } from './fleet.js';
import { cpuOf, median, memoryOf, ratio, repeat, report, spread, withWorld } from './measure.js';

const range = (length) => Array.from({ length }, (_, n) => n);
const each = (items, work) => pMap(items, work, { concurrency: 6 });

/** Adds a namespace with Deployments that each read the key `v` of a ConfigMap of their own, and with unused ConfigMaps. */
async function addTeam({ sandbox }, namespace, { deployments, replicas, configMaps }) {
  await sandbox.createNamespace(namespace);
  await each(range(configMaps), (n) => sandbox.apply(namespace, configMap(`app-${n}`, { v: '1' })));
  const reading = (name) => ({ envFrom: [], env: [{ name: 'V', valueFrom: { configMapKeyRef: { name, key: 'v' } } }] });
  await each(range(deployments), (n) =>
    sandbox.apply(namespace, workload('Deployment', `app-${n}`, { replicas, container: reading(`app-${n}`) })),
  );
}

const allServe = ({ sandbox }, pods) =>
  eventually(() => expect(sandbox.kubelet.pods.list().filter(({ serving }) => serving).length).toBe(pods), 600_000);

/** Makes the next worker start as the first one ever does, with every baseline to store. */
async function forgetBaselines({ sandbox: { api } }) {
  await each(await api.list(HISTORIES, ''), (history) => api.delete(HISTORIES, history, { preconditions: {} }));
}

export const memory = (options) =>
  withWorld(async (world) => {
    const fleet = await new Fleet(world, 'edited', { replicas: 8, annotations: options.annotate }).deploy();
    await addTeam(world, 'team', { deployments: 248, replicas: 4, configMaps: 300 });
    await allServe(world, 1000);
    const peak = async (start) => {
      await forgetBaselines(world);
      const daemon = await start(world);
      await fleet.followed();
      await fleet.rest();
      const highest = memoryOf(daemon, 'VmHWM');
      await daemon.stop();
      return highest;
    };
    const programs = contenders(options);
    const peaks = () => pMap(programs, ([, start]) => repeat(options.runs, () => peak(start)), { concurrency: 1 });
    const without = await peaks();
    const bulk = () => randomBytes(500_000).toString('hex');
    await each(range(300), (n) => world.sandbox.apply('team', configMap(`app-${n}`, { v: '1', bulk: bulk() })));
    const loaded = await peaks();
    for (const [n, [name]] of programs.entries()) {
      report(`${name}: peak RSS with 1,000 pods`, spread(without[n], 'MiB'));
      report('  and with 300 MB of ConfigMaps', spread(loaded[n], 'MiB'));
      report('  difference', `${(median(loaded[n]) - median(without[n])).toFixed(0)} MiB`);
    }
  });

export const scale = ({ runs }) =>
  withWorld(async (world) => {
    const fleet = await new Fleet(world, 'edited', { replicas: 8 }).deploy();
    const grow = async (from, to) => {
      for (const team of range(to).slice(from))
        await addTeam(world, `team-${team}`, { deployments: 5, replicas: 10, configMaps: 100 });
      await allServe(world, to * 50 + 8);
      await sleep(5000);
      const starts = await repeat(runs, async () => {
        await world.worker?.daemon.stop();
        await forgetBaselines(world);
        const start = performance.now();
        await world.startWorker();
        return (performance.now() - start) / 1000;
      });
      const { daemon } = world.worker;
      await repeat(3, () => fleet.followed());
      const edits = await repeat(runs * 2 + 1, async () => {
        const before = cpuOf(daemon);
        const { firstEviction } = await fleet.followed();
        return { firstEviction, cpu: (cpuOf(daemon) - before) * 1000 };
      });
      await fleet.rest();
      const size = `${to * 100} ConfigMaps, ${to * 50} pods`;
      report(`${size}: start-up`, spread(starts, 's'));
      report(
        `${size}: first eviction`,
        spread(
          edits.map(({ firstEviction }) => firstEviction),
          'ms',
        ),
      );
      report(
        `${size}: CPU per edit`,
        spread(
          edits.map(({ cpu }) => cpu),
          'ms',
        ),
      );
      report(`${size}: peak RSS`, `${memoryOf(daemon, 'VmHWM').toFixed(0)} MiB`);
      await daemon.stop();
      return starts;
    };
    const small = await grow(0, 10);
    report('start-up at ten times the size', ratio(await grow(10, 100), small));
  });

/** The edits are to a key that no pod reads, so each is recorded and none restarts anything. */
export const idle = () =>
  withWorld(async (world) => {
    for (const team of range(10)) await addTeam(world, `team-${team}`, { deployments: 5, replicas: 2, configMaps: 5 });
    await allServe(world, 100);
    const proxy = await Proxy.start(world.sandbox);
    try {
      const { daemon } = await world.startWorker(['--leader-elect'], { env: { KUBECONFIG: proxy.kubeconfig } });
      await sleep(10_000);
      const [from, cpu] = [proxy.requests.length, cpuOf(daemon)];
      await sleep(60_000);
      const others = proxy.requests.slice(from).filter((line) => !line.includes('/leases'));
      report('requests in 60 s, but for watches and the Lease', `${others.length}`);
      report('CPU in 60 s', `${(cpuOf(daemon) - cpu).toFixed(2)} s`);
      await daemon.stop();
    } finally {
      proxy.stop();
    }
    const { daemon } = await world.startWorker(['--log-level', 'warn'], {
      env: { NODE_OPTIONS: '--expose-gc --import ./test/bench/heap.js' },
    });
    const sizes = await repeat(10, async (thousand) => {
      await pMap(
        range(1000),
        (n) =>
          world.sandbox.apply(
            `team-${n % 10}`,
            configMap(`app-${Math.floor(n / 10) % 5}`, { v: '1', unread: `${thousand}.${n}` }),
          ),
        { concurrency: 2 },
      );
      await sleep(2000);
      process.kill(daemon.pid, 'SIGUSR2');
      const bytes = await eventually(() => [...world.logs.matchAll(/"heapUsed":(\d+)/g)][thousand][1]);
      return (bytes / 2 ** 20).toFixed(1);
    });
    report('heap after GC, after each 1,000 edits', `${sizes.join(', ')} MiB`);
    report('workflows ever started', `${(await world.temporal.workflow.count()).count}`);
  });
