import { expect } from 'expect';
import { Rollkeeper } from '../../client/index.js';
import { policy } from '../../deploy/sandbox/objects.js';
import { metadataOf, RECORDS } from '../../kube/resources.js';
import { eventually, sleep } from '../support/process.js';
import { Fleet } from './fleet.js';
import { cpuOf, memoryOf, repeat, report, spread, withWorld } from './measure.js';

async function seconds(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

/** Runs `work`, and returns the longest that the worker took meanwhile to answer its liveness probe. */
async function longestStall({ worker }, work) {
  let [longest, isOver] = [0, false];
  const probing = (async () => {
    for (; !isOver; await sleep(50))
      longest = Math.max(longest, await seconds(() => fetch(`${worker.probes}/healthz`)));
  })();
  await work().finally(() => (isOver = true));
  await probing;
  return longest;
}

/** The new pods never get ready, so the canary keeps its place and all the others wait for it. */
export const crowd = ({ runs }) =>
  withWorld(
    async (world) => {
      const { sandbox } = world;
      const [count, change] = [2000, 'configmap/shared'];
      const fleet = await new Fleet(world, 'crowd', { kind: 'ReplicaSet', count, replicas: 1 }).deploy();
      const { space } = fleet;
      const { kubeconfig } = sandbox.controlPlane;
      const plain = new Rollkeeper({ kubeconfig, namespace: space.name, temporal: false });
      const { daemon } = await world.startWorker();
      await sleep(5000);
      sandbox.kubelet.readyAfter = 3_600_000;
      const stall = await longestStall(world, async () => {
        const start = performance.now();
        const since = (time = performance.now()) => `${((time - start) / 1000).toFixed(1)} s`;
        await fleet.edit();
        for (const [way, client] of [
          ['through Temporal', space.client],
          ['from the cluster alone', plain],
        ]) {
          await eventually(async () => expect((await client.status(change)).progress.total).toBe(count), 300_000);
          report(`status counts them all, ${way}`, `after ${since()}`);
        }
        while ((await sandbox.api.list(metadataOf(RECORDS), space.name)).length < count) await sleep(3000);
        report('all have a record', `within ${since()}`);
        await eventually(() => expect(fleet.firstLossAt).toBeDefined());
        report('first pod gone', `after ${since(fleet.firstLossAt)}`);
        report('workflows', `${(await world.temporal.workflow.count()).count}`);
        await sleep(20_000);
        const cpu = cpuOf(daemon);
        await sleep(20_000);
        report('CPU in 20 s of waiting', `${(cpuOf(daemon) - cpu).toFixed(2)} s`);
        const time = async (name, times, ask) => report(name, spread(await repeat(times, () => seconds(ask)), 's'));
        await time('list', runs, () => space.client.list());
        await time('status', runs, () => space.client.status(change));
        await time('pause', 1, () => space.client.signal(change, 'pause'));
        const taken = () => fleet.names.filter((name) => fleet.serving.get(name).size === 0).length;
        const before = taken();
        await sandbox.apply('', policy('cap', { maxConcurrentRollouts: 0 }));
        await sleep(20_000);
        report('pods taken in 20 s of pause, with no cap', `${taken() - before}`);
        await time('cancel', 1, () => space.client.signal(change, 'cancel'));
      });
      await plain.close();
      report('longest stall of the event loop', `${stall.toFixed(2)} s`);
      report('peak RSS', `${memoryOf(daemon, 'VmHWM').toFixed(0)} MiB`);
    },
    { waits: 'default', nodes: 20 },
  );

export const flood = () =>
  withWorld(
    async (world) => {
      await world.startWorker();
      const space = await world.space();
      const app = await space.deploy('web');
      let [edits, isOver] = [0, false];
      const editing = (async () => {
        for (; !isOver; await sleep(200)) await app.edit(`edit-${++edits}`);
      })();
      const first = await seconds(() => eventually(() => expect(app.removed).not.toEqual([])));
      isOver = true;
      await editing;
      const { events } = await app.workflow.fetchHistory();
      const { changes } = (await space.history('web')).spec;
      report('first pod gone after', `${first.toFixed(1)} s`);
      report('edits, writes and history events', `${edits}, ${changes} and ${events.length}`);
    },
    { waits: 'default' },
  );

/** Freezes the leader in the first batch of a StatefulSet, and times the second batch from then. */
export const frozen = ({ runs }) =>
  withWorld(async (world) => {
    let leader = await world.startWorker(['--leader-elect']);
    const app = await (await world.space()).deploy('db', { kind: 'StatefulSet' });
    const removed = (count) => eventually(() => expect(app.removed.length).toBeGreaterThanOrEqual(count));
    const times = await repeat(runs, async (run) => {
      const standby = await world.startWorker(['--leader-elect']);
      app.mark();
      await app.edit(`run-${run}`);
      await removed(1);
      process.kill(leader.daemon.pid, 'SIGSTOP');
      const took = await seconds(() => removed(3));
      await leader.daemon.stop('SIGKILL');
      leader = standby;
      await app.runs(`run-${run}`);
      return took;
    });
    report('from the freeze to the next batch', spread(times, 's'));
  });
