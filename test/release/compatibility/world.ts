import { join } from 'node:path';
import { beforeAll, expect } from '@jest/globals';
import { installRoles } from '../../support/chart.js';
import { useWorld } from '../../support/hooks.js';
import { eventually, run, SHORT_LIVED } from '../../support/process.js';
import { buildOf, RELEASED } from '../../upgrade/release.js';

const BUILDING = 15 * 60_000;
let folder;

beforeAll(async () => {
  folder = await buildOf(RELEASED);
}, BUILDING);

const releasedCommand = () => [process.execPath, ...SHORT_LIVED, join(folder, 'dist/main.js')];

export function releasedCli(space, ...args) {
  return run([...releasedCommand(), ...args, '-n', space.name], { env: space.sandbox.env });
}

/** Runs a module that imports the released library by its name. */
export function releasedScript(space, script) {
  return run([process.execPath, '--input-type=module', '--eval', script], { env: space.sandbox.env, cwd: folder });
}

/** A sandbox with the released CRDs and the released worker. */
export function useReleasedWorld() {
  const world = useWorld({ worker: false, install: false });
  beforeAll(async () => {
    const { sandbox } = world;
    const current = sandbox.cli;
    expect(await run([...releasedCommand(), 'setup'], { env: sandbox.env })).toMatchObject({ code: 0 });
    sandbox.cli = releasedCommand();
    world.worker = await sandbox.startWorker({ flags: ['--debounce', '200ms'] });
    world.workers.push(world.worker);
    sandbox.cli = current;
  });
  return world;
}

/** As `helm upgrade` goes: the CRDs and the roles, and then the worker. */
export async function upgrade(world) {
  world.kubeconfig = await installRoles(world.sandbox);
  await world.worker.daemon.stop();
  await world.startWorker();
}

/** Waits for a reason from the released worker, with no help from the current client. */
export function reached(rollout, reason) {
  return eventually(async () => expect(await rollout.workflow.query('status')).toMatchObject({ reason }));
}
