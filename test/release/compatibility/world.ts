import { join } from 'node:path';
import { beforeAll, expect } from '@jest/globals';
import { installRoles } from '../../support/chart.js';
import { useWorld } from '../../support/hooks.js';
import { eventually, run, SHORT_LIVED } from '../../support/process.js';
import { buildOf, RELEASES } from '../../upgrade/release.js';

const BUILDING = 15 * 60_000;
/** A sandbox with the released CRDs and the released worker. */
export function useReleasedWorld(version) {
  let released;
  beforeAll(async () => {
    released = [process.execPath, ...SHORT_LIVED, join(await buildOf(RELEASES[version]), 'dist/main.js')];
  }, BUILDING);
  const world = useWorld({ worker: false, install: false });
  beforeAll(async () => {
    const { sandbox } = world;
    const current = sandbox.cli;
    expect(await run([...released, 'setup'], { env: sandbox.env })).toMatchObject({ code: 0 });
    sandbox.cli = released;
    world.worker = await sandbox.startWorker({ flags: ['--debounce', '200ms'] });
    world.workers.push(world.worker);
    sandbox.cli = current;
  });
  return world;
}

/** As `helm upgrade` goes: the CRDs and the roles, and then the worker. */
export async function upgrade(world, meanwhile = () => {}) {
  world.kubeconfig = await installRoles(world.sandbox);
  await world.worker.daemon.stop();
  await meanwhile();
  await world.startWorker();
}

/** Waits for a reason from the released worker, with no help from the current client. */
export function reached(rollout, reason) {
  return eventually(async () => expect(await rollout.workflow.query('status')).toMatchObject({ reason }));
}
