import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { budget, configMap } from '../../../deploy/sandbox/objects.js';
import { eventually, MAIN, SHORT_LIVED } from '../../support/process.js';
import { world } from './world.js';

const it = test.concurrent;

/** Each brings a rollout to one phase, where it stays. */
const PHASES = {
  Pending: { reasons: ['Debouncing'], options: { annotations: { 'autoapply.io/debounce': '1h' } } },
  Rolling: { reasons: ['Replacing', 'AwaitingReplacements'], value: 'broken', evicted: 2 },
  Blocked: { reasons: ['DisruptionBudget'], before: (space) => space.apply(budget('web', { minAvailable: 4 })) },
  Halted: { reasons: ['CrashLoop'], value: 'crash', evicted: 2 },
};

async function inPhase(phase) {
  const { reasons, options, before, value = '2', evicted = 0 } = PHASES[phase];
  const space = await world.space();
  const app = await space.deploy('web', options);
  await before?.(space);
  await app.edit(value);
  await app.reaches(...reasons);
  await eventually(() => expect(app.removed).toHaveLength(evicted));
  return app;
}

const temporal = (app, ...args) => world.tool('temporal', 'workflow', ...args, '--workflow-id', app.id);

it.each(Object.keys(PHASES))('pause, resume and cancel work while %s', async (phase) => {
  const app = await inPhase(phase);
  await app.signal('pause');
  await app.reaches('PauseRequested');
  await app.signal('resume');
  await eventually(async () => expect(await app.status()).toMatchObject({ phase }));
  await app.signal('cancel');
  await app.reaches('CancelRequested');
  await app.space.event('web', 'RolloutCancelled');
  expect(app.removed).toHaveLength(PHASES[phase].evicted ?? 0);
});

it.each(Object.keys(PHASES))('yolo deletes all stale pods while %s', async (phase) => {
  const app = await inPhase(phase);
  await app.signal('yolo');
  await app.reaches('Rushed');
  await eventually(() => expect(app.values()).toEqual(Array(4).fill(PHASES[phase].value ?? '2')));
  expect(app.removed).toHaveLength(4);
});

it('a paused rollout takes no further batch until it is resumed', async () => {
  const app = await inPhase('Rolling');
  expect(await app.space.cli('pause', 'deploy/web')).toMatchObject({ code: 0 });
  await app.reaches('PauseRequested');
  await app.edit('3');
  await world.caughtUp();
  expect(app.removed).toHaveLength(2);
  expect(await app.space.cli('resume', 'Deployments/web')).toMatchObject({ code: 0 });
  await app.runs('3');
});

it('a value that was cancelled and undone is rolled out when it comes again', async () => {
  const app = await inPhase('Blocked');
  await app.signal('cancel');
  await app.reaches('CancelRequested');
  await app.edit('1');
  await app.space.delete('policy/v1', 'PodDisruptionBudget', 'web');
  await eventually(async () =>
    expect((await app.space.get('autoapply.io/v1alpha1', 'RestartRecord', 'deployment-web')).spec).not.toHaveProperty(
      'cancelled',
    ),
  );
  await app.edit('2');
  await app.runs('2');
});

it('a cancel stands through unread edits, and ends with the next change or a restart', async () => {
  const space = await world.space();
  const container = { envFrom: [], env: [{ name: 'V', valueFrom: { configMapKeyRef: { name: 'web', key: 'v' } } }] };
  const app = await space.deploy('web', { container });
  await space.apply(budget('web', { minAvailable: 4 }));
  for (const [value, lift] of [
    ['2', () => app.edit('3')],
    ['4', () => space.client.restart('deploy/web')],
  ]) {
    const shown = async () => (await app.record())?.status.revision;
    const before = await shown();
    await app.edit(value);
    // A cancel covers only the revision that the rollout shows.
    await eventually(async () => expect(await shown()).not.toBe(before));
    await app.reaches('DisruptionBudget');
    await app.signal('cancel');
    await app.reaches('CancelRequested');
    await app.edit(value, { unread: 'x' });
    await world.caughtUp();
    expect(await app.status()).toMatchObject({ phase: 'Cancelled' });
    await lift();
    await app.reaches('DisruptionBudget');
  }
});

it("Temporal's own CLI can query, signal and cancel, and the UI gets a summary and details", async () => {
  const app = await inPhase('Blocked');
  const { stdout } = await temporal(app, 'query', '--type', 'status', '--output', 'json');
  expect(JSON.parse(stdout).queryResult[0]).toMatchObject({
    phase: 'Blocked',
    reason: 'DisruptionBudget',
    progress: { done: 0, total: 4 },
  });
  const handle = world.temporal.workflow.getHandle(app.id);
  expect(await (await handle.describe()).staticSummary()).toBe(`Restart deployment/web in ${app.space.name}`);
  expect((await handle.query('__temporal_workflow_metadata')).currentDetails).toMatch(
    /\*\*Blocked\*\*.*0 of 4 done.*budget web/s,
  );

  await temporal(app, 'signal', '--name', 'pause');
  await app.reaches('PauseRequested');
  await temporal(app, 'cancel');
  expect(await handle.result()).toMatchObject({ phase: 'Cancelled' });
});

it('a terminated rollout is started again', async () => {
  const app = await inPhase('Blocked');
  await temporal(app, 'terminate');
  await app.space.delete('policy/v1', 'PodDisruptionBudget', 'web');
  await app.runs('2');
  expect(app.removed).toHaveLength(4);
});

/** Keeps the replacements of these pods unready. Returns what lets them get ready. */
function holdReplacements(app, names) {
  const { kubelet } = world.sandbox;
  const old = app.uids;
  const isHeld = ({ namespace, name, uid, node }) =>
    namespace === app.space.name && names.includes(name) && !old.includes(uid) && node !== undefined;
  const unsubscribe = kubelet.pods.subscribe((_, { after }) => {
    if (after && isHeld(after)) void kubelet.setHealth(after, 'unready');
  });
  return () => {
    unsubscribe();
    return Promise.all(app.pods.filter(isHeld).map((pod) => kubelet.setHealth(pod, 'ready')));
  };
}

it('restart --wait shows progress, and list and status tell of it afterwards', async () => {
  const space = await world.space();
  const app = await space.deploy('web', {
    kind: 'StatefulSet',
    readyAfter: '2s',
    spec: { podManagementPolicy: 'Parallel' },
    annotations: { 'autoapply.io/max-unavailable': '50%' },
  });
  const preview = await space.cli('restart', 'sts/web', '--dry-run');
  expect([preview.stdout, app.removed]).toEqual([expect.stringMatching(/4 pods would restart.*2 \+ 2/s), []]);

  // The CLI polls, so the second batch lasts until it has been shown.
  const release = holdReplacements(app, ['web-0', 'web-1']);
  const args = [...SHORT_LIVED, MAIN, 'restart', 'sts/web', '--wait', '-n', space.name];
  const waiting = promisify(execFile)(process.execPath, args, { env: world.sandbox.env });
  let stderr = '';
  waiting.child.stderr.on('data', (chunk) => (stderr += chunk));
  const [{ stdout }] = await Promise.all([
    waiting,
    eventually(() => expect(stderr).toMatch(/Rolling.*2\/4/)).finally(release),
  ]);
  expect([waiting.child.exitCode, stdout]).toEqual([0, expect.stringContaining('Completed (Restarted), 4/4')]);
  expect([app.batches, app.lowest]).toEqual([[2, 2], 2]);
  await eventually(async () =>
    expect((await space.cli('list')).stdout).toMatch(/statefulset\/web +Completed +Restarted +4\/4 +4\/4/),
  );
  expect(JSON.parse((await world.cli(['list', '-A', '-o', 'json'])).stdout)).toContainEqual(
    expect.objectContaining({ id: app.id }),
  );
  expect((await space.cli('status', 'statefulset/web', '-o', 'yaml')).stdout).toContain('phase: Completed');
  expect(await space.cli('cancel', 'sts/web')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already ended'),
  });
});

it('restart --wait exits 1 when the rollout halts, and status --watch follows it to its end', async () => {
  const app = await inPhase('Halted');
  expect(await app.space.cli('restart', 'deploy/web', '--wait')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('Halted'),
  });
  const watching = app.space.cli('status', 'deploy/web', '--watch');
  await app.edit('3');
  expect((await watching).stdout).toMatch(/Completed \(Restarted\).*\n$/);
});

it('restart configmap/NAME --yolo restarts its consumers past their budgets, and no others', async () => {
  const space = await world.space();
  const [a, b, other] = await Promise.all([
    space.deploy('a', { config: 'shared' }),
    space.deploy('b', { config: 'shared' }),
    space.deploy('other'),
  ]);
  await space.apply(budget('a', { minAvailable: 4 }));
  expect(await space.cli('restart', 'cm/shared', '--yolo', '--wait')).toMatchObject({ code: 0 });
  await eventually(() => expect([a, b, other].map((app) => app.removed.length)).toEqual([4, 4, 0]));
});

it('plan lists pods, keys, batches, budgets and exclusions, and changes nothing', async () => {
  const space = await world.space();
  const data = { v: '1', w: '1' };
  const container = { envFrom: [], env: [{ name: 'W', valueFrom: { configMapKeyRef: { name: 'web', key: 'w' } } }] };
  const [app] = await Promise.all([
    space.deploy('web', { replicas: 5, data }),
    space.deploy('coredns', { config: 'web', data, replicas: 1 }),
    space.deploy('bystander', { config: 'web', data, replicas: 1, container }),
  ]);
  await space.apply(budget('guard', { minAvailable: 5 }, 'web'));
  const input = `\uFEFF# new\r\n---\r\n${JSON.stringify(configMap('web', { ...data, v: 'hush' }))}\r\n---\r\n`;
  const plan = (...more) => world.cli(['plan', '-f', '-', '-n', space.name, ...more], { input });

  expect(JSON.parse((await plan('-o', 'json')).stdout).workloads).toMatchObject([
    { workload: 'deployment/coredns', pods: [], excluded: [{ why: expect.stringContaining('^coredns-') }] },
    {
      workload: 'deployment/web',
      pods: app.pods.map(({ name }) => name),
      causes: [{ source: 'configmap/web', keys: ['v'] }],
      batches: [2, 2, 1],
      blockedBy: ['guard'],
    },
  ]);
  const { stdout } = await plan();
  expect(stdout).toMatch(/5 pods would restart.*2 \+ 2 \+ 1.*PodDisruptionBudget guard/s);
  expect(stdout).not.toContain('hush');
  expect((await space.history('web')).spec.changes).toBe(0);
});

it('explain says what a workload reads, which pods are stale, and why nothing happens', async () => {
  const app = await inPhase('Blocked');
  const { stdout } = await app.space.cli('explain', 'deployment/web');
  expect(stdout).toMatch(/Blocked \(DisruptionBudget\).*configmap\/web +\(all\) +v/s);
  expect(stdout.match(/web-\S+ +stale /g)).toHaveLength(4);
});

test.concurrent('a request that comes before the first task of its workflow is heard', async () => {
  const app = await (await world.space()).deploy('web', { replicas: 2 });
  const workload = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: app.space.name, name: 'web' };
  const handle = await world.temporal.workflow.signalWithStart('restart', {
    workflowId: app.id,
    taskQueue: 'rollkeeper-default',
    args: [{ cluster: 'default', workload }],
    signal: 'resume',
    workflowExecutionTimeout: '2m',
  });
  await eventually(async () => expect((await handle.describe()).status.name).toBe('COMPLETED'));
});
