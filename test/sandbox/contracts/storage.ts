import { expect, test } from '@jest/globals';
import { renderChart } from '../../../deploy/helm.js';
import { eventually } from '../../support/process.js';
import { world } from './world.js';

test("the chart tells the worker the size of the bundled server's volume, and of no other", async () => {
  expect(await renderChart()).toContain('--temporal-storage=2Gi');
  expect(await renderChart({ temporal: { address: 'temporal:7233' } })).not.toContain('--temporal-storage');
});

test('the oldest ended workflows make room in a volume that would fill, and no other workflow goes', async () => {
  const { workflow } = world.temporal;
  const args = ['x'.repeat(200_000)];
  const start = (workflowId, taskQueue = 'rollkeeper-crowded') =>
    workflow.start('any', { workflowId, taskQueue, args });
  const idsListed = async (query) => {
    const ids = [];
    for await (const { workflowId } of workflow.list({ query: `WorkflowType = 'any' AND ${query}` }))
      ids.push(workflowId);
    return ids.sort();
  };
  await start('running');
  await (await start('foreign', 'elsewhere')).terminate();
  for (const id of ['ended-1', 'ended-2', 'ended-3', 'ended-4']) await (await start(id)).terminate();
  await eventually(async () => expect(await idsListed("ExecutionStatus != 'Running'")).toHaveLength(5));

  // Each is taken for 0.4 MiB, and they may have three quarters of this.
  const flags = ['--cluster', 'crowded', '--namespaces', (await world.space()).name, '--temporal-storage', '1.25Mi'];
  const worker = await world.startWorker(flags);
  await eventually(() => expect(world.logs).toContain('Deleted the 2 oldest ended workflows'));
  await worker.daemon.stop();
  await eventually(async () =>
    expect(await idsListed("WorkflowId != ''")).toEqual(['ended-3', 'ended-4', 'foreign', 'running']),
  );
});
