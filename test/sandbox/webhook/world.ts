import { expect } from '@jest/globals';
import { PODS } from '../../../kube/resources.js';
import { VERSIONED_LABEL } from '../../../model/policy/versioning.js';
import { readPair, savePair } from '../../../worker/admission/certificate-secret.js';
import { issue } from '../../../worker/admission/certificate.js';
import { reachesWebhook } from '../../../worker/admission/probe.js';
import { readRegistration } from '../../../worker/admission/registration.js';
import { SYSTEM } from '../../support/chart.js';
import { useWorld } from '../../support/hooks.js';
import { eventually } from '../../support/process.js';

export const world = useWorld({
  worker: false,
  nodes: 1,
  // The webhook is then checked every second.
  flags: ['--watch-timeout', '3s'],
  values: { versionedConfig: { enabled: true } },
});

export const POD = { metadata: { generateName: 'web-' }, spec: { containers: [{ name: 'app', image: 'app' }] } };

export const startWorker = (flags = [], options = {}) => world.startWorker(['--versioned-config', ...flags], options);
export const stopWorkers = () => Promise.all(world.workers.map(({ daemon }) => daemon.stop()));
export const labelled = () => world.space({ labels: { [VERSIONED_LABEL]: 'true' } });
export const createPod = (space) => world.sandbox.api.create(PODS, space.name, POD);
export const registration = (systemNamespace = SYSTEM) => readRegistration(world.sandbox.api, { systemNamespace });
export const storedPair = () => readPair(world.sandbox.api, SYSTEM);
export const storePair = async (pair) => savePair(world.sandbox.api, SYSTEM, pair, await storedPair());
export const issuedAgo = (days) => issue('127.0.0.1', Date.now() - days * 86_400_000);

export const reached = () => eventually(async () => expect(await reachesWebhook(world.sandbox.api, SYSTEM)).toBe(true));

export async function metric({ metrics }, series) {
  const lines = (await (await fetch(`${metrics}/metrics`)).text()).split('\n');
  return Number(lines.find((line) => line.startsWith(`rollkeeper_webhook_${series} `))?.split(' ')[1]);
}

export const reviews = (worker, outcome = 'unchanged') =>
  metric(worker, `review_duration_seconds_count{outcome="${outcome}"}`);

/** Waits until the API server has sent a pod to this worker. */
export async function reviewsPods(worker, space) {
  const before = await reviews(worker);
  await eventually(async () => {
    await createPod(space);
    expect(await reviews(worker)).toBeGreaterThan(before);
  });
}
