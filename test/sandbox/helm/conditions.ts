import { expect, test } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { API_VERSION } from '../../../model/kube/object.js';
import { folderOf } from '../../support/files.js';
import { eventually } from '../../support/process.js';
import { world } from './world.js';

const QUICK = { 'autoapply.io/min-ready': '0s', 'autoapply.io/debounce': '200ms' };
const chartOf = (object) =>
  folderOf({ 'Chart.yaml': { apiVersion: 'v2', name: 'one', version: '1.0.0' }, 'templates/one.yaml': object });

/** kubectl takes a condition only if it is of the object's generation. */
async function awaitCondition(space, target, condition) {
  const args = ['wait', target, `--for=condition=${condition}`, '--timeout=120s', '-n', space.name];
  expect(await world.tool('kubectl', ...args)).toMatchObject({ code: 0 });
}

test.concurrent('a record is Reconciling, Stalled and Ready with its rollout, at its own generation', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { replicas: 2, annotations: { ...QUICK, 'autoapply.io/strategy': 'evict' } });
  const shows = async (condition, reason) => {
    await app.reaches(reason);
    await awaitCondition(space, 'restartrecord/deployment-web', condition);
    const { metadata, status } = await app.record();
    expect([status.observedGeneration, status.conditions.filter((one) => one.status === 'True')]).toMatchObject([
      metadata.generation,
      [{ type: condition, reason, message: status.message }],
    ]);
    return status.conditions[0];
  };
  await app.block();
  await app.edit('2');
  await shows('Reconciling', 'DisruptionBudget');
  await app.unblock();
  await app.runs('2');
  const ready = await shows('Ready', 'Restarted');

  await space.patch(API_VERSION, 'RestartRecord', 'deployment-web', { spec: { pendingRequests: [] } });
  expect(await shows('Ready', 'Restarted')).toMatchObject({ lastTransitionTime: ready.lastTransitionTime });
  // As an earlier release left it.
  const status = { conditions: null, observedGeneration: null };
  await space.patch(API_VERSION, 'RestartRecord', 'deployment-web', { status });
  await shows('Ready', 'Restarted');

  await app.edit('crash');
  await app.reaches('CrashLoop');
  await awaitCondition(space, 'restartrecord/deployment-web', 'Stalled');
});

test.concurrent("Helm 4's wait follows a record that asks for a restart", async () => {
  const space = await world.space();
  const app = await space.deploy('web', { replicas: 1, annotations: QUICK });
  const { uids } = app;
  const spec = {
    workload: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
    pendingRequests: [{ control: 'restart' }],
  };
  const chart = chartOf({ apiVersion: API_VERSION, kind: 'RestartRecord', metadata: { name: 'deployment-web' }, spec });
  expect(await world.tool('helm', 'install', 'one', chart, '--wait', '-n', space.name)).toMatchObject({ code: 0 });
  expect((await app.record()).status.reason).toBe('Restarted');
  await eventually(() => expect(app.uids).not.toContain(uids[0]));
});

// An invalid policy holds every rollout, so this is not among the concurrent tests.
test("Helm 4's wait fails on an invalid AutoApplyConfig with the cause, and passes a valid one", async () => {
  const space = await world.space();
  const deploy = (spec) =>
    world.tool('helm', 'upgrade', '--install', 'one', chartOf(policy('mine', spec)), '--wait', '-n', space.name);
  expect(await deploy({ excludePods: ['('] })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/status: Failed, message: All restarts are held.*excludePods/),
  });
  await awaitCondition(space, 'autoapplyconfig/mine', 'Ready=false');
  expect(await deploy({ excludePods: ['^never$'] })).toMatchObject({ code: 0 });
  await awaitCondition(space, 'autoapplyconfig/mine', 'Ready');
});
