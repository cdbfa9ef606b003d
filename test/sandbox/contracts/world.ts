import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll } from '@jest/globals';
import { Prometheus } from '../../../deploy/sandbox/prometheus.js';
import { clearPoliciesAfterEach, useWorld } from '../../support/hooks.js';

export const world = useWorld({ worker: false });
clearPoliciesAfterEach(world);

/** Of the users `edit@example.test` and `view@example.test`. */
export const tokens = { edit: randomUUID(), view: randomUUID() };

beforeAll(async () => {
  const users = Object.entries(tokens).map(([name, token]) => `${token},${name}@example.test,${name}\n`);
  appendFileSync(join(world.sandbox.folder, 'tokens.csv'), users.join(''));
  await world.sandbox.controlPlane.restartApiServer();
  world.prometheus = await Prometheus.start(world.sandbox);
  await world.startWorker(['--prometheus-url', world.prometheus.url, '--prometheus-tenant', 'all-teams']);
});
afterAll(() => world.prometheus?.stop());
