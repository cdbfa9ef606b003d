import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll } from '@jest/globals';
import { CONFIGS } from '../../kube/resources.js';
import { IN_HALVES, World } from './world.js';

/** An AutoApplyConfig governs the whole cluster, so the tests of such a file run one at a time. */
export function clearPoliciesAfterEach(world) {
  afterEach(async () => {
    const { api } = world.sandbox;
    for (const config of await api.list(CONFIGS, ''))
      if (config.name !== IN_HALVES) await api.delete(CONFIGS, config, { preconditions: {} });
  });
}

export function useWorld(options = {}) {
  const world = new World();
  beforeAll(() => world.start({ nodeFlags: ['--single-threaded-gc'], ...options }));
  afterAll(() => world.stop());
  return world;
}

/** Returns what is posted to the URL in the Secret of this name. */
export function useWebhook(world, name = 'hook') {
  const heard = [];
  const server = createServer(async (request, response) => {
    heard.push(await json(request));
    response.end();
  });
  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const stringData = { url: `http://127.0.0.1:${server.address().port}` };
    await world.sandbox.apply('rollkeeper-system', {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name },
      stringData,
    });
  });
  afterAll(() => server.close());
  return heard;
}
