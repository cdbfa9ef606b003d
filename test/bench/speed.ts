import { NativeConnection, Runtime, DefaultLogger, Worker } from '@temporalio/worker';
import { expect } from 'expect';
import { NOTIFY } from '../../workflows/contract.js';
import { eventually, sleep } from '../support/process.js';
import { Fleet } from './fleet.js';
import { cpuOf, ratio, repeat, report, spread, withWorld } from './measure.js';

/** The baselines run with no worker, so that they do not pay for its watches. The first run of each is a warm-up. */
async function compare(world, shape, runs) {
  const fleet = await new Fleet(world, 'bench', shape).deploy();
  const floor = (await repeat(runs + 1, () => fleet.floor())).slice(1);
  const { daemon } = await world.startWorker();
  await fleet.rollkeeper();
  await fleet.rest();
  const before = await costs(world, daemon);
  const ours = await repeat(runs, () => fleet.rollkeeper());
  await fleet.rest();
  const after = await costs(world, daemon);
  const { historyLength, historySize } = await world.temporal.workflow
    .getHandle(`restart:default:bench:${fleet.kind.toLowerCase()}:app-0`)
    .describe();
  await daemon.stop();
  const native = await repeat(runs, () => fleet.native());

  const times = Object.fromEntries(
    Object.entries({ floor, Rollkeeper: ours, native }).map(([name, all]) => [name, all.map(({ seconds }) => seconds)]),
  );
  for (const [name, seconds] of Object.entries(times)) report(name, spread(seconds, 's'));
  report('Rollkeeper against the floor', ratio(times.Rollkeeper, times.floor));
  report('native against Rollkeeper', ratio(times.native, times.Rollkeeper));
  report('history of one rollout', `${historyLength} events, ${historySize} bytes`);
  for (const name of Object.keys(before))
    report(`per rollout: ${name}`, ((after[name] - before[name]) / runs / fleet.names.length).toFixed(0));
  return { times, firstEvictions: ours.map(({ firstEviction }) => firstEviction) };
}

async function costs({ sandbox }, worker) {
  const metrics = await sandbox.api.transport.text({ method: 'GET', path: '/metrics' });
  const [, requests] =
    /^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="service-accounts".* (\S+)$/m.exec(metrics);
  return {
    'ms of CPU in the worker': cpuOf(worker) * 1000,
    'ms of CPU in Temporal': cpuOf(sandbox.temporalDaemon) * 1000,
    'ms of CPU in the API server': cpuOf(sandbox.controlPlane.daemons.get('kube-apiserver')) * 1000,
    "the worker's API requests": Number(requests),
  };
}

/** From the call that starts a workflow to the first line of its first activity, on the same server. */
async function roundTrips({ sandbox, temporal }) {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  let reachedAt;
  const connection = await NativeConnection.connect({ address: sandbox.temporal.address });
  const findWebhooks = async () => {
    reachedAt = performance.now();
    return [];
  };
  const workflowBundle = { codePath: 'dist/workflows/bundle.js' };
  const worker = await Worker.create({ connection, taskQueue: 'trip', workflowBundle, activities: { findWebhooks } });
  const trip = async (run) => {
    await sleep(500);
    const start = performance.now();
    await temporal.workflow.execute(NOTIFY, { taskQueue: 'trip', workflowId: `trip-${run}`, args: [{}] });
    return reachedAt - start;
  };
  return (await worker.runUntil(repeat(16, trip)).finally(() => connection.close())).slice(1);
}

export const small = (runs) =>
  withWorld(async (world) => {
    const { times, firstEvictions } = await compare(world, { replicas: 8 }, runs * 2 + 1);
    const trips = await roundTrips(world);
    report('from edit to first eviction', spread(firstEvictions, 'ms'));
    report('Temporal, from start to activity', spread(trips, 'ms'));
    report('first eviction against the round trip', ratio(firstEvictions, trips));
    return times;
  });

const scene = (shape, nodes) => (runs) => withWorld(async (world) => (await compare(world, shape, runs)).times, nodes);

export const daemons = scene({ kind: 'DaemonSet', replicas: 20 }, 20);
export const shared = scene({ count: 200, replicas: 4 });
export const large = scene({ replicas: 1000 });

/** Kills the worker in the first batch of a StatefulSet, and times the second batch from the start of the next worker. */
export const recovery = (runs) =>
  withWorld(async (world) => {
    await world.startWorker();
    const app = await (await world.space()).deploy('db', { kind: 'StatefulSet' });
    const removed = (count) => eventually(() => expect(app.removed.length).toBeGreaterThanOrEqual(count));
    const seconds = await repeat(runs, async (run) => {
      app.mark();
      await app.edit(`run-${run}`);
      await removed(1);
      await world.killWorker();
      const start = performance.now();
      await world.startWorker();
      await removed(3);
      const took = (performance.now() - start) / 1000;
      await app.runs(`run-${run}`);
      return took;
    });
    report('from a new worker to the next batch', spread(seconds, 's'));
  });
