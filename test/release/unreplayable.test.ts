import { expect, test } from '@jest/globals';
import { PROCEDURE_MEMO, RESTART, taskQueue } from '../../workflows/contract.js';
import { useWorld } from '../support/hooks.js';

const world = useWorld({ canary: false, worker: false });
const START_TIMER = 3;
const caller = { namespace: 'default', identity: 'test' };

/** Starts the app's workflow, and answers its first task as no version of that workflow would. */
async function spoilHistory({ id, name, kind, space }) {
  const queue = taskQueue('default');
  const workload = { apiVersion: 'apps/v1', kind, namespace: space.name, name };
  const { workflow, workflowService: service } = world.temporal;
  const args = [{ cluster: 'default', workload }];
  const { firstExecutionRunId } = await workflow.start(RESTART, {
    workflowId: id,
    taskQueue: queue,
    args,
    memo: PROCEDURE_MEMO,
  });
  const { taskToken } = await world.temporal.withDeadline(Date.now() + 60_000, () =>
    service.pollWorkflowTaskQueue({ ...caller, taskQueue: { name: queue } }),
  );
  const startTimerCommandAttributes = { timerId: '77', startToFireTimeout: { seconds: 3600 } };
  const commands = [{ commandType: START_TIMER, startTimerCommandAttributes }];
  await service.respondWorkflowTaskCompleted({ ...caller, taskToken, commands });
  return workflow.getHandle(id, firstExecutionRunId);
}

test('a run whose history cannot be replayed fails, and a new one rolls the edit out', async () => {
  const app = await (await world.space()).deploy('web', { baseline: false });
  const spoilt = await spoilHistory(app);
  await world.startWorker();
  await app.space.recorded('web');
  await app.edit('2');
  await app.runs('2');
  expect([(await spoilt.describe()).status.name, app.batches]).toEqual(['FAILED', [2, 2]]);
});
