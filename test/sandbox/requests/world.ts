import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { SYSTEM } from '../../support/chart.js';
import { useWorld } from '../../support/hooks.js';
import { Proxy } from '../../support/proxy.js';
import { object } from '../../support/sets.js';

/** Its worker reaches the API server through `proxy`, and tells a webhook of every halt. */
export const world = useWorld({ canary: false, worker: false });
export let proxy;
export const notifications = [];

const webhook = createServer(async (request, response) => {
  notifications.push(await json(request));
  response.end();
});

beforeAll(async () => {
  await once(webhook.listen(0, '127.0.0.1'), 'listening');
  await world.sandbox.apply(
    SYSTEM,
    object('v1', 'Secret', 'hook', { stringData: { url: `http://127.0.0.1:${webhook.address().port}` } }),
    policy('hook', { webhook: { secretName: 'hook', key: 'url', events: ['halted'] } }),
  );
  proxy = await Proxy.start(world.sandbox);
  world.kubeconfig = proxy.kubeconfig;
  await world.startWorker();
});

afterAll(() => {
  proxy?.stop();
  webhook.close().closeAllConnections();
});

export const PATIENT = { annotations: { 'autoapply.io/debounce': '1h' } };

export async function deploy(options = {}) {
  return (await world.space()).deploy('web', { replicas: 2, ...options });
}

/** A workload whose rollout of the value 2 waits for a budget. */
export async function blocked(options = {}) {
  const app = await deploy(options);
  await app.block();
  await app.edit('2');
  await app.reaches('DisruptionBudget');
  return app;
}
