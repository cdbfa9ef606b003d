import { dirname } from 'node:path';
import { expect, test } from '@jest/globals';
import { configMap, podTemplate, workload } from '../../../deploy/sandbox/objects.js';
import { programPath } from '../../../deploy/sandbox/programs.js';
import { run } from '../../support/process.js';
import { world } from './world.js';

const it = test.concurrent;
const R = 'reloader.stakater.com';
const AUTO = { [`${R}/auto`]: 'true' };
const WAVE = { 'wave.pusher.com/update-on-config-change': 'true' };

const idle = (name, options) => workload('Deployment', name, { replicas: 0, config: 'web', ...options });

it("Reloader's annotations are read by its rules: per kind, and past the values that it skips", async () => {
  const space = await world.space();
  const app = await space.deploy('web-config', {
    replicas: 2,
    annotations: { [`secret.${R}/reload`]: 'tls(', [`configmaps.exclude.${R}/reload`]: 'old-.*' },
    podAnnotations: { [`configmap.${R}/reload`]: 'web|api' },
  });
  await app.edit('2');
  await app.runs('2');
  await space.event('web-config', 'InvalidAnnotation');
});

it('explain -A says what will become of each annotated workload', async () => {
  const [space, system] = [await world.space(), await world.space({}, 'kube-system')];
  const job = { spec: { template: podTemplate('nightly', { pod: { restartPolicy: 'Never' } }) } };
  await system.apply(idle('logs', { annotations: AUTO }));
  await space.deploy('disk-csi-node', { replicas: 1, config: 'web', annotations: AUTO });
  await space.apply(
    idle('plain'),
    idle('web', { podAnnotations: AUTO }),
    idle('listed', { annotations: { [`secret.${R}/reload`]: 'tls-.*' } }),
    idle('off', { annotations: { [`${R}/auto`]: 'false' } }),
    idle('far', { annotations: { ...WAVE, 'wave.pusher.com/extra-secrets': 'elsewhere/tls' } }),
    {
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { name: 'nightly', annotations: AUTO },
      spec: { schedule: '@daily', suspend: true, jobTemplate: job },
    },
  );

  const { workloads } = await space.client.explainMigration();
  const said = (text) => expect.arrayContaining([expect.stringContaining(text)]);
  expect(workloads).toMatchObject([
    { workload: 'cronjob/nightly', restarts: 'never', notes: said('runs to completion') },
    { workload: 'deployment/disk-csi-node', restarts: 'never', notes: said('-csi-') },
    { workload: 'deployment/far', tools: ['Wave'], restarts: 'held', notes: said('elsewhere/tls') },
    { workload: 'deployment/listed', restarts: 'yes', follows: ['secret/tls-.*'], notes: said('--watch-secrets') },
    { workload: 'deployment/off', restarts: 'never', notes: said('do not select configmap/web') },
    { workload: 'deployment/web', tools: ['Reloader'], restarts: 'yes', follows: ['configmap/web'], notes: [] },
  ]);
  const { stdout } = await world.cli(['explain', '-A']);
  expect(stdout).toMatch(/^kube-system +deployment\/logs +Reloader +never$[^]*namespace kube-system is excluded/m);
  expect(stdout).toMatch(new RegExp(`^${space.name} +deployment/web +Reloader +yes +configmap/web$`, 'm'));
});

it('what the old tools left behind is flagged, and the commands that are advised mend it', async () => {
  const space = await world.space();
  const held = idle('held');
  await space.apply(
    configMap('web', {}),
    idle('paused', { annotations: { ...AUTO, [`deployment.${R}/paused-at`]: 'noon' }, spec: { paused: true } }),
    idle('by-hand', { annotations: AUTO, spec: { paused: true } }),
    idle('pending', {
      annotations: { ...WAVE, 'wave.pusher.com/scheduling-disabled': 'batch' },
      pod: { schedulerName: 'wave.pusher.com/invalid' },
    }),
    { ...held, metadata: { name: 'held', finalizers: ['example.test/keep', 'wave.pusher.com/finalizer'] } },
  );
  const leftovers = async () => (await space.client.explainMigration()).workloads.flatMap((one) => one.leftovers);
  const commands = (await leftovers()).map((text) => /kubectl .*/.exec(text)[0]);
  expect(commands).toHaveLength(3);
  const env = { ...world.sandbox.env, PATH: `${dirname(await programPath('kubectl'))}:${process.env.PATH}` };
  expect(await run(['sh', '-ec', commands.join('\n')], { env })).toMatchObject({ code: 0 });

  expect(await leftovers()).toEqual([]);
  expect((await space.get('apps/v1', 'Deployment', 'pending')).spec.template.spec.schedulerName).toBe('batch');
  expect((await space.get('apps/v1', 'Deployment', 'held')).metadata.finalizers).toEqual(['example.test/keep']);
});
