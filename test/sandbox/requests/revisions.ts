import { expect, test } from '@jest/globals';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { blocked, deploy, PATIENT, world } from './world.js';

const it = test.concurrent;

it('a yolo of a held rollout does not cover a later edit', async () => {
  const app = await deploy();
  await app.block();
  await app.apply({ spec: { paused: true } });
  await app.edit('2');
  await app.reaches('WorkloadPaused');
  await app.signal('yolo');
  await app.edit('3');
  await app.space.recorded('web', 2);
  await app.apply({ spec: { paused: false } });

  await app.reaches('DisruptionBudget');
  expect(app.removed).toEqual([]);
  await app.unblock();
  await app.runs('3');
  expect([(await app.status()).reason, app.lowest]).toEqual(['Restarted', 1]);
});

it('a pause outlasts a terminated workflow', async () => {
  const app = await blocked();
  await app.signal('pause');
  await app.reaches('PauseRequested');
  const terminated = await app.runId();
  await app.workflow.terminate();
  await app.unblock();

  await app.succeeds(terminated);
  await app.reaches('PauseRequested');
  expect([app.removed, (await app.record()).spec.paused]).toEqual([[], true]);
  await app.signal('resume');
  await app.runs('2');
});

it('a yolo of a change leaves a workload alone that has finished it and now rolls for another source', async () => {
  const space = await world.space();
  await space.apply(configMap('other', { v: '1' }));
  const container = { envFrom: ['shared', 'other'].map((name) => ({ configMapRef: { name } })) };
  const [slow, quick] = await space.deployAll([{ name: 'slow' }, { name: 'quick', container }]);
  await slow.block();
  await slow.edit('2');
  await Promise.all([slow.reaches('DisruptionBudget'), quick.runs('2')]);
  await quick.block();
  await space.apply(configMap('other', { v: '2' }));
  await quick.reaches('DisruptionBudget');

  await space.change().signal('yolo');
  await slow.reaches('Rushed');
  await world.caughtUp();
  expect([quick.values('v', 'other'), (await quick.status()).reason]).toEqual([['1', '1'], 'DisruptionBudget']);
  await space.change().reaches('Rushed');
});

it('a change does not take an earlier success for that of a workload terminated during its debounce', async () => {
  const app = await deploy();
  const change = app.space.change('web');
  await app.edit('2');
  await Promise.all([app.runs('2'), change.reaches('Restarted')]);
  await app.apply(PATIENT);
  await app.edit('3');
  await app.reaches('Debouncing');
  // The client shows a change as Pending before its new run exists too, but not as Debouncing.
  expect(await change.reaches('Debouncing')).toMatchObject({ phase: 'Pending' });
  const [terminated, summing] = [await app.runId(), await change.runId()];
  await app.workflow.terminate();

  await app.succeeds(terminated);
  await app.reaches('Debouncing');
  expect(await world.temporal.workflow.getHandle(change.id, summing).query('status')).toMatchObject({
    phase: 'Pending',
    progress: { done: 0, total: 1 },
  });
  await app.apply({ annotations: {} });
  await Promise.all([app.runs('3'), change.reaches('Restarted')]);
});

it("the record holds the query's status, from the debounce to the end", async () => {
  const app = await deploy(PATIENT);
  const agrees = async (reason) => {
    const { phase, message, progress, until } = await app.reaches(reason);
    const { status } = await app.record();
    expect(status).toMatchObject({ phase, reason, message, progress, revision: expect.any(String) });
    expect(Date.parse(status.until)).toBe(Date.parse(until));
    return status;
  };
  await app.block();
  await app.edit('2');
  expect(await agrees('Debouncing')).toMatchObject({ phase: 'Pending', until: expect.any(String) });
  await app.apply({ annotations: {} });
  expect((await agrees('DisruptionBudget')).progress).toEqual({ done: 0, total: 2 });
  await app.unblock();
  expect((await agrees('Restarted')).progress).toEqual({ done: 2, total: 2 });
});
