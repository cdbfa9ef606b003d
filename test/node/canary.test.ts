import { expect, test } from '@jest/globals';
import { sleep } from '../support/process.js';
import { leisurely } from './support/cluster.js';
import { useWorld } from './support/world.js';

const world = useWorld('canary');

test('the canary spares the only serving pod of two, where the other is unschedulable', async () => {
  const app = await world.deploy('pair', {
    serving: 1,
    container: { ports: [{ containerPort: 8080, hostPort: 18081 }] },
    pod: { nodeSelector: world.oneNode },
  });
  const [serving] = app.serving;
  await app.edit('two');
  await leisurely(async () => expect((await app.status()).phase).not.toBe('Pending'));
  // A pod that is evicted by mistake goes within this time.
  await sleep(20_000);
  expect(app.removed.map(({ uid }) => uid)).not.toContain(serving.uid);
  expect(await app.served([serving])).toEqual(['one']);
  expect((await app.status()).phase).not.toBe('Completed');
});
