import { expect } from 'expect';
import pMap from 'p-map';
import { configMap, policy, workload } from '../../deploy/sandbox/objects.js';
import { HISTORIES, RECORDS, STAGED_CHANGES } from '../../kube/resources.js';
import { eventually, MAIN, run, sleep } from '../support/process.js';
import { memoryOf, repeat, report, spread, WAITS, withWorld } from './measure.js';

const SIZES = { canary: 5, early: 45, rest: 450 };
const PATIENCE = 1_800_000;
const TENANTS = Object.entries(SIZES).flatMap(([stage, size]) =>
  Array.from({ length: size }, (_, n) => ({ stage, name: `${stage}-${n}` })),
);
const each = (work, tenants = TENANTS) => pMap(tenants, work, { concurrency: 6 });
const seconds = (milliseconds) => `${(milliseconds / 1000).toFixed(1)} s`;

/** The worker and the policy have their defaults. Each tenant has a Deployment of two. */
export const stages = ({ runs }) =>
  withWorld(
    async (world) => {
      const { sandbox } = world;
      const { api, kubelet } = sandbox;
      const stages = Object.keys(SIZES).map((name) => ({ name, namespaceSelector: { matchLabels: { stage: name } } }));
      await sandbox.apply('', policy('stages', { stages }));
      await each(async ({ name, stage }) => {
        await sandbox.createNamespace(name, { labels: { stage } });
        await sandbox.apply(name, configMap('app', { v: '1', name }), workload('Deployment', 'app', { replicas: 2 }));
      });
      await eventually(() => expect(kubelet.pods.list().filter(({ serving }) => serving).length).toBe(1000), PATIENCE);
      const { daemon } = await world.startWorker();
      await eventually(async () => expect((await api.list(HISTORIES, '')).length).toBe(500), PATIENCE);
      await sleep(10_000);

      let firstPodAt;
      kubelet.pods.subscribe((pod, { before }) => void (before || (firstPodAt ??= Date.now())));
      /** The first stage is written last, which is the worst order. Returns how long after its debounce a pod began. */
      const edit = async (v) => {
        firstPodAt = undefined;
        let writtenAt;
        const began = Date.now();
        await each(async ({ name, stage }) => {
          await sandbox.apply(name, configMap('app', { v, name }));
          if (stage === 'canary') writtenAt ??= Date.now();
        }, TENANTS.toReversed());
        await eventually(() => expect(firstPodAt).toBeDefined(), PATIENCE);
        report('500 writes', seconds(writtenAt - began));
        report('  first pod, after the debounce', seconds(firstPodAt - writtenAt - WAITS.default.debounce));
        return writtenAt;
      };
      const reaches = (reason) =>
        eventually(async () => {
          await sleep(1000);
          const changes = await api.list(STAGED_CHANGES, '');
          expect(changes.map(({ status }) => [status?.reason, status?.progress.total])).toContainEqual([reason, 500]);
        }, PATIENCE);
      const timeList = async (label) => {
        const list = async (args) => {
          const start = performance.now();
          const { code, stdout, stderr } = await run([process.execPath, MAIN, ...args], { env: sandbox.env });
          expect([code, stderr, stdout.includes('configmap/app')]).toEqual([0, '', true]);
          return (performance.now() - start) / 1000;
        };
        report(`  list -A, ${label}`, spread(await repeat(runs, () => list(['list', '-A'])), 's'));
      };
      const peak = () => report("  the worker's peak RSS so far", `${memoryOf(daemon, 'VmHWM').toFixed(0)} MiB`);

      const brokenAt = await edit('crash');
      await reaches('StageFailed');
      await eventually(
        async () => expect((await api.list(RECORDS, '')).every(({ status }) => status.phase === 'Halted')).toBe(true),
        PATIENCE,
      );
      report('  a bad edit: all 500 shown as halted', seconds(Date.now() - brokenAt));
      const touched = new Set(
        kubelet.pods
          .list()
          .flatMap(({ uid, namespace }) => (kubelet.configs.get(uid)?.['app/v'] === 'crash' ? namespace : [])),
      );
      report('  namespaces with a pod on it', `${touched.size}`);
      await sleep(5000);
      await timeList('with 500 halted');
      peak();

      const fixedAt = await edit('2');
      await eventually(
        async () => expect(await api.list(RECORDS, 'rest-0')).toMatchObject([{ status: { reason: 'AwaitingStage' } }]),
        PATIENCE,
      );
      await eventually(
        () =>
          expect(
            kubelet.pods
              .list()
              .some(
                ({ uid, namespace }) => namespace.startsWith('rest') && kubelet.configs.get(uid)?.['app/v'] === '2',
              ),
          ).toBe(true),
        PATIENCE,
      );
      await timeList('while the last stage rolls');
      await reaches('Restarted');
      report('  its fix: through all stages', seconds(Date.now() - fixedAt));
      await sleep(5000);
      await timeList('after it');
      peak();
    },
    { waits: 'default', nodes: 16 },
  );
