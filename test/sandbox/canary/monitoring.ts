import { expect, test } from '@jest/globals';
import { readDashboard } from '../../support/dashboard.js';
import { eventually } from '../../support/process.js';
import { world } from './world.js';

const query = async (query) => (await world.prometheus.get('query', { query })).result;

test.concurrent('alerts name the workload, and last past a cancel until its pods are mended', async () => {
  const space = await world.space();
  // A cancel would take an extra pod away.
  const annotations = { 'autoapply.io/strategy': 'evict' };
  const [web, other] = await space.deployAll([
    { name: 'web', replicas: 4, annotations },
    { name: 'other', annotations },
  ]);
  const blocked = await space.deploy('blocked');
  await blocked.block();
  await Promise.all([web.edit('crash'), blocked.edit('2')]);

  const alerts = async () =>
    (await world.prometheus.get('alerts')).alerts.filter(({ labels }) => labels.namespace === space.name);
  const raised = async () => (await alerts()).map(({ labels }) => `${labels.alertname} ${labels.workload}`).sort();
  const series = async (name) =>
    (await query(`rollkeeper_${name}{namespace="${space.name}",workload="deployment/web"}`)).map(
      ({ metric, value }) => metric.reason ?? value[1],
    );
  const expected = ['RollkeeperRolloutHalted deployment/web', 'RollkeeperRolloutStuck deployment/blocked'];
  await eventually(async () => {
    expect([await series('stuck_restart'), await series('failing_pods')]).toEqual([['CrashLoop'], ['1']]);
    expect(await raised()).toEqual(expected);
    expect((await alerts()).map(({ annotations }) => annotations.description)).toContainEqual(
      expect.stringContaining(`rollkeeper explain deployment/web -n ${space.name}`),
    );
  });

  await eventually(async () => {
    const panels = await readDashboard(world.prometheus, { namespace: space.name });
    // The first shows only the watches that are in trouble. stages/failing.ts fills the others.
    expect(Object.keys(panels).filter((title) => panels[title].length === 0)).toEqual([
      'Undone',
      'Staged changes that stand still',
      'Watches',
    ]);
    expect([panels.Halted, panels['Halted rollouts'], panels['Blocked and held']]).toMatchObject([
      [{ workload: 'deployment/web', reason: 'CrashLoop' }],
      [{ value: 1 }],
      [{ workload: 'deployment/blocked', reason: 'DisruptionBudget' }],
    ]);
  });

  await web.signal('cancel');
  await web.reaches('CancelRequested');
  const rules = async () => (await world.prometheus.get('rules')).groups.flatMap(({ rules }) => rules);
  const halted = (await rules()).find(({ name }) => name === 'RollkeeperRolloutHalted');
  await eventually(async () => {
    expect([await series('stuck_restart'), await series('failing_pods')]).toEqual([[], ['1']]);
    expect((await query(halted.query)).map(({ metric }) => metric)).toContainEqual({
      namespace: space.name,
      workload: 'deployment/web',
    });
  });

  await Promise.all([web.edit('1'), blocked.unblock()]);
  await Promise.all([web.runs('1'), blocked.runs('2')]);
  await eventually(async () => expect(await raised()).toEqual([]));
  expect([other.removed, new Set((await rules()).map(({ health }) => health))]).toEqual([[], new Set(['ok'])]);
});
