import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { Rollkeeper } from '../../../client/rollkeeper.js';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { examples } from '../../support/manual.js';
import { eventually } from '../../support/process.js';
import { ManifestSet } from '../../support/sets.js';
import { TemporalFront } from '../../support/temporal-front.js';
import { world } from './world.js';

const INVALID = configMap('Not A Name', { v: '1' });

async function found(query, namespace = 'default') {
  const { executions } = await world.temporal.workflowService.listWorkflowExecutions({ namespace, query });
  return executions.map(({ execution }) => execution.workflowId);
}

test.concurrent(
  'a failed apply is found by its phase, kind and cluster, and a good one is not among them',
  async () => {
    const [bad, good] = [new ManifestSet(await world.space()), new ManifestSet(await world.space())];
    await Promise.all([bad.apply([INVALID]), good.apply([configMap('fine', { v: '1' })])]);
    const worrying = examples('text').find((text) => text.startsWith('RollkeeperPhase'));
    await eventually(async () => {
      expect(await found(`${worrying} AND RollkeeperKind = 'apply'`)).toContain(bad.rollout.id);
      expect(await found("RollkeeperPhase = 'Completed'")).toContain(good.rollout.id);
    });
    expect(await found(worrying)).not.toContain(good.rollout.id);
  },
);

test.concurrent('the timeline of an apply names each step and its objects', async () => {
  const space = await world.space();
  const set = new ManifestSet(space);
  const [kept, added, retired] = ['kept', 'added', 'retired'].map((name) => configMap(name, { v: '1' }));
  const frozen = (v) => ({ ...configMap('frozen', { v }), immutable: true });
  await set.apply([kept, frozen('1'), retired]);
  await space.patch('v1', 'ConfigMap', 'frozen', { metadata: { finalizers: ['example.com/hold'] } });
  await set.start([kept, added, frozen('2')], { force: true, prune: true });
  const step = (action) => `Object 3 of 3: ${action} configmap/frozen in ${space.name}`;
  await eventually(async () => expect(await set.rollout.timeline()).toContain(step('wait for the finalizers of')));
  await space.patch('v1', 'ConfigMap', 'frozen', { metadata: { finalizers: null } });
  await set.ended();
  expect([...new Set(await set.rollout.timeline())].filter((label) => !label.startsWith('Tell the'))).toEqual([
    'Check for a freeze',
    'Plan with a dry run',
    'Objects 1 to 2 of 3: write 1, keep 1',
    ...['delete the old', 'wait for the finalizers of', 'create the new'].map(step),
    'Wait for 3 objects to be ready',
    'Prune 1 object',
    'End as Applied',
  ]);
});

test.concurrent('a restart and its change are found by their namespace and kind', async () => {
  const space = await world.space();
  await (await space.deploy('web', { replicas: 1 })).edit('2');
  const ofKind = (kind) => found(`RollkeeperNamespace = '${space.name}' AND RollkeeperKind = '${kind}'`);
  await eventually(async () =>
    expect([await ofKind('deployment'), await ofKind('configmap')]).toEqual([
      [`restart:default:${space.name}:deployment:web`],
      [`change:default:${space.name}:configmap:web`],
    ]),
  );
});

test.concurrent('a worker that may not register search attributes says so once, and works without them', async () => {
  const namespace = 'unindexed';
  const { sandbox } = world;
  await world.temporal.workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86_400 },
  });
  const front = await TemporalFront.create(sandbox);
  front.status = 7;
  front.meddle = (headers) => headers[':path'].includes('OperatorService') && 'Request unauthorized';
  await front.open();
  const space = await world.space();
  // It watches this namespace alone, and so leaves the other tests' workloads to their own worker.
  const worker = await sandbox.startWorker({
    flags: [...world.flags, '--namespaces', space.name],
    env: { TEMPORAL_ADDRESS: front.address, TEMPORAL_NAMESPACE: namespace },
  });
  const connect = () =>
    new Rollkeeper({
      kubeconfig: sandbox.controlPlane.kubeconfig,
      namespace: space.name,
      temporal: { address: sandbox.temporal.address, namespace, tls: false },
    });
  const [before, after] = [connect(), connect()];
  const fail = async (client, name) => {
    const { id } = await client.apply(new ManifestSet(space).manifests([INVALID]), { name });
    await eventually(async () => expect((await client.status(id)).phase).toBe('Failed'));
    return id;
  };
  try {
    await fail(before, 'before');
    const log = readFileSync(worker.daemon.logFile, 'utf8');
    expect(log.match(/Cannot register the search attributes: .*Request unauthorized/g)).toHaveLength(1);

    const command = examples('sh').find((text) => text.startsWith('temporal operator'));
    const [, ...args] = command.replaceAll('\\', '').trim().split(/\s+/);
    expect(await world.tool('temporal', ...args, '--namespace', namespace)).toMatchObject({ code: 0 });
    const id = await fail(after, 'after');
    await eventually(async () => expect(await found("RollkeeperPhase = 'Failed'", namespace)).toEqual([id]));
  } finally {
    await Promise.all([before.close(), after.close(), worker.daemon.stop()]);
    front.stop();
  }
});
