import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { Rollkeeper } from '../../client/index.js';
import { budget, policy } from '../../deploy/sandbox/objects.js';
import { eventually } from '../support/process.js';
import { object } from '../support/sets.js';
import { clearPoliciesAfterEach, useWorld } from '../support/hooks.js';

const world = useWorld({
  canary: false,
  flags: ['--node-refresh', '--aws-poll-interval', '300ms', '--temporal-ui-url', 'https://temporal.example.com'],
});
clearPoliciesAfterEach(world);

const named = (...names) => names.map((name) => ({ name }));
const after = (name, target, options) => ({ name, annotations: { 'autoapply.io/after': target }, ...options });

/** Tracks the most workloads that were ever short of a pod at once. */
function mostDisrupted(apps) {
  const seen = { most: 0 };
  world.sandbox.kubelet.pods.subscribe(
    () => (seen.most = Math.max(seen.most, apps.filter((app) => app.serving.length < 2).length)),
  );
  return seen;
}

test('the lowest cap holds across a kill -9 and with two workers, and a blocked workload keeps no slot', async () => {
  const space = await world.space();
  const [blocked, ...apps] = await space.deployAll(named(...'abcdefg').map((app) => ({ ...app, readyAfter: '700ms' })));
  await space.apply(
    budget('a', { minAvailable: 2 }),
    policy('two', { maxConcurrentRollouts: 2 }),
    policy('any', { maxConcurrentRollouts: 0 }),
  );
  const seen = mostDisrupted(apps);
  await blocked.edit('2');
  // The first in the queue can get its slot between the two looks.
  await eventually(async () => {
    const { workloads } = await space.change().status();
    const queued = await space.client.explain(workloads.findLast(({ reason }) => reason === 'Queued').target);
    expect(queued.message).toContain('maxConcurrentRollouts is 2');
  });
  await world.killWorker();
  const [extra] = [await world.startWorker(), await world.startWorker()];
  await Promise.all(apps.map((app) => app.runs('2')));
  expect([seen.most, blocked.removed, apps.flatMap((app) => app.removed).length]).toEqual([2, [], 12]);
  await extra.daemon.stop();
  await blocked.signal('cancel');
});

/** Six workloads of two pods under a cap of two. */
async function crowd(spec) {
  const space = await world.space();
  await space.apply(policy('crowd', { maxConcurrentRollouts: 2, ...spec }));
  const annotations = { 'autoapply.io/debounce': '2s' };
  const apps = await space.deployAll(named(...'abcdef').map((app) => ({ ...app, annotations })));
  const hasWorkflow = (app) =>
    app.workflow.describe().then(
      () => [app.name],
      () => [],
    );
  const withWorkflows = async () => (await Promise.all(apps.map(hasWorkflow))).flat();
  return { space, apps, withWorkflows };
}

test('in a crowd, those that wait for the canary, after its failure or in a pause have no workflow', async () => {
  const { space, apps, withWorkflows } = await crowd({ canary: true });
  const [canary, ...others] = apps;
  await canary.edit('crash');
  await Promise.all([canary.reaches('CrashLoop'), ...others.map((app) => app.reaches('CanaryFailed'))]);
  await space.change().signal('pause');
  await Promise.all(apps.map((app) => app.reaches('PauseRequested')));
  expect([await withWorkflows(), others.flatMap((app) => app.removed)]).toEqual([['a'], []]);

  await canary.edit('2');
  await space.change().signal('resume');
  await Promise.all(apps.map((app) => app.runs('2')));
  expect((await space.change().reaches('Restarted')).progress).toEqual({ done: 6, total: 6 });
});

test('in a crowd, the queued have no workflow, can be steered one by one, and keep the cap across a kill -9', async () => {
  const { space, apps, withWorkflows } = await crowd();
  await apps[0].edit('broken');
  const queued = await eventually(async () => {
    const { workloads } = await space.change().status();
    const waiting = apps.filter((app) =>
      workloads.some(({ target, reason }) => target === app.target && reason === 'Queued'),
    );
    expect([waiting.length, apps.flatMap((app) => app.removed).length]).toEqual([4, 2]);
    return waiting;
  });
  expect(await withWorkflows()).toEqual(apps.filter((app) => !queued.includes(app)).map(({ name }) => name));
  const [paused, ...rest] = queued;
  await paused.signal('pause');
  await paused.reaches('PauseRequested');

  const seen = mostDisrupted(apps);
  await world.killWorker();
  await world.startWorker();
  await paused.edit('2');
  await Promise.all(rest.map((app) => app.runs('2')));
  expect([seen.most, paused.removed]).toEqual([2, []]);
  await paused.signal('resume');
  await Promise.all(apps.map((app) => app.runs('2')));
});

test('a change counts the consumers that have no record yet, with and without Temporal, and they say why', async () => {
  const { space, apps } = await crowd();
  const [hard, used] = ['1', '0'].map((count) => ({ 'count/restartrecords.autoapply.io': count }));
  await space.apply(object('v1', 'ResourceQuota', 'records', { spec: { hard } }));
  // The quota controller takes half a minute to learn of a new kind.
  const quotas = await space.api.discovery.find('v1', 'ResourceQuota');
  await space.api.merge(quotas, { namespace: space.name, name: 'records' }, { status: { hard, used } }, 'status');
  await world.caughtUp();
  await apps[0].edit('broken');
  const { kubeconfig } = world.sandbox.controlPlane;
  const plain = new Rollkeeper({ kubeconfig, namespace: space.name, temporal: false });
  await eventually(async () => {
    const changes = await Promise.all([space.client, plain].map((client) => client.status('configmap/shared')));
    expect(changes.map(({ progress }) => progress.total)).toEqual([6, 6]);
    const restarts = await Promise.all(apps.map((app) => app.status()));
    expect(restarts.filter(({ reason }) => reason === 'Refused')).toHaveLength(5);
  }).finally(() => plain.close());
  await space.delete('v1', 'ResourceQuota', 'records');
  await apps[0].edit('2');
  await Promise.all(apps.map((app) => app.runs('2')));
});

test('slots go in the order asked, and a terminated workflow leaks none', async () => {
  const space = await world.space();
  const apps = await Promise.all(['holder', 'z', 'a'].map((name) => space.deploy(name, { replicas: 2 })));
  await space.apply(policy('one', { maxConcurrentRollouts: 1 }));
  const [holder, early, late] = apps;
  await holder.edit('broken');
  await eventually(() => expect(holder.removed).toHaveLength(1));
  for (const app of [early, late]) await app.edit('2').then(() => app.reaches('Queued'));
  await world.temporal.workflow.getHandle(holder.id).terminate();
  await eventually(() => expect(early.removed).not.toEqual([]));
  expect(late.removed).toEqual([]);
  await late.runs('2');
  await space.delete('apps/v1', 'Deployment', 'holder');
});

test('work waits for its window and says until when; overrides, requests, mending and yolo do not', async () => {
  const space = await world.space();
  const own = (windows) => ({ replicas: 2, annotations: { 'autoapply.io/windows': windows } });
  const [waiting, always, halted, soon] = await Promise.all([
    space.deploy('waiting', { replicas: 2 }),
    space.deploy('always', own('always')),
    space.deploy('halted', { replicas: 2 }),
    space.deploy('soon', own('[{"cron": "*/8 * * * * *", "duration": "3s"}]')),
  ]);
  await halted.edit('crash');
  await halted.reaches('CrashLoop');
  const year = new Date().getUTCFullYear();
  const month = ((new Date().getUTCMonth() + 2) % 12) + 1;
  await space.apply(
    policy('rare', { windows: [{ cron: `0 9 1 ${month} *`, duration: '1h', timeZone: 'Asia/Tokyo' }] }),
    policy('open', { windows: [{ cron: '* * * * *', duration: '1m' }] }),
  );
  await Promise.all([waiting, always, halted, soon].map((app) => app.edit('2')));
  const opens = new Date(Date.UTC(month < 3 ? year + 1 : year, month - 1, 1)).toISOString();
  expect(await waiting.reaches('OutsideWindow')).toMatchObject({ until: opens });
  await Promise.all([always, halted, soon].map((app) => app.runs('2')));
  expect(waiting.removed).toEqual([]);

  const group = world.sandbox.aws.addGroup('night');
  const refresh = space.rollout((await space.client.refreshNodes('asg/night')).id);
  expect([(await refresh.reaches('OutsideWindow')).until, group.refreshes]).toEqual([opens, []]);
  await Promise.all([refresh.signal('yolo'), space.client.restart('deployment/waiting')]);
  await Promise.all([refresh.reaches('Refreshed'), waiting.runs('2')]);
});

test('a workload goes after another, stays untouched while that one is halted, and a bad order is reported', async () => {
  const space = await world.space();
  const [db, web, lost, ping, pong] = await space.deployAll([
    { name: 'db', kind: 'StatefulSet' },
    after('web', 'sts/db'),
    after('lost', 'deployment/nowhere'),
    after('ping', 'deployment/pong'),
    after('pong', 'deployment/ping'),
  ]);
  await db.edit('crash');
  await eventually(async () =>
    expect((await web.status()).message).toContain('after statefulset/db, which has halted'),
  );
  expect((await lost.reaches('InvalidOrder')).message).toContain('There is no deployment/nowhere');
  expect((await space.event('ping', 'RolloutHeld')).message).toContain('deployment/ping, deployment/pong');
  await db.edit('2');
  await eventually(() => expect(web.removed).not.toEqual([]));
  expect([db.values(), db.serving.length]).toEqual([['2', '2'], 2]);
  await web.runs('2');
  expect([lost, ping, pong].flatMap((app) => app.removed)).toEqual([]);
  await space.client.signal('configmap/shared', 'cancel');
  expect((await space.change().reaches('CancelRequested')).message).toBe('5 workloads: 3 Cancelled, 2 Completed.');
});

test('pause and resume reach every consumer of a change', async () => {
  const space = await world.space();
  const apps = await space.deployAll(
    named('a', 'b').map((app) => ({ ...app, annotations: { 'autoapply.io/debounce': '4s' } })),
  );
  await apps[0].edit('2');
  await eventually(() => space.client.signal('configmap/shared', 'pause'));
  await Promise.all([...apps, space.change()].map((one) => one.reaches('PauseRequested')));
  await space.client.signal('configmap/shared', 'resume');
  await space.change().reaches('Restarted');
  expect(apps.flatMap((app) => app.values())).toEqual(['2', '2', '2', '2']);
});

test('webhooks hear of what needs a person, with a link, and one that fails holds nothing up', async () => {
  const heard = { '/json': [], '/slack': [], '/elsewhere': [], '/silent-marker': [] };
  let failures = 1;
  const server = createServer(async (request, response) => {
    if (request.url === '/json' && failures-- > 0) return void response.writeHead(503).end();
    heard[request.url].push(await json(request));
    if (request.url !== '/silent-marker') response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    const urls = Object.fromEntries(
      Object.keys(heard).map((path) => [path.slice(1, 5), `http://127.0.0.1:${server.address().port}${path}\n`]),
    );
    const hook = (key, more) => policy(key, { webhook: { secretName: 'hooks', key, blockedAfter: '1s', ...more } });
    const space = await world.space();
    await world.sandbox.apply(
      'rollkeeper-system',
      object('v1', 'Secret', 'hooks', { stringData: urls }),
      hook('json'),
      hook('sile'),
      hook('slac', { format: 'slack', events: ['halted'], namespaces: [space.name] }),
      hook('else', { namespaces: ['elsewhere'] }),
    );
    const app = await space.deploy('web', { replicas: 2 });
    const events = () => heard['/json'].filter(({ namespace }) => namespace === space.name).map(({ event }) => event);
    await space.apply(budget('web', { minAvailable: 2 }));
    await app.edit('crash');
    await eventually(() => expect(events()).toEqual(['blocked']));
    await space.delete('policy/v1', 'PodDisruptionBudget', 'web');
    await eventually(() => expect(events()).toContain('halted'));
    for (const value of ['a', 'b', 'c']) await app.edit(value).then(() => app.runs(value));
    await app.edit('d');
    await eventually(() =>
      expect(events()).toEqual(['blocked', 'halted', 'finished', 'finished', 'finished', 'flapping']),
    );

    const link = `https://temporal.example.com/namespaces/default/workflows/${encodeURIComponent(app.id)}/`;
    expect(heard['/json'].at(-1)).toMatchObject({
      target: 'deployment/web',
      reason: 'Flapping',
      link: expect.stringContaining(link),
    });
    expect(heard['/slack']).toEqual([
      { text: expect.stringMatching(/^<https:.*\|deployment\/web in .*> is Halted \(CrashLoop\)/) },
    ]);
    expect(heard['/elsewhere']).toEqual([]);
    await eventually(() => expect(world.logs).toContain('did not answer'));
    expect(world.logs).not.toContain('silent-marker');
  } finally {
    server.close().closeAllConnections();
  }
});
