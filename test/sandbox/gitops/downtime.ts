import { expect, test } from '@jest/globals';
import { installRoles } from '../../support/chart.js';
import { argoHealth } from '../../support/health-checks.js';
import { eventually } from '../../support/process.js';
import { deploy, sourceOf, startWorker, toolsSay, tracesOn, world } from './world.js';

// It leaves a worker without the flag, and so runs last.
test('with no worker an edit stays Progressing, and one without the flag takes its verdicts off', async () => {
  const app = await deploy();
  const { space } = app;
  await world.killWorker();
  expect(toolsSay(await sourceOf(space))).toEqual(['Healthy', 'Healthy']);
  await app.edit('2');
  const edited = await sourceOf(space);
  expect(toolsSay(edited)).toEqual(['Progressing', 'Progressing']);
  expect(argoHealth(edited).message).toContain('no worker runs with --report-health');
  const annotate = (value) =>
    space.patch('v1', 'ConfigMap', 'web', { metadata: { annotations: { 'autoapply.io/report-health': value } } });
  expect(toolsSay(await annotate('false'))).toEqual(['Healthy', 'Healthy']);
  await annotate(null);

  await installRoles(world.sandbox, {});
  await startWorker('--report-health=false', '--versioned-config=false');
  expect((await space.event('web', 'HealthNotReported')).message).toContain('reportHealth.cleanUp');
  await installRoles(world.sandbox, { reportHealth: { cleanUp: true } });
  await eventually(async () => expect(tracesOn(await sourceOf(space))).toEqual([]));
  expect(toolsSay(await sourceOf(space))).toEqual(['Healthy', 'Healthy']);
});
