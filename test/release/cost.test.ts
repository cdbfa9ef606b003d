import { expect, test } from '@jest/globals';
import { policy } from '../../deploy/sandbox/objects.js';
import { clearPoliciesAfterEach, useWorld } from '../support/hooks.js';
import { eventually, sleep } from '../support/process.js';

const world = useWorld({ hurried: false });
clearPoliciesAfterEach(world);

const SETTLING = 3000;
/** Longer than the period in which the leader looks for lost workflows. */
const WATCHED = 20_000;
const SHORTEST_TIMER = 9 * 60;

/** What Temporal holds of a rollout: how many events, and what is going to add to them. */
async function costOf(rollout) {
  const { runId, raw } = await rollout.workflow.describe();
  const { events } = await rollout.workflow.fetchHistory();
  const ended = events.flatMap((event) => event.timerFiredEventAttributes ?? event.timerCanceledEventAttributes ?? []);
  const shortTimers = events
    .flatMap((event) => event.timerStartedEventAttributes ?? [])
    .filter(({ timerId }) => !ended.some((timer) => timer.timerId === timerId))
    .map(({ startToFireTimeout }) => Number(startToFireTimeout.seconds))
    .filter((seconds) => seconds < SHORTEST_TIMER);
  return { id: rollout.id, runId, events: events.length, activities: raw.pendingActivities.length, shortTimers };
}

async function expectFree(rollouts) {
  const costs = () => Promise.all(rollouts.map(costOf));
  const settled = await eventually(async () => {
    const before = await costs();
    await sleep(SETTLING);
    expect(await costs()).toEqual(before.map((cost) => ({ ...cost, activities: 0, shortTimers: [] })));
    return before;
  });
  await sleep(WATCHED);
  expect(await costs()).toEqual(settled);
}

test.each([
  ['with no canary', 40, 'Soaking 2 pods', { 'autoapply.io/canary': 'false' }],
  ['at the defaults', 70, 'Soaking 1 pod', {}],
])(
  'a rollout of four pods %s leaves at most %d events, and needs no workflow for its slot',
  async (_, most, soak, annotations) => {
    const app = await (await world.space({ annotations })).deploy('web');
    await app.edit('2');
    await eventually(() => expect(app.values()).toEqual(['2', '2', '2', '2']));
    expect(await app.workflow.result()).toMatchObject({ reason: 'Restarted' });
    expect((await costOf(app)).events).toBeLessThanOrEqual(most);
    expect(await app.firedTimers()).toEqual(['Waiting for further edits', soak]);
    await expect(world.temporal.workflow.getHandle('slots:default').describe()).rejects.toThrow('not found');
  },
);

test('a rollout that is blocked, halted or queued costs nothing, nor does its change', async () => {
  const space = await world.space();
  const [blocked, crashing, unready, holder, queued] = await Promise.all([
    space.deploy('blocked', { replicas: 2 }),
    space.deploy('crashing', { replicas: 2 }),
    space.deploy('unready', { replicas: 2, annotations: { 'autoapply.io/health-timeout': '2s' } }),
    space.deploy('holder', { replicas: 2 }),
    space.deploy('queued', { replicas: 2 }),
  ]);
  await blocked.block();
  await Promise.all([blocked.edit('2'), crashing.edit('crash'), unready.edit('broken'), holder.edit('broken')]);
  await Promise.all([
    blocked.reaches('DisruptionBudget'),
    crashing.reaches('CrashLoop'),
    unready.reaches('HealthTimeout'),
    eventually(() => expect(holder.values()).toContain('broken')),
  ]);
  await space.apply(policy('one', { maxConcurrentRollouts: 1 }));
  await queued.edit('2');
  await queued.reaches('Queued');

  await expectFree([blocked, crashing, unready, queued].flatMap((app) => [app, space.change(app.name)]));
  await Promise.all([blocked, crashing, unready, holder].map((app) => app.signal('cancel')));
  await eventually(() => expect(queued.removed).not.toEqual([]));
  await queued.signal('cancel');
});

test('a rollout that awaits a canary costs nothing, nor does its change', async () => {
  const space = await world.space();
  const apps = await space.deployAll([{ name: 'a' }, { name: 'b' }]);
  await space.apply(policy('careful', { canary: true, canarySoak: '1h' }));
  await apps[0].edit('2');
  await eventually(() => expect(apps[0].values()).toEqual(['1', '1', '2']));
  await Promise.all(apps.map((app) => app.reaches('AwaitingCanary')));

  await expectFree([...apps, space.change()]);
  expect(apps.map((app) => app.removed.length)).toEqual([0, 0]);
});
