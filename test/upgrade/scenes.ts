/** Each scene takes workflows through some of their waits. */
import { expect } from 'expect';
import { addNodePool, onPool } from '../../deploy/sandbox/aws/node-pool.js';
import { budget, configMap, oneToANode, policy, workload } from '../../deploy/sandbox/objects.js';
import { carryOutUpdate } from '../support/eks.js';
import { Pool } from '../support/nodepool.js';
import { eventually, sleep } from '../support/process.js';
import { ManifestSet } from '../support/sets.js';

const frozen = (v, metadata) => ({ ...configMap('frozen', { v }, metadata), immutable: true });
const HELD = { finalizers: ['example.com/hold'] };
const NEVER = [{ cron: '0 0 29 2 *', duration: '1s' }];
const annotations = (key, value) => ({ annotations: { [`autoapply.io/${key}`]: value } });

async function withPolicy(space, spec, scene) {
  await space.apply(policy('scene', spec));
  await scene();
  await space.delete('autoapply.io/v1alpha1', 'AutoApplyConfig', 'scene');
}

/** Leaves a paused restart with pinned pods, and an apply between its delete and its create. */
export async function leaveWorkUnfinished(space) {
  const windows = [{ cron: '* * * * *', duration: '1h', timeZone: 'Europe/Berlin' }];
  await space.apply(policy('house', { excludePods: ['^db-'], maxConcurrentRollouts: 10, windows }));
  await withPolicy(space, { canary: true }, async () => {
    const app = await space.deploy('web');
    await app.edit('crash');
    await app.reaches('CrashLoop');
    await app.signal('pause');
    await app.reaches('PauseRequested');
  });
  const set = new ManifestSet(space);
  await set.apply([frozen('1', HELD), configMap('retired', {})]);
  await set.start([frozen('2')], { force: true, prune: true });
  await set.rollout.reaches('Finalizers');
}

/** Leaves an edit that has failed in its first stage and been withdrawn there, and a tenant that has no workflow. */
export async function leaveStagesHalted(world) {
  const names = ['first', 'last'];
  const stages = names.map((name) => ({ name, namespaceSelector: { matchLabels: { stage: name } } }));
  await world.sandbox.apply('', policy('stages', { stages }));
  const deploy = async (stage) => {
    const space = await world.space({ labels: { stage, 'autoapply.io/versioned-config': 'true' } }, stage);
    const app = await space.deploy('tenant', { replicas: 2 });
    await eventually(async () => expect((await space.client.revisions('cm/tenant'))[0].lastGood).toBe(true));
    return app;
  };
  const [first, last] = await Promise.all(names.map(deploy));
  await Promise.all([first.edit('crash'), last.edit('crash')]);
  await Promise.all([first.space.change('tenant').reaches('RolledBack'), last.reaches('StageFailed')]);
}

async function steering(space, keep) {
  const app = await space.deploy('web', { config: 'shared', ...annotations('debounce', '3s') });
  await space.apply(budget('web', { minAvailable: 4 }));
  await app.edit('2');
  await keep(app, 'Debouncing');
  for (const [signal, reason] of [
    ['resume', 'DisruptionBudget'],
    ['pause', 'PauseRequested'],
    ['cancel', 'CancelRequested'],
  ]) {
    await eventually(() => space.change().signal(signal));
    await Promise.all([keep(app, reason), keep(space.change(), reason)]);
  }
  await space.client.restart(app.target, { yolo: true });
  await keep(app, 'Rushed');
}

async function troubles(space, keep) {
  const app = await space.deploy('web', { config: 'shared', replicas: 2, ...annotations('health-timeout', '12s') });
  await app.edit('broken');
  for (const reason of ['AwaitingReplacements', 'HealthTimeout']) await keep(app, reason);
  await space.delete('v1', 'ConfigMap', 'shared');
  await keep(app, 'MissingSource');
  await app.edit('2');
  await Promise.all([keep(app, 'Restarted'), keep(space.change(), 'Restarted')]);
  for (const value of ['3', '4']) await app.edit(value).then(() => app.runs(value));
  await app.edit('5');
  await keep(app, 'Flapping');
  await app.signal('resume');
  await app.runs('5');
}

async function gates(space, keep) {
  const [first, second, late] = await space.deployAll([
    { name: 'a' },
    { name: 'b', ...annotations('after', 'deployment/a') },
    { name: 'c', ...annotations('windows', JSON.stringify(NEVER)) },
  ]);
  const other = await space.deploy('d', { config: 'shared', replicas: 2 });
  await withPolicy(space, { canary: true, canarySoak: '1h' }, async () => {
    await first.edit('2');
    await Promise.all([
      keep(other, 'AwaitingCanary'),
      keep(second, 'AwaitingPredecessor'),
      keep(late, 'OutsideWindow'),
    ]);
    await first.edit('crash');
    await Promise.all([keep(first, 'CrashLoop'), keep(other, 'CanaryFailed'), keep(space.change(), 'CrashLoop')]);
    await space.change().signal('cancel');
  });
}

async function queue(space, keep, keepLatest) {
  const [holder, waiter] = await Promise.all(['a', 'b'].map((name) => space.deploy(name, { replicas: 2 })));
  await withPolicy(space, { maxConcurrentRollouts: 1, webhook: { secretName: 'absent' } }, async () => {
    await holder.edit('broken');
    await holder.reaches('AwaitingReplacements');
    await waiter.edit('2');
    await keep(waiter, 'Queued');
    await holder.signal('cancel');
    await waiter.runs('2');
    await keepLatest('notify');
  });
}

async function undoing(space, keep) {
  const app = await space.deploy('web', { config: 'shared' });
  await withPolicy(space, { canary: true, rollback: 'Auto' }, async () => {
    await eventually(async () => expect((await space.client.revisions('cm/shared'))[0].snapshot).toBeDefined());
    await app.edit('crash');
    await keep(space.change(), 'RolledBack');
    await app.runs('1');
    await space.client.wait('cm/shared');
    await app.edit('crash');
    await keep(app, 'KnownBad');
    await app.edit('1');
  });
}

async function refreshing(space, keep, keepLatest) {
  const { aws } = space.sandbox;
  const group = addNodePool(space.sandbox, 'pool', { hook: 'drain' });
  await space.deploy('web', { replicas: 1, pod: onPool('pool') });
  await space.apply(budget('web', { minAvailable: 1 }));
  const request = async (name, options) => space.rollout((await space.client.refreshNodes(`asg/${name}`, options)).id);
  const mishaps = ['lose'];
  aws.saboteurs.add(({ form }) => (form.Action === 'StartInstanceRefresh' ? mishaps.pop() : undefined));

  await space.client.previewRefresh('asg/pool');
  await keepLatest('previewRefresh');
  const rollout = await request(group.name, { drainHook: 'drain' });
  await keep(rollout, 'Draining');
  await keepLatest('startRefresh');
  await rollout.signal('yolo');
  await keep(rollout, 'Refreshed');
  await keep(await request(group.name), 'Cooldown');
  await rollout.signal('pause');
  await keep(rollout, 'PauseRequested');

  aws.addGroup('busy', { held: true }).start();
  await keep(await request('busy'), 'OtherRefresh');
  const slow = aws.addGroup('slow', { held: true });
  await withPolicy(space, { windows: NEVER }, async () =>
    keep(await sleep(500).then(() => request('slow')), 'OutsideWindow'),
  );
  const cancelled = space.rollout('refresh:default::asg:slow');
  await cancelled.signal('resume');
  await keep(cancelled, 'Refreshing');
  await cancelled.signal('cancel');
  await keep(cancelled, 'CancelRequested');
  expect(slow.refreshes).toHaveLength(1);
}

async function badImages(space, keep) {
  const group = addNodePool(space.sandbox, 'tried', { size: 2 });
  await space.deploy('api', { replicas: 2, pod: { ...onPool('tried'), ...oneToANode('api') } });
  group.image = 'ami-crashing-api';
  await keep(space.rollout((await space.client.refreshNodes('asg/tried')).id), 'NotReady');

  const managed = space.sandbox.aws.eks.manage('shop', 'a', addNodePool(space.sandbox, 'managed', { size: 1 }));
  const update = space.rollout((await space.client.refreshNodes('nodegroup/shop/a')).id);
  await carryOutUpdate(space.sandbox, managed, 'ami-new');
  await keep(update, 'Refreshed', 'nodegroup');

  const pool = await Pool.start(space.world, 'drifted', { space });
  await pool.drift('ami-new');
  await pool.refresh();
  await keep(pool.rollout, 'Refreshed', 'nodepool');
}

async function applying(space, keep, keepLatest) {
  const set = new ManifestSet(space);
  await set.preview([frozen('1')]);
  await keepLatest('previewApply');
  await set.apply([frozen('1', HELD), configMap('retired', {})]);
  await keepLatest('checkApply');
  await set.start([frozen('2'), workload('Deployment', 'web', { replicas: 1 })], { force: true, prune: true });
  await keep(set.rollout, 'Finalizers');
  await space.patch('v1', 'ConfigMap', 'frozen', { metadata: { finalizers: null } });
  await keep(set.rollout, 'AwaitingReady');
  await set.rollout.signal('pause');
  await keep(set.rollout, 'PauseRequested');
  await space.apply(configMap('web', { v: '1' }));
  await set.rollout.signal('resume');
  await keep(set.rollout, 'Applied');
}

export const SCENES = [steering, troubles, gates, queue, undoing, refreshing, badImages, applying];
