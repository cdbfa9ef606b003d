/** New node images, good and bad, on each kind of provider. */
import { expect } from 'expect';
import { addNodePool, onPool } from '../../deploy/sandbox/aws/node-pool.js';
import { oneToANode, workload } from '../../deploy/sandbox/objects.js';
import { ignore } from '../../kube/errors.js';
import { NODE_CLAIMS, NODE_POOLS } from '../../kube/refresh/karpenter.js';
import { App } from '../support/app.js';
import { carryOutUpdate } from '../support/eks.js';
import { Pool } from '../support/nodepool.js';
import { eventually, sleep } from '../support/process.js';
import { askOnce, ending } from './errands.js';

const PATIENCE = { 'autoapply.io/health-timeout': '10m' };

/** Each gets the name for what it makes, and whether its image makes the pods crash. */
export const PROVIDERS = { autoScaling, nodePool, nodeGroups };

async function deployOn(space, name, replicas) {
  const options = {
    replicas,
    pod: { ...onPool(name), ...oneToANode(name) },
    container: { envFrom: [] },
    annotations: PATIENCE,
  };
  const app = new App(space, 'Deployment', name, options);
  await eventually(() => space.apply(workload('Deployment', name, options)));
  await app.settled();
  app.mark();
  return app;
}

const remove = ({ space, name }) => eventually(() => space.delete('apps/v1', 'Deployment', name).catch(ignore(404)));

/** A group of three nodes, each with a pod. */
async function autoScaling({ world, nodeSpace: space, observer, faults }, name, isBad) {
  const pool = addNodePool(world.sandbox, name, { size: 3 });
  const web = await deployOn(space, name, 3);
  pool.image = isBad ? `ami-crashing-${name}` : 'ami-new';
  const rollout = space.rollout(`refresh:default::asg:${name}`);
  await askOnce(rollout, () => space.client.refreshNodes(`asg/${name}`));
  const { reason, message } = await ending(rollout, faults);

  const lost = pool.instances.filter(({ image }) => image === pool.image).length;
  const detail = `${name} has ${lost} nodes on ${pool.image}, and had ${web.lowest} pods at the least: ${message}`;
  if (web.lowest < 2 || (isBad && lost > 1)) observer.report('a bad image costs one node', detail);
  else if (reason !== (isBad ? 'NotReady' : 'Refreshed')) observer.report('work resumes', detail);
  if (pool.hooks.size > 0) observer.report('nothing left behind', `the hook of ${name}`);
  await remove(web);
  for (const instance of pool.instances) pool.terminate(instance);
}

/** Karpenter lets the old node stay, so a bad image costs none. */
async function nodePool({ world, nodeSpace: space, observer, faults }, name, isBad) {
  const pool = await Pool.start(world, name, { space, app: { annotations: PATIENCE } });
  const { web, rollout } = pool;
  await pool.drift(isBad ? 'ami-crashing-web' : 'ami-new');
  await askOnce(rollout, () => pool.refresh());
  const { reason, message } = await ending(rollout, faults);

  const nodes = await eventually(() => pool.nodes());
  const old = nodes.filter((node) => node.startsWith('ami-old'));
  const detail = `${name} has ${nodes.join(', ')}, and had ${web.lowest} pods at the least: ${message}`;
  if (web.lowest < 1 || (isBad && old.length < 2)) observer.report('a bad image costs one node', detail);
  else if (reason !== (isBad ? 'NotReady' : 'Refreshed')) observer.report('work resumes', detail);
  else if (old.some((node) => isBad && node !== 'ami-old')) observer.report('nothing left behind', detail);
  await remove(web);
  await eventually(async () => {
    const claims = await pool.list('karpenter.sh/v1', 'NodeClaim');
    for (const { metadata } of claims) await space.api.delete(NODE_CLAIMS, metadata, { preconditions: {} });
    expect([claims, web.pods]).toEqual([[], []]);
    await space.api.delete(NODE_POOLS, { name }, { preconditions: {} });
  });
}

/** Two managed groups of one node. The first has a pod, and the second must not follow it on a bad image. */
async function nodeGroups({ world: { sandbox }, nodeSpace: space, observer, faults }, name, isBad) {
  const manage = (role, group) => sandbox.aws.eks.manage(name, role, addNodePool(sandbox, group, { size: 1 }));
  const groups = [manage('a', name), manage('b', `${name}-b`)];
  const web = await deployOn(space, name, 1);
  const target = `nodegroup/${name}/a,b`;
  let id;
  await eventually(async () => {
    const isKnown = (rollout) => rollout.target === target;
    ({ id } = (await space.client.list()).find(isKnown) ?? (await space.client.refreshNodes(target)));
  }, 300_000);
  let isOver = false;
  const eks = groups.map(async (group, n) => {
    while (!isOver && group.updates.length === 0) await sleep(200);
    if (!isOver) await carryOutUpdate(sandbox, group, isBad ? `ami-crashing-${name}` : 'ami-new', n ? undefined : web);
  });
  const { reason, message } = await ending(space.rollout(id), faults).finally(() => (isOver = true));
  await Promise.all(eks);

  const counts = groups.map(({ updates }) => updates.length);
  const detail = `the groups of ${name} had ${counts} updates: ${message}`;
  if (counts.some((count) => count > 1)) observer.report('no double refresh', detail);
  else if (isBad && counts[1] > 0) observer.report('a bad image costs one node', detail);
  else if (reason !== (isBad ? 'NotReady' : 'Refreshed')) observer.report('work resumes', detail);
  await remove(web);
  for (const { group } of groups) for (const instance of group.instances) group.terminate(instance);
}
