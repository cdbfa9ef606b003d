import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { eventually } from '../../support/process.js';
import { blocked, deploy, world } from './world.js';

/** Each is sent to a blocked rollout, whose budget is then removed. */
const BURSTS = [
  { signals: 'pause, resume', reason: 'Restarted', removed: 2 },
  { signals: 'resume, pause', reason: 'PauseRequested', removed: 0 },
  { signals: 'pause, yolo', reason: 'Rushed', removed: 2 },
  { signals: 'yolo, pause', reason: 'PauseRequested', removed: 0 },
  { signals: 'yolo, cancel', reason: 'CancelRequested', removed: 0 },
  { signals: 'pause, cancel, resume', reason: 'CancelRequested', removed: 0 },
  { signals: 'pause, restart', reason: 'Restarted', removed: 2 },
  { signals: 'restart, pause', reason: 'PauseRequested', removed: 0 },
  { signals: 'cancel, restart', reason: 'Restarted', removed: 2 },
  { signals: 'restart, cancel', reason: 'CancelRequested', removed: 0 },
];

async function send(app, signals) {
  for (const name of signals.split(', '))
    await app.workflow.signal(name, ...(name === 'restart' ? [{ id: randomUUID(), yolo: false }] : []));
}

async function halted() {
  const app = await deploy();
  await app.edit('crash');
  await app.reaches('CrashLoop');
  return app;
}

/** A change with one blocked workload, and one that it has not reached. */
async function changeWithLatecomer() {
  const space = await world.space();
  const [member, latecomer] = await space.deployAll([
    { name: 'member' },
    { name: 'latecomer', annotations: { 'autoapply.io/ignore': 'true' } },
  ]);
  await Promise.all([member.block(), latecomer.block()]);
  await member.edit('2');
  await space.change().reaches('DisruptionBudget');
  return { change: space.change(), member, latecomer };
}

describe('of what is sent while no worker runs', () => {
  const apps = new Map();
  let fixedAfter, fixedBefore, edited, joined;

  beforeAll(async () => {
    [fixedAfter, fixedBefore, edited, joined] = await Promise.all([
      halted(),
      halted(),
      blocked(),
      changeWithLatecomer(),
      ...BURSTS.map(async ({ signals }) => apps.set(signals, await blocked())),
    ]);
    await world.killWorker();
    for (const [signals, app] of apps) await send(app, signals).then(() => app.unblock());
    await send(fixedAfter, 'cancel').then(() => fixedAfter.edit('2'));
    await fixedBefore.edit('2').then(() => send(fixedBefore, 'cancel'));
    await send(edited, 'yolo').then(() => edited.edit('3'));
    await send(joined.change, 'cancel').then(() => joined.latecomer.apply({ annotations: {} }));
    await world.startWorker();
    await world.caughtUp();
  });

  test.concurrent.each(BURSTS)('$signals comes to $reason', async ({ signals, reason, removed }) => {
    const app = apps.get(signals);
    await app.reaches(reason);
    await eventually(() => expect(app.removed).toHaveLength(removed));
  });

  test.concurrent('a cancel does not swallow a fix, whichever came first', async () => {
    await Promise.all([fixedAfter.runs('2'), fixedBefore.runs('2')]);
  });

  test.concurrent('a yolo does not cover an edit that no status has shown', async () => {
    await edited.space.recorded('web', 2);
    await world.caughtUp();
    await edited.reaches('DisruptionBudget');
    expect(edited.removed).toEqual([]);
  });

  test.concurrent('the cancel of a change covers a workload that joins it late', async () => {
    const { change, member, latecomer } = joined;
    await Promise.all([member, latecomer, change].map((rollout) => rollout.reaches('CancelRequested')));
    expect([member.removed, latecomer.removed]).toEqual([[], []]);
  });
});

describe("when Temporal's data is lost", () => {
  test('a pause stands, and the rollout can still be resumed', async () => {
    const { sandbox } = world;
    const app = await blocked();
    await app.signal('pause');
    await app.reaches('PauseRequested');
    await sandbox.killTemporal();
    for (const suffix of ['', '-wal', '-shm']) rmSync(join(sandbox.folder, `temporal.db${suffix}`), { force: true });
    await app.unblock();
    await sandbox.startTemporal();

    await app.reaches('PauseRequested');
    expect(app.removed).toEqual([]);
    await app.signal('resume');
    await app.runs('2');
  });
});
