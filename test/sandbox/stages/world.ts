import { afterAll, beforeAll, expect } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { Prometheus } from '../../../deploy/sandbox/prometheus.js';
import { useWebhook, useWorld } from '../../support/hooks.js';
import { eventually } from '../../support/process.js';

export const world = useWorld({ values: { rollback: { enabled: true } } });
const heard = useWebhook(world);
export const heardByTeam = useWebhook(world, 'team');

const stage = (name, bake) => ({ name, namespaceSelector: { matchLabels: { stage: name } }, bake });

beforeAll(async () => {
  world.prometheus = await Prometheus.start(world.sandbox);
  await world.prometheus.scrape(world.worker);
  const stages = [stage('first'), stage('baked', '1h'), stage('second'), stage('last')];
  await world.sandbox.apply(
    '',
    policy('platform', {
      stages,
      rollback: 'Auto',
      enforce: ['canary', 'maxUnavailable'],
      webhook: { secretName: 'hook' },
    }),
    policy('team', { webhook: { secretName: 'team', namespaces: ['told-team'] } }),
  );
});
afterAll(() => world.prometheus?.stop());

/** A namespace in that stage, with a Deployment of two that reads a ConfigMap of its own name. Other keys differ. */
export async function tenant(name, stage, { metadata, namespace, ...options } = {}) {
  const space = await world.space({ labels: { test: name, ...(stage && { stage }) }, ...metadata }, namespace);
  const app = await space.deploy(name, { replicas: 2, data: { v: '1', tenant: space.name }, ...options });
  if (!metadata)
    await eventually(async () => expect((await space.client.revisions(`cm/${name}`)).at(-1).lastGood).toBe(true));
  return Object.assign(app, { set: (v, more) => app.edit(v, { tenant: space.name, ...more }) });
}

export const tenants = (name, ...stages) => Promise.all(stages.map((stage) => tenant(name, stage)));
export const setAll = (apps, v) => Promise.all(apps.map((app) => app.set(v)));
export const told = (name) => heard.filter(({ target }) => target.endsWith(`/${name}`));

/** Waits until the newest staged change of the app's source gives this reason. */
export function changeReaches({ name, space }, wanted) {
  return eventually(async () => {
    const listed = await space.client.allNamespaces().list(`cm/${name}`);
    const [change] = listed.filter(({ stages }) => stages).sort((a, b) => b.startedAt.localeCompare(a.startedAt));
    expect(`${change?.reason}: ${change?.message}`).toMatch(new RegExp(`^${wanted}:`));
    return change;
  });
}

/** No pod but the two that it began with has ever existed. */
export const isUntouched = (...apps) => expect(apps.map(({ seen }) => seen.size)).toEqual(apps.map(() => 2));

export const firstCreated = ({ pods }) =>
  Math.min(...pods.map(({ raw }) => Date.parse(raw.metadata.creationTimestamp)));
