import { afterAll, describe, expect, test } from '@jest/globals';
import { pino } from 'pino';
import { register } from '../../../worker/admission/registration.js';
import { ReviewServer } from '../../../worker/admission/server.js';
import { freePort } from '../../../worker/dev-server/daemon.js';
import { SYSTEM } from '../../support/chart.js';
import { eventually, sleep } from '../../support/process.js';
import { Proxy } from '../../support/proxy.js';
import {
  createPod,
  issuedAgo,
  labelled,
  registration,
  reviewsPods,
  startWorker,
  stopWorkers,
  storedPair,
  storePair,
  world,
} from './world.js';

describe('in an outage', () => {
  afterAll(stopWorkers);

  /** Serves and registers a webhook that labels pods. No worker would present an expired certificate. */
  async function serveWith(pair) {
    const port = await freePort();
    const mutate = async () => [{ op: 'add', path: '/metadata/labels', value: { reviewed: 'yes' } }];
    const server = new ReviewServer({ mutate, log: pino({ enabled: false }), onReview: () => {} });
    server.present(pair);
    await server.listen({ host: '127.0.0.1', port });
    const flags = { systemNamespace: SYSTEM, namespaces: [], webhookUrl: `https://127.0.0.1:${port}/a/path` };
    await register(world.sandbox.api, flags, [pair.cert], await registration());
    return server;
  }

  test('pods are created unchanged with an expired certificate, and with no worker', async () => {
    const space = await labelled();
    const labels = async () => (await createPod(space)).metadata.labels;
    const servers = [await serveWith(await issuedAgo(1))];
    try {
      await eventually(async () => expect(await labels()).toEqual({ reviewed: 'yes' }));
      servers.push(await serveWith(await issuedAgo(400)));
      await eventually(async () => expect(await labels()).toBeUndefined());
    } finally {
      await Promise.all(servers.map((server) => server.close()));
    }
    expect(await labels()).toBeUndefined();
  });

  test('a worker that has no Temporal replaces an expired certificate, and serves', async () => {
    const expired = await issuedAgo(400);
    await storePair(expired);
    const env = { TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` };
    const worker = await startWorker([], { env, detach: true });
    const status = async (path) => (await fetch(worker.probes + path)).status;
    await eventually(async () => expect(await status('/readyz/webhook')).toBe(200));
    await reviewsPods(worker, await labelled());
    expect([await status('/readyz'), (await storedPair()).cert === expired.cert]).toEqual([503, false]);
    await worker.daemon.stop('SIGKILL');
  });

  test('a scale-up gets no untried edit from a worker that has not heard of the first pod', async () => {
    const proxy = await Proxy.start(world.sandbox);
    const worker = await startWorker([], { env: { KUBECONFIG: proxy.kubeconfig } });
    try {
      const space = await labelled();
      await reviewsPods(worker, space);
      const app = await space.deploy('app', {
        kind: 'ReplicaSet',
        replicas: 2,
        annotations: { 'autoapply.io/min-ready': '1h' },
      });
      await eventually(async () => expect((await space.history('app')).spec.versions.bindings).toHaveLength(1));
      proxy.meddle = ({ isWatch, path }) => (isWatch && path.includes('/pods') ? 500 : undefined);
      proxy.stall('pods');
      await app.edit('2');
      await eventually(() => expect(app.values()).toEqual(['1', '2']));
      // The webhook counts what it has let through for a second.
      await sleep(1100);
      await app.apply({ replicas: 3 });
      await app.settled();
      expect(app.values()).toEqual(['1', '1', '2']);
    } finally {
      await worker.daemon.stop();
      proxy.stop();
    }
  });
});
