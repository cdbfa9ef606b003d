import { expect, test } from '@jest/globals';
import { statusQuery } from '../../workflows/contract.js';
import { useWorld } from '../support/hooks.js';
import { sleep } from '../support/process.js';
import { unreplayable } from '../support/replay.js';

const world = useWorld({ canary: false });

/** Temporal holds the query until a worker polls, and then hands it over with the signals that have come since. */
async function overtakeQuery({ workflow }) {
  let isAnswered = false;
  const answer = workflow.query(statusQuery.name).finally(() => (isAnswered = true));
  await sleep(500);
  for (; !isAnswered; await sleep(20)) await workflow.signal('lookAgain');
  return (await answer).reason;
}

test('a query that signals overtake leaves a history that can be replayed', async () => {
  const space = await world.space();
  const apps = await Promise.all(['a', 'b', 'c', 'd'].map((name) => space.deploy(name)));
  for (const app of apps) await app.block().then(() => app.edit('2'));
  for (const app of apps) await app.reaches('DisruptionBudget');
  await world.worker.daemon.stop();

  const [reasons] = await Promise.all([Promise.all(apps.map(overtakeQuery)), world.startWorker()]);
  for (const app of apps) await app.unblock();
  for (const app of apps) await app.runs('2');
  expect([new Set(reasons), await unreplayable(world.temporal)]).toEqual([new Set(['DisruptionBudget']), []]);
});
