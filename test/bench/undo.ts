import { readFileSync } from 'node:fs';
import { expect } from 'expect';
import { configMap } from '../../deploy/sandbox/objects.js';
import { CONFIG_MAPS, metadataOf, pathOf } from '../../kube/resources.js';
import { objectsIn } from '../support/chart.js';
import { eventually } from '../support/process.js';
import { World } from '../support/world.js';
import { Fleet } from './fleet.js';
import { repeat, report, spread } from './measure.js';

const FAULTS = { crash: 'exits at once', 'crash-later': 'exits 3 s after Ready' };
const LIMIT = 300_000;

/** Makes one bad edit, and follows it until the fleet is at full strength on the value that it had. */
async function breakOnce(fleet, value) {
  const { sandbox, namespace } = fleet;
  const path = pathOf(CONFIG_MAPS, namespace, 'shared');
  const read = async () => (await sandbox.api.transport.json({ method: 'GET', path })).data.v;
  const pods = () => sandbox.kubelet.pods.list(namespace).filter(({ terminating }) => !terminating);
  await fleet.rest();
  const [good, before] = [await read(), pods().map(({ uid }) => uid)];
  const start = performance.now();
  const secondsUntil = (check) => eventually(check, LIMIT).then(() => (performance.now() - start) / 1000);

  await sandbox.apply(namespace, configMap('shared', { v: value }));
  const restored = await secondsUntil(async () => expect(await read()).toBe(good));
  const isSound = ({ uid, serving }) => serving && sandbox.kubelet.configs.get(uid)?.['shared/v'] === good;
  const recovered = await secondsUntil(() => expect(pods().filter(isSound).length).toBe(before.length));
  await fleet.rest();
  return { restored, recovered, lost: pods().filter(({ uid }) => !before.includes(uid)).length };
}

/** No setting of the worker or the kubelet is shortened, and the policy is the example's. */
async function breakEachWay() {
  const world = new World();
  try {
    await world.start({ worker: false, hurried: false, values: { rollback: { enabled: true } } });
    await world.sandbox.apply('', ...objectsIn(readFileSync('deploy/examples/production.yaml', 'utf8')));
    world.sandbox.kubelet.readyAfter = 2000;
    const fleet = await new Fleet(world, 'bench', { count: 100, replicas: 4 }).deploy();
    await world.startWorker();
    const snapshots = async () =>
      (await world.sandbox.api.list(metadataOf(CONFIG_MAPS), 'bench')).map(({ name }) => name).join();
    await eventually(async () => expect(await snapshots()).toContain('rollkeeper-snapshot-shared'));
    const results = {};
    for (const value of Object.keys(FAULTS)) results[value] = await breakOnce(fleet, value);
    return results;
  } finally {
    await world.stop();
  }
}

export async function undo({ runs }) {
  const results = await repeat(runs, breakEachWay);
  for (const [value, app] of Object.entries(FAULTS)) {
    const all = (field) => results.map((result) => result[value][field]);
    report(`${app}: lost`, spread(all('lost'), 'of 400 pods'));
    report(`${app}: source restored`, spread(all('restored'), 's'));
    report(`${app}: at full strength`, spread(all('recovered'), 's'));
  }
}
