import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { SYSTEM } from '../../support/chart.js';
import { useWorld } from '../../support/hooks.js';

import { Proxy } from '../../support/proxy.js';

export const world = useWorld({ worker: false, flags: ['--watch-secrets', '--snapshot-secrets', '--min-ready', '1s'] });
export const heard = [];
const webhook = createServer(async (request, response) => {
  heard.push(await json(request));
  response.end();
});

export const startWorker = () => world.startWorker([], { env: { KUBECONFIG: world.proxy.kubeconfig } });

beforeAll(async () => {
  await once(webhook.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${webhook.address().port}`;
  await world.sandbox.apply(SYSTEM, secret('hook', { url }));
  await world.sandbox.apply(
    '',
    policy('careful', { canary: true, rollback: 'Auto', webhook: { secretName: 'hook', events: ['undone'] } }),
  );
  world.proxy = await Proxy.start(world.sandbox);
  await startWorker();
});
afterAll(() => {
  webhook.close();
  world.proxy?.stop();
});

export function secret(name, values, metadata = {}) {
  const data = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, btoa(value)]));
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name, ...metadata }, data };
}

export { dataOf, verdicts } from '../../support/revisions.js';

export async function snapshotsIn(space, kind = 'ConfigMap') {
  return (await space.get('v1', kind)).items.filter(({ metadata }) => metadata.labels?.['autoapply.io/snapshot']);
}

export const toldOf = (space) => heard.filter(({ namespace }) => namespace === space.name);
