import { expect, test } from '@jest/globals';
import { eventually } from '../../support/process.js';
import { deploy, isLeftWith, QUICK, released } from './world.js';

const it = test.concurrent;

async function halted() {
  const app = await deploy({ annotations: QUICK });
  const before = app.uids;
  await app.edit('crash');
  await app.reaches('CrashLoop');
  expect(released(app)).toHaveLength(1);
  return [app, before];
}

/** Its extra pod is Ready, and will be for an hour before any old pod goes. */
async function soaking() {
  const app = await deploy({ annotations: QUICK }, { annotations: { 'autoapply.io/canary-soak': '1h' } });
  const before = app.uids;
  await app.edit('2');
  await eventually(() => expect(app.serving).toHaveLength(5));
  await app.reaches('AwaitingCanary');
  return [app, before];
}

it('a fix begins with another extra pod, and leaves none', async () => {
  const [app] = await halted();
  await app.edit('2');
  await eventually(() => expect(app.values()).toContain('2'));
  await app.runs('2');
  await isLeftWith(app, [...'2222']);
  expect(app.lowest).toBe(2);
});

it.each([
  ['crashes', halted],
  ['is Ready', soaking],
])('a cancel leaves the old pods and no other, when the extra pod %s', async (_, begin) => {
  const [app, before] = await begin();
  await app.signal('cancel');
  await isLeftWith(app, [...'1111']);
  expect([app.uids, (await app.reaches('CancelRequested')).phase]).toEqual([before, 'Cancelled']);
});

it('an undo leaves the old pods and no other, without waiting out the soak', async () => {
  const [app, before] = await soaking();
  await app.edit('1');
  await app.runs('1');
  await isLeftWith(app, [...'1111']);
  expect(app.uids).toEqual(before);
});

it('a scale up leaves as many pods as were asked for, and all the good ones', async () => {
  const [app] = await halted();
  await app.apply({ replicas: 6 });
  await isLeftWith(app, [...'1111', 'crash', 'crash']);
  await app.reaches('CrashLoop');
  expect(app.lowest).toBe(4);
});

it('a scale to 0 leaves no pod, even while the rollout is paused', async () => {
  const [app] = await soaking();
  await app.signal('pause');
  await app.reaches('PauseRequested');
  await app.apply({ replicas: 0 });
  await isLeftWith(app, []);
});

it('a new template takes the released pod with the rest', async () => {
  const [app] = await soaking();
  await app.apply({ container: { image: 'app:2' } });
  await app.runs('2');
  await isLeftWith(app, [...'2222']);
  expect(app.pods.map(({ raw }) => raw.spec.containers[0].image)).toEqual(Array(4).fill('app:2'));
});

it('a workload that opts out gets its released pod back', async () => {
  const [app, before] = await halted();
  await app.apply({ annotations: { ...QUICK, 'autoapply.io/ignore': 'true' } });
  await isLeftWith(app, [...'1111']);
  expect(app.uids).toEqual(before);
});
