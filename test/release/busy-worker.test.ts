import { expect, test } from '@jest/globals';
import { useWorld } from '../support/hooks.js';
import { sleep } from '../support/process.js';
import { TemporalFront } from '../support/temporal-front.js';

const world = useWorld({ canary: false, worker: false });
const BLOCKED = { target: 'deployment/web', reason: 'DisruptionBudget' };

async function blockedApp() {
  const app = await (await world.space()).deploy('web');
  await app.block();
  await app.edit('2');
  await app.reaches('DisruptionBudget');
  return app;
}

test('a worker that stands still for longer than one query waits is not called absent', async () => {
  const { daemon } = await world.startWorker();
  const app = await blockedApp();
  process.kill(daemon.pid, 'SIGSTOP');
  const thaw = sleep(10_000).then(() => process.kill(daemon.pid, 'SIGCONT'));
  try {
    expect(await app.status()).toMatchObject(BLOCKED);
  } finally {
    await thaw;
    await daemon.stop();
  }
});

test('the record answers status and list for a worker that polls and answers no query', async () => {
  const front = await TemporalFront.create(world.sandbox);
  await front.open();
  const { daemon } = await world.startWorker([], { env: { TEMPORAL_ADDRESS: front.address } });
  try {
    const app = await blockedApp();
    let refused = 0;
    front.meddle = (headers) => headers[':path'].endsWith('/RespondQueryTaskCompleted') && `refusal ${++refused}`;
    const [status, list] = await Promise.all([app.status(), app.space.client.list()]);
    expect(status).toMatchObject(BLOCKED);
    expect(list).toContainEqual(expect.objectContaining(BLOCKED));
    expect(refused).toBeGreaterThan(0);
  } finally {
    await daemon.stop();
    front.stop();
  }
});
