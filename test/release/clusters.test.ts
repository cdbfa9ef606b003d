import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Rollkeeper } from '../../client/index.js';
import { budget } from '../../deploy/sandbox/objects.js';
import { readClusterUid } from '../../worker/runtime/cluster-claim.js';
import { useWorld } from '../support/hooks.js';
import { examples } from '../support/manual.js';
import { eventually } from '../support/process.js';

// Two clusters that share the Temporal of the first. Each test goes on from the one before.
const first = useWorld({ nodes: 1 });
const second = useWorld({ nodes: 1, worker: false });
let firstUid, secondUid, edited, client;

const startSecond = (...flags) =>
  second.startWorker(flags, { env: { TEMPORAL_ADDRESS: first.sandbox.temporal.address }, detach: true });
const readiness = (worker, text) =>
  eventually(async () => expect(await (await fetch(`${worker.probes}/readyz`)).text()).toMatch(text));
const claim = () => first.temporal.workflow.getHandle('claim:default');
const owner = async () => (await claim().describe()).memo.clusterUid;

async function isRefused({ daemon }, holder) {
  await eventually(() => expect(daemon.exitCode).toBe(1));
  const log = readFileSync(daemon.logFile, 'utf8');
  expect(log).toMatch(new RegExp(`error: .*"default" belongs to another cluster.*--take-over-from ${holder}\n`));
}

beforeAll(async () => {
  [firstUid, secondUid] = await Promise.all([first, second].map(({ sandbox }) => readClusterUid(sandbox.api)));
  const temporal = { address: first.sandbox.temporal.address, namespace: 'default', tls: false };
  client = new Rollkeeper({ temporal });
});
afterAll(() => client.close());

test('a second cluster is refused before it polls, and starts none of the rollouts that it has due', async () => {
  const recorder = await second.startWorker(['--dry-run']);
  const space = await second.space();
  edited = await space.deploy('web', { replicas: 2 });
  await edited.edit('2');
  await space.recorded('web', 1);
  await recorder.daemon.stop();

  await isRefused(await startSecond(), firstUid);
  const request = { namespace: 'default', taskQueue: { name: 'rollkeeper-default' } };
  expect((await first.temporal.workflowService.describeTaskQueue(request)).pollers).toHaveLength(1);
  await expect(client.status(`restart:default:${space.name}:deployment:web`)).rejects.toThrow('no rollout');
  expect(await owner()).toBe(firstUid);
});

test('a worker claims its name again when the claim is lost', async () => {
  await claim().terminate();
  await eventually(async () => expect((await claim().describe()).status.name).toBe('RUNNING'));
  expect(await owner()).toBe(firstUid);
});

test('a name is taken over only from the cluster named', async () => {
  await isRefused(await startSecond('--take-over-from', secondUid), firstUid);
  expect(await second.cli(['worker', '--take-over-from', 'default'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("old cluster's kube-system"),
  });
});

test('a name moves once the old workers and their rollouts are gone, and does not move back', async () => {
  const old = await (await first.space({}, 'old')).deploy('web', { replicas: 2 });
  await old.space.apply(budget('web', { minAvailable: 2 }));
  await old.edit('2');
  await old.reaches('DisruptionBudget');
  const heir = await startSecond('--take-over-from', firstUid);
  await readiness(heir, 'a worker of that cluster has polled');

  // Temporal forgets its pollers, which saves the wait, and must not forget the claim.
  await first.worker.daemon.stop();
  await first.sandbox.killTemporal();
  await first.sandbox.startTemporal();
  await readiness(heir, /has left \d+ workflows? running/);
  expect(await owner()).toBe(firstUid);

  const advice = examples('sh').find((text) => text.startsWith('temporal workflow terminate'));
  const [, query] = /"(.*)"/.exec(advice.replace('${CLUSTER:?}', 'default'));
  expect(await first.tool('temporal', 'workflow', 'terminate', '--query', query, '--yes')).toMatchObject({ code: 0 });
  await readiness(heir, /^ok/);
  expect(await owner()).toBe(secondUid);
  await eventually(() => expect(edited.values()).toEqual(['2', '2']));
  await isRefused(await first.startWorker([], { detach: true }), secondUid);
});

test('a worker stops when its name has gone to another cluster', async () => {
  await first.temporal.workflow.start('claim', {
    workflowId: 'claim:default',
    workflowIdConflictPolicy: 'TERMINATE_EXISTING',
    taskQueue: 'unpolled',
    memo: { clusterUid: firstUid.replace(/^.{8}/, '00000000') },
  });
  await isRefused(second.worker, '00000000-.*');
});
