import { afterAll, beforeAll } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { Prometheus } from '../../../deploy/sandbox/prometheus.js';
import { useWorld } from '../../support/hooks.js';

export const world = useWorld({ worker: false, values: { rollback: { enabled: true } } });

beforeAll(async () => {
  world.prometheus = await Prometheus.start(world.sandbox);
  await world.sandbox.apply(
    '',
    policy('careful', { canary: true, canarySoak: '2s' }),
    policy('hasty', { canary: false, canarySoak: '1s' }),
  );
  await startWorker();
});
afterAll(() => world.prometheus?.stop());

export async function startWorker() {
  await world.prometheus.scrape(await world.startWorker(['--prometheus-url', world.prometheus.url]));
}
