import { afterAll, expect, test } from '@jest/globals';
import { policy } from '../../deploy/sandbox/objects.js';
import { sleep } from '../support/process.js';
import { leisurely } from './support/cluster.js';
import { useWorld } from './support/world.js';

// An AutoApplyConfig governs the whole cluster, so this test has a file to itself.
afterAll(() => world.delete('autoapply.io/v1alpha1', 'AutoApplyConfig', 'node-suite'));
const world = useWorld('canary');

test('the canary spares the only serving pod of two, where the other is unschedulable', async () => {
  await world.apply(policy('node-suite', { canary: true }));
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
