import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Prometheus } from '../../../deploy/sandbox/prometheus.js';
import { freePort } from '../../../worker/dev-server/daemon.js';
import { eventually } from '../../support/process.js';
import { labelled, metric, registration, startWorker, stopWorkers, world } from './world.js';

describe('a webhook that is out of reach', () => {
  let prometheus, spaces;

  beforeAll(async () => {
    spaces = [await labelled(), await world.space()];
    const deployed = spaces.map((space) => space.deploy('web', { replicas: 1, baseline: false }));
    [prometheus] = await Promise.all([Prometheus.start(world.sandbox), ...deployed]);
  });
  afterAll(() => Promise.all([stopWorkers(), prometheus?.stop()]));

  /** Of the labelled namespace, and of the other. */
  const warnings = () =>
    Promise.all(
      spaces.map(async ({ client }) =>
        (await client.explain('deployment/web')).warnings.filter((warning) => warning.includes('webhook')),
      ),
    );
  const alerts = async () =>
    (await prometheus.get('alerts')).alerts.filter(({ labels }) => labels.alertname === 'RollkeeperWebhookUnreachable');

  test('shows in the metric, the alert and explain, until the API server is let through', async () => {
    const [port, front] = [await freePort(), await freePort()];
    const flags = ['--webhook-bind-address', `127.0.0.1:${port}`, '--webhook-url', `https://127.0.0.1:${front}`];
    const worker = await startWorker(flags, { detach: true });
    await prometheus.scrape(worker);
    await eventually(async () => expect(await warnings()).toEqual([[expect.stringContaining('is unreachable')], []]));
    expect(await metric(worker, 'reachable')).toBe(0);
    await eventually(async () => expect(await alerts()).toHaveLength(1));

    const tunnel = createServer((socket) => pipeline(socket, connect(port, '127.0.0.1'), socket, () => {}));
    await once(tunnel.listen(front, '127.0.0.1'), 'listening');
    try {
      await eventually(async () =>
        expect([await metric(worker, 'reachable'), await warnings(), await alerts()]).toEqual([1, [[], []], []]),
      );
      await worker.daemon.stop();
    } finally {
      tunnel.close();
    }
  });

  test('is not registered by a dry run, and explain names the flag while no worker serves it', async () => {
    const before = await registration();
    const worker = await startWorker(['--dry-run']);
    expect([await registration(), await metric(worker, 'reachable')]).toEqual([before, NaN]);
    await eventually(async () =>
      expect(await warnings()).toEqual([[expect.stringContaining('--versioned-config')], []]),
    );
  });
});
