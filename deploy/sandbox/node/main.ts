/** `npm run test:node`: the suite in test/node, on the guest or on a cluster that the user names. */
import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { Api } from '../../../kube/api.js';
import { messageOf, PlainError } from '../../../model/errors.js';
import { programPath } from '../programs.js';
import { Guest } from './guest.js';
import { removeOurs, requireVacant } from './tenancy.js';

const project = fileURLToPath(new URL('../../../../', import.meta.url));
const command = new Command('npm run test:node --')
  .argument('[jest...]', 'passed to Jest: part of the name of a file, or -t and part of the name of a test')
  .option('--kubeconfig <file>', 'use the current context of this file, and boot no guest')
  .option('--up', 'boot the guest, run no test, and stay up until Ctrl-C')
  .allowUnknownOption()
  .parse();
const options = command.opts<{ kubeconfig?: string; up?: true }>();

const interrupt = new AbortController();
const interrupted = once(interrupt.signal, 'abort');
// npm passes on a Ctrl-C that we get ourselves, and the second one must not cut the cleaning short.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupt.abort());

function say(text: string): void {
  process.stderr.write(`${text}\n`);
}

/** An interrupted Jest runs no hook, so the servers and workers that its tests started would outlive it. */
function killWithChildren(parent: ChildProcess): void {
  if (!parent.kill('SIGSTOP')) return;
  const { stdout, error } = spawnSync('pgrep', ['-P', String(parent.pid)], { encoding: 'utf8' });
  for (const pid of error ? [] : (stdout.match(/\d+/g) ?? [])) process.kill(Number(pid), 'SIGKILL');
  parent.kill('SIGKILL');
}

/** True if all passed. */
async function runJest(kubeconfig: string, folder: string, temporalPort?: number): Promise<boolean> {
  const flags = ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning'];
  const args = [...flags, 'node_modules/jest/bin/jest.js', '--config', 'test/node/jest.config.js', ...command.args];
  const told = { NODE_SUITE_KUBECONFIG: kubeconfig, NODE_SUITE_TEMPORAL_PORT: temporalPort?.toString() };
  const env = { ...process.env, ...told, TMPDIR: folder };
  // In a group of its own, so that Ctrl-C reaches us alone.
  const jest = spawn(process.execPath, args, { cwd: project, env, stdio: 'inherit', detached: true });
  void interrupted.then(() => killWithChildren(jest));
  const [code] = (await once(jest, 'exit')) as [number | null];
  return code === 0;
}

async function onNamedCluster(kubeconfig: string, folder: string): Promise<boolean> {
  if (!existsSync(kubeconfig)) throw new PlainError(`--kubeconfig names ${kubeconfig}, which does not exist.`);
  const api = Api.open({ kubeconfig });
  await requireVacant(api);
  try {
    return await runJest(kubeconfig, folder);
  } finally {
    say('Removing what the suite made in the cluster.');
    await removeOurs(api);
  }
}

async function onGuest(folder: string): Promise<boolean> {
  const guest = new Guest(folder);
  const { kubeconfig } = guest.controlPlane;
  try {
    say(`Booting the guest. Its console and the control plane's logs are in ${folder}`);
    await Promise.race([guest.start(project), interrupted]);
    if (interrupt.signal.aborted) return false;
    if (!options.up) return await runJest(kubeconfig, folder, guest.temporalPort);
    say(`The node is ready until Ctrl-C. In another terminal: npm run test:node -- --kubeconfig ${kubeconfig}`);
    await interrupted;
    return true;
  } finally {
    await guest.stop();
  }
}

const folder = await mkdtemp(join(tmpdir(), 'rollkeeper-node-'));
try {
  for (const name of ['kube-apiserver', 'etcd', 'temporal', 'kubectl', 'helm'] as const) await programPath(name);
  const passed = await (options.kubeconfig === undefined
    ? onGuest(folder)
    : onNamedCluster(resolve(process.env.INIT_CWD ?? '', options.kubeconfig), folder));
  process.exitCode = passed ? 0 : 1;
} catch (error) {
  say(`error: ${messageOf(error)}`);
  process.exitCode = 1;
}
await rm(folder, { recursive: true, force: true });
process.exit();
