import { expect, test } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { eventually } from '../../support/process.js';
import { APP, AUTO, checks, ERRORS, hasSnapshot, NO_CANARY, podsOn } from './checked.js';
import { world } from './world.js';

const names = (pods) => pods.map(({ name }) => name).sort();
const valueOf = async (space, name) => (await space.get('v1', 'ConfigMap', name)).data.v;
/** At a whole second, since a baseline is read at a pod's time of birth, which Kubernetes rounds down. */
const isScraped = (space) =>
  eventually(async () => {
    const [query, time] = [`app_error_ratio{namespace="${space.name}"}`, `${Math.floor(Date.now() / 1000)}`];
    const { result } = await world.prometheus.get('query', { query, time });
    expect(result.length).toBeGreaterThan(1);
  });

test.concurrent('a canary that is Ready and fails its check costs no pod, and the edit is undone', async () => {
  const space = await world.space({ annotations: AUTO });
  await world.sandbox.apply('', policy('checked', { checks: [{ ...ERRORS, namespaces: [space.name] }] }));
  const [first, other] = await space.deployAll([
    { ...APP, name: 'a.v1', replicas: 4 },
    { ...APP, name: 'b' },
  ]);
  await hasSnapshot(space, 'shared');
  await first.edit('errors');

  expect((await space.change().reaches('RolledBack')).message).toContain(
    'the new pods of deployment/a.v1 failed the check errors, which read 0.5 and must be at most 0.05',
  );
  await first.runs('1');
  expect([await valueOf(space, 'shared'), first.lowest, other.removed]).toEqual(['1', 4, []]);
  const timeline = await first.timeline();
  for (const n of [1, 2, 3]) expect(timeline).toContain(`Check errors read 0.5, not at most 0.05 (failure ${n} of 3)`);
  expect(timeline).toContain('Check errors read 0.01, within bounds (3 of 3)');
});

test.concurrent('a first batch that fails halts, and its pods go first after the fix', async () => {
  const space = await world.space({ annotations: NO_CANARY });
  const app = await space.deploy('web', { ...APP, annotations: checks() });
  await app.edit('errors');
  expect((await app.reaches('CheckFailed')).message).toMatch(/the check errors, which read 0\.5 .* in 3 readings/);
  const failed = names(podsOn(app.pods, 'errors'));
  expect([failed.length, app.serving.length]).toEqual([2, 4]);

  await app.edit('2');
  await app.runs('2');
  expect([app.waves[1].sort(), app.batches, app.lowest]).toEqual([failed, [2, 2, 2], 2]);
});

test.concurrent('a lone pod is kept until its surge pod has passed, and through an undo', async () => {
  const space = await world.space({ annotations: { ...AUTO, ...NO_CANARY, ...checks({ interval: '10s' }) } });
  const app = await space.deploy('web', { ...APP, replicas: 1 });
  const old = app.uids;
  await hasSnapshot(space, 'web');
  await app.edit('errors');
  await space.change('web').reaches('RolledBack');
  await app.runs('1');
  expect(app.uids).toEqual(old);

  await app.edit('2');
  await app.runs('2');
  expect([app.lowest, (await app.live()).spec.minReadySeconds]).toEqual([1, undefined]);
});

test.concurrent('NaN and a query that Prometheus refuses neither pass nor undo anything', async () => {
  const space = await world.space({ annotations: { ...AUTO, ...NO_CANARY } });
  const app = await space.deploy('web', { ...APP, replicas: 2, annotations: checks() });
  const isHeld = (message) =>
    eventually(async () =>
      expect(await app.status()).toMatchObject({
        reason: 'CheckInconclusive',
        message: expect.stringMatching(message),
      }),
    );
  await app.edit('idle');
  await isHeld(/errors is inconclusive: the query gives NaN/);
  await app.apply({ annotations: checks({ query: 'max(' }) });
  await isHeld(/Prometheus answered 400 .*parse error/);
  expect([app.values(), await valueOf(space, 'web')]).toEqual([['1', 'idle'], 'idle']);

  await app.apply({ annotations: checks({ query: 'up{pod=~"$pods"}', min: 1, max: 1, failureLimit: 10 }) });
  await app.runs('idle');
});

test.concurrent.each([
  ['its old pods fail the check too', ERRORS.query, 'the old pods read 0.5 too'],
  // Over a range, since one missed scrape leaves an instant with no data.
  [
    'it failed the check before',
    'max(last_over_time(app_error_ratio{namespace="$namespace"}[1m]))',
    'it read 0.5 before the rollout too',
  ],
])('an edit is not undone for a workload when %s', async (_, query, doubt) => {
  const space = await world.space({ annotations: AUTO });
  const app = await space.deploy('web', {
    ...APP,
    replicas: 2,
    data: { v: '1', mode: 'errors' },
    annotations: checks({ query }),
  });
  await Promise.all([hasSnapshot(space, 'web'), isScraped(space)]);
  await app.edit('2', { mode: 'errors' });
  expect((await space.event('web', 'NotUndone')).message).toContain(doubt);
  expect((await app.reaches('CheckFailed')).message).toContain(doubt);
  expect(await valueOf(space, 'web')).toBe('2');
});

test.concurrent('a check that fails only on a later batch halts there', async () => {
  const space = await world.space();
  // It reads how many of the new pods are scraped. Prometheus takes up new targets in rounds of five seconds, so half
  // a batch gives no reading, and a pass takes several rounds.
  const query = 'count(up{namespace="$namespace",pod=~"$pods"}) != 2';
  const annotations = checks({ query, max: 1, interval: '3s', failureLimit: 6 });
  const app = await space.deploy('web', { ...APP, annotations });
  await app.edit('2');
  expect((await app.reaches('CheckFailed')).message).toContain('which read 3');
  expect(app.values()).toEqual([...'1222']);
});

test.concurrent('a check that fails during the bake is a failure like any other', async () => {
  const space = await world.space({ annotations: { ...AUTO, 'autoapply.io/bake': '1h' } });
  const app = await space.deploy('web', { ...APP, replicas: 2, annotations: checks() });
  await hasSnapshot(space, 'web');
  await app.edit('2');
  await app.reaches('Baking');
  await app.apply({ annotations: checks({ max: 0.001 }) });
  await app.reaches('CheckFailed');
});
