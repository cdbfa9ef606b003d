import { afterAll, beforeAll, expect } from '@jest/globals';
import { CONFIG_MAPS } from '../../../kube/resources.js';
import { argoHealth, fluxHealth } from '../../support/health-checks.js';
import { useWorld } from '../../support/hooks.js';
import { eventually } from '../../support/process.js';
import { Proxy } from '../../support/proxy.js';
import { VersionsSeen } from '../../support/versions-seen.js';

export const world = useWorld({ worker: false, flags: ['--report-health', '--versioned-config', '--min-ready', '1s'] });
export const startWorker = (...flags) => world.startWorker(flags, { env: { KUBECONFIG: world.proxy.kubeconfig } });

let seen;
beforeAll(async () => {
  world.proxy = await Proxy.start(world.sandbox);
  seen = await VersionsSeen.start(world.sandbox, CONFIG_MAPS);
  await startWorker();
});
afterAll(() => {
  seen?.stop();
  world.proxy?.stop();
});

export const versionsOf = (space, name = 'web') => seen.of(space.name, name);
export const sourceOf = (space, name = 'web') => space.get('v1', 'ConfigMap', name);
export const toolsSay = (object) => [argoHealth(object).status, fluxHealth(object)];
export const tracesOn = ({ metadata }) =>
  JSON.stringify(metadata).match(/autoapply.io\/health|rollkeeper-health/g) ?? [];

/** Waits until both tools say this of a verdict on the ConfigMap as it is now, and returns Argo CD's message. */
export function reaches(space, status, message = '', name = 'web') {
  return eventually(async () => {
    const source = await sourceOf(space, name);
    expect([toolsSay(source), argoHealth(source).message]).toEqual([[status, status], expect.stringMatching(message)]);
    expect(versionsOf(space, name).at(-1)).toEqual(source);
    return argoHealth(source).message;
  });
}

/** Deploys `web` in a namespace of its own, and waits until it is Healthy. */
export async function deploy(options = {}, metadata = {}) {
  const app = await (await world.space(metadata)).deploy('web', { replicas: 2, ...options });
  await reaches(app.space, 'Healthy');
  app.since = versionsOf(app.space).length;
  return app;
}

/** At each version since `deploy` that either tool calls Healthy, every pod served on the very values of that version. */
export function wasNeverEarly({ space, since }, tools = [fluxHealth, (one) => argoHealth(one).status]) {
  return eventually(() => {
    const versions = versionsOf(space).slice(since);
    const healthy = versions.filter((one) => tools.some((judge) => judge(one) === 'Healthy'));
    expect(versions.length).toBeGreaterThan(healthy.length);
    expect(healthy.map((one) => seen.podsAt(one))).toEqual(healthy.map(({ data }) => [data, data]));
  });
}
