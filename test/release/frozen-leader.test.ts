import { expect, test } from '@jest/globals';
import { useWorld } from '../support/hooks.js';

const world = useWorld({ canary: false, worker: false, flags: ['--leader-elect'] });

test('a rollout goes on past a frozen leader that had its workflow', async () => {
  const { daemon: leader } = await world.startWorker();
  const app = await (await world.space()).deploy('web');
  await app.block();
  await app.edit('2');
  await app.reaches('DisruptionBudget');
  await world.startWorker();

  process.kill(leader.pid, 'SIGSTOP');
  try {
    await app.unblock();
    await app.runs('2');
  } finally {
    await leader.stop('SIGKILL');
  }

  expect([app.batches, app.lowest]).toEqual([[2, 2], 2]);
});
