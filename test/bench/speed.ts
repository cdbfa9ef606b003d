import { expect } from 'expect';
import { eventually } from '../support/process.js';
import { contenders } from './contenders.js';
import { Fleet } from './fleet.js';
import { cpuOf, memoryOf, ratio, repeat, report, spread, WAITS, withWorld } from './measure.js';

/** Each run has a process of its own, so nothing is warmed up. */
async function runOnce(world, fleet, start) {
  const daemon = await start(world);
  try {
    await fleet.rest();
    const before = await costs(world, daemon);
    const timed = await fleet.followed();
    await fleet.rest();
    const after = await costs(world, daemon);
    const spent = Object.keys(before).map((name) => [name, (after[name] - before[name]) / fleet.names.length]);
    return { ...timed, peak: memoryOf(daemon, 'VmHWM'), spent: Object.fromEntries(spent) };
  } finally {
    await daemon.stop();
  }
}

async function costs({ sandbox }, daemon) {
  const metrics = await sandbox.api.transport.text({ method: 'GET', path: '/metrics' });
  const [, requests = 0] =
    /^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="service-accounts".* (\S+)$/m.exec(metrics) ?? [];
  return {
    'ms of its own CPU': cpuOf(daemon) * 1000,
    "ms of Temporal's CPU": cpuOf(sandbox.temporalDaemon) * 1000,
    "ms of the API server's CPU": cpuOf(sandbox.controlPlane.daemons.get('kube-apiserver')) * 1000,
    'requests of service accounts': Number(requests),
  };
}

/** The baselines run with no worker, so that they do not pay for its watches. */
async function compare(world, shape, waits, options) {
  const { runs, annotate } = options;
  const fleet = await new Fleet(world, 'bench', { ...shape, annotations: annotate }).deploy();
  const results = { floor: await repeat(runs, () => fleet.floor(WAITS[waits])) };
  for (const [name, start] of contenders(options))
    results[name] = await repeat(runs, () => runOnce(world, fleet, start));
  if (waits === 'off') results.native = await repeat(runs, () => fleet.native());

  const all = (name, field) => results[name].map((result) => result[field]);
  for (const [name, [first]] of Object.entries(results)) {
    report(name, spread(all(name, 'seconds'), 's'));
    if (!first.spent) continue;
    report('  against the floor', ratio(all(name, 'seconds'), all('floor', 'seconds')));
    if (results.native) report('  against native', ratio(all(name, 'seconds'), all('native', 'seconds')));
    report('  first pod gone after', spread(all(name, 'firstEviction'), 'ms'));
    report('  peak RSS', spread(all(name, 'peak'), 'MiB'));
    for (const cost of Object.keys(first.spent))
      report(
        '  per workload',
        spread(
          all(name, 'spent').map((spent) => spent[cost]),
          cost,
        ),
      );
  }
  return Object.fromEntries(Object.keys(results).map((name) => [name, all(name, 'seconds')]));
}

/** Returns the times, by setting of the waits and by contender. */
const scene = (shape, nodes) => async (options) => {
  const times = {};
  for (const waits of options.waits) {
    console.log(` Waits: ${waits}`);
    times[waits] = await withWorld((world) => compare(world, shape, waits, options), { nodes, waits });
  }
  return times;
};

export const small = scene({ replicas: 8 });
export const daemons = scene({ kind: 'DaemonSet', replicas: 20 }, 20);
export const shared = scene({ count: 200, replicas: 4 });
export const large = scene({ replicas: 1000 });

/** Kills the worker in the first batch of a StatefulSet, and times the second batch from the start of the next worker. */
export const recovery = ({ runs }) =>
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
