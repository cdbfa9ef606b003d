/** `npm run demo`: the main job, on the sandbox. With `--keep` it stays up afterwards. */
import { Command } from 'commander';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { messageOf } from '../../model/errors.js';
import { say } from './narrator.js';
import { programPath } from './programs.js';
import { Sandbox } from './sandbox.js';
import { NAMESPACE, Tour } from './tour.js';

const main = fileURLToPath(new URL('../../main.js', import.meta.url));
const { keep } = new Command('npm run demo --')
  .option('--keep', 'stay up afterwards, to try things by hand')
  .parse()
  .opts<{ keep?: true }>();

/** All but --watch-csi-secrets, which needs that driver. */
const FEATURES = ['--watch-secrets', '--snapshot-secrets', '--versioned-config', '--manifest-apply', '--node-refresh'];

async function demo(sandbox: Sandbox): Promise<void> {
  await promisify(execFile)(process.execPath, [main, 'setup'], { env: sandbox.env });
  await sandbox.startWorker({
    flags: [...FEATURES, '--debounce', '1s', '--aws-poll-interval', '500ms', '--temporal-ui-url', sandbox.temporal.ui],
  });
  say(`The Temporal UI is at ${sandbox.temporal.ui}`);
  await new Tour(sandbox).run();
  if (!keep && !process.env.npm_config_keep)
    return say('\nThat was the demo. To try things by hand: npm run demo -- --keep');

  const [rollkeeper, kubectl] = [`node ${relative(process.cwd(), main)}`, await programPath('kubectl')];
  say(`
The sandbox stays up until Ctrl-C. The Temporal UI is at ${sandbox.temporal.ui}
In another terminal:

  export KUBECONFIG=${sandbox.controlPlane.kubeconfig} TEMPORAL_ADDRESS=${sandbox.temporal.address}
  ${kubectl} -n ${NAMESPACE} patch configmap web -p '{"data":{"GREETING":"hi"}}'
  ${rollkeeper} wait configmap/web -n ${NAMESPACE}
  ${rollkeeper} history configmap/web -n ${NAMESPACE}
  ${rollkeeper} undo configmap/web -n ${NAMESPACE} --to 1 --wait
  ${rollkeeper} explain deployment/web -n ${NAMESPACE}
  ${rollkeeper} restart deployment/web -n ${NAMESPACE} --wait
  ${rollkeeper} refresh-nodes asg/workers --dry-run
  ${rollkeeper} list -A

Automatic rollback, Secrets, apply and node refresh are on, and the namespace cart has versioned config.
Only the worker talks to the stand-in for AWS.
The demo has just edited web several times, so your first edit to it may be held for a minute.
The value "broken" keeps a pod unready, "crash" makes it exit at once, and "crash-later" 3 s after it got ready.`);
  await new Promise(() => undefined);
}

const interrupted = Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
let sandbox: Sandbox | undefined;
try {
  say('Starting etcd, the Kubernetes control plane and Temporal on loopback. The kubelet and AWS are stand-ins.');
  sandbox = await Sandbox.start(main);
  await Promise.race([demo(sandbox), interrupted]);
} catch (error) {
  process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = 1;
}
await sandbox?.stop();
process.exit();
