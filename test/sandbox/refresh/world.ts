import { afterAll, beforeAll, expect } from '@jest/globals';
import { addNodePool } from '../../../deploy/sandbox/aws/node-pool.js';
import { Prometheus } from '../../../deploy/sandbox/prometheus.js';
import { useWorld } from '../../support/hooks.js';
import { eventually } from '../../support/process.js';

export const world = useWorld({
  flags: ['--node-refresh', '--aws-poll-interval=1s', '--drain-hook=drain', '--drain-tag=drained=always'],
  values: { nodeRefresh: { enabled: true, credentialSecrets: ['giantswarm/credential'] } },
  nodes: 1,
  worker: false,
});

beforeAll(async () => {
  world.prometheus = await Prometheus.start(world.sandbox);
  world.flags.push('--prometheus-url', world.prometheus.url);
  await world.startWorker();
});
afterAll(() => world.prometheus?.stop());

let shared;
/** For the tests that put nothing in a namespace. */
export const anySpace = () => (shared ??= world.space());

export const started = (group) => eventually(() => expect(group.active).toBeDefined());

export async function refresh(target, options) {
  const space = await anySpace();
  return space.rollout((await space.client.refreshNodes(target, options)).id);
}

/** The next calls of this action for this group meet these mishaps. */
export function sabotage(action, group, ...mishaps) {
  world.sandbox.aws.saboteurs.add(({ form }) =>
    form.Action === action && form.AutoScalingGroupName === group.name ? mishaps.shift() : undefined,
  );
}

/** The tag of the groups that the worker drains at any time. */
export const ALWAYS = { drained: 'always' };

export const hooksOf = (group) => [...group.hooks.keys()];
export const isCordoned = async (id) => (await nodeOf(id)).spec.unschedulable === true;
export const idsOf = (group) => group.instances.map(({ id }) => id);
export const nodeOf = async (id) => (await anySpace()).get('v1', 'Node', id);

export async function aPool(name, options) {
  const pool = addNodePool(world.sandbox, name, options);
  for (const id of idsOf(pool)) await eventually(async () => expect(await nodeOf(id)).toBeDefined());
  return pool;
}

/** Waits until the worker has looked at a waiting instance this many more times, and kept it waiting. */
export function isKeptWaiting(instance, looks = 2) {
  const enough = instance.heartbeats + looks;
  return eventually(() => expect(instance.heartbeats).toBeGreaterThanOrEqual(enough));
}
