import { beforeAll, describe, expect, test } from '@jest/globals';
import { eventually } from '../../support/process.js';
import { deploy, world } from './world.js';

const it = test.concurrent;

const LONGEST_HISTORY = 1000;

/** Fills a history to just past the limit, and returns a handle on that run. */
async function lengthen(rollout) {
  const { runId, historyLength } = await rollout.workflow.describe();
  const run = world.temporal.workflow.getHandle(rollout.id, runId);
  for (let events = historyLength; events <= LONGEST_HISTORY; events++) await run.signal('lookAgain');
  return run;
}

/** Takes a history past the 4 MiB at which Temporal suggests a new run, which is much quicker. */
async function fatten(rollout) {
  const run = world.temporal.workflow.getHandle(rollout.id, await rollout.runId());
  for (let sent = 0; sent < 9; sent++) await run.signal('lookAgain', 'x'.repeat(500_000));
  return run;
}

/** Waits for a run to end, and says how it did. */
function closed(run) {
  return eventually(async () => {
    const { status } = await run.describe();
    expect(status.name).not.toBe('RUNNING');
    return status.name;
  });
}

async function pausedHalfway() {
  const app = await deploy({ replicas: 4 });
  await app.edit('broken');
  await eventually(() => expect(app.values()).toEqual(['1', '1', 'broken', 'broken']));
  await app.signal('pause');
  await app.reaches('PauseRequested');
  await app.block();
  for (const pod of app.pods.filter(({ serving }) => !serving)) await world.sandbox.kubelet.setHealth(pod, 'ready');
  return app;
}

async function heldWithYolo() {
  const app = await deploy();
  await app.block();
  await app.apply({ spec: { paused: true } });
  await app.edit('2');
  await app.reaches('WorkloadPaused');
  await app.signal('yolo');
  await world.caughtUp();
  return app;
}

/** The workload that a change still waits for, when the other has finished. */
async function lastOfChange() {
  const [slow, quick] = await (await world.space()).deployAll([{ name: 'slow' }, { name: 'quick' }]);
  await slow.block();
  await slow.edit('2');
  await quick.runs('2');
  await eventually(async () =>
    expect(await slow.space.change().status()).toMatchObject({ reason: 'DisruptionBudget', progress: { done: 1 } }),
  );
  return slow;
}

describe('once a history is long', () => {
  let paused, held, last, runs;

  beforeAll(async () => {
    [paused, held, last] = await Promise.all([pausedHalfway(), heldWithYolo(), lastOfChange()]);
    // A running worker would read the cluster for every signal.
    await world.worker.daemon.stop();
    runs = await Promise.all([lengthen(paused), fatten(held), fatten(last.space.change())]);
    await world.startWorker();
    await Promise.all(runs.map(closed));
  });

  test('a run continues as new past 1,000 events, or when Temporal suggests it', async () => {
    expect(await Promise.all(runs.map(closed))).toEqual(Array(3).fill('CONTINUED_AS_NEW'));
  });

  it('a pause and the progress go on to the new run', async () => {
    await eventually(async () =>
      expect(await paused.status()).toMatchObject({ reason: 'PauseRequested', progress: { done: 2, total: 4 } }),
    );
    await paused.signal('resume');
    expect((await paused.reaches('DisruptionBudget')).progress).toEqual({ done: 2, total: 4 });
    expect(paused.removed).toHaveLength(2);
  });

  it('a yolo goes on to the new run', async () => {
    await held.apply({ spec: { paused: false } });
    expect((await held.reaches('Rushed')).progress).toEqual({ done: 2, total: 2 });
    await held.runs('2');
  });

  it('a change keeps its workloads, and still steers them', async () => {
    const change = last.space.change();
    expect((await change.reaches('DisruptionBudget')).progress).toEqual({ done: 1, total: 2 });
    await change.signal('cancel');
    await Promise.all([last, change].map((rollout) => rollout.reaches('CancelRequested')));
  });
});
