import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { isatty } from 'node:tty';
import { z } from 'zod';
import { MINUTE, SECOND } from '../../model/duration.js';
import { messageOf, PlainError } from '../../model/errors.js';
import { timeSchema } from '../../model/kube/object.js';
import type { Cluster, Plugin } from './schema.js';

export interface PluginOptions {
  /** Hears what the plugin says when it has no terminal, and that we are waiting for it. */
  tell: (line: string) => void;
  signal: AbortSignal;
}

const credentialSchema = z
  .object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: timeSchema.nullish(),
  })
  .refine(({ token, clientCertificateData: cert, clientKeyData: key }) => Boolean(token) || Boolean(cert && key));
export type Credential = z.output<typeof credentialSchema>;

/** Someone at a terminal may be typing, and can give up whenever they like. */
const ATTENDED = { tellAfter: 30 * SECOND, timeout: undefined };
/** Long enough to log in with a browser. */
const UNATTENDED = { tellAfter: 5 * SECOND, timeout: 5 * MINUTE };

/** Runs a kubeconfig's `exec` plugin by client-go's protocol. */
export async function runPlugin(
  plugin: Plugin,
  cluster: Cluster,
  ca: Buffer | undefined,
  options: PluginOptions,
): Promise<Credential> {
  const { apiVersion, interactiveMode, provideClusterInfo } = plugin;
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive) throw failure(plugin, 'needs a terminal, and stdin is none');
  const spec = { interactive, cluster: provideClusterInfo ? clusterInfo(cluster, ca) : undefined };
  const output = await outputOf(
    plugin,
    JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
    interactive,
    options,
  );
  try {
    return z.object({ status: credentialSchema }).parse(JSON.parse(output)).status;
  } catch {
    // The parser's own message would quote what may be a token.
    throw failure(plugin, 'printed no ExecCredential with a token, or with a certificate and its key');
  }
}

async function outputOf(
  plugin: Plugin,
  info: string,
  interactive: boolean,
  { tell, signal }: PluginOptions,
): Promise<string> {
  const { tellAfter, timeout } = interactive ? ATTENDED : UNATTENDED;
  const variables = Object.fromEntries(plugin.env.map(({ name, value }) => [name, value]));
  const deadline = timeout === undefined ? undefined : AbortSignal.timeout(timeout);
  const child = spawn(plugin.command, plugin.args, {
    env: { ...process.env, ...variables, KUBERNETES_EXEC_INFO: info },
    stdio: interactive ? ['inherit', 'pipe', 'inherit'] : ['ignore', 'pipe', 'pipe'],
  });
  let output = '';
  child.stdout?.setEncoding('utf8').on('data', (chunk: string) => (output += chunk));
  if (child.stderr) createInterface(child.stderr).on('line', tell);
  const reminder = setTimeout(tell, tellAfter, `Waiting for the kubeconfig's credential plugin ${plugin.command}`);
  try {
    await once(child, 'close', { signal: deadline ? AbortSignal.any([signal, deadline]) : signal });
  } catch (error) {
    if (deadline?.aborted) throw failure(plugin, `gave no answer in ${UNATTENDED.timeout / MINUTE} minutes`);
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw failure(plugin, `cannot run: ${messageOf(error)}`);
    throw failure(plugin, `was not found. ${plugin.installHint ?? 'Install it, or put it on PATH.'}`);
  } finally {
    clearTimeout(reminder);
    child.kill('SIGKILL');
    // Its own children may hold the pipes, which would keep this process alive.
    for (const pipe of [child.stdout, child.stderr]) pipe?.destroy();
  }
  if (child.exitCode === 0) return output;
  throw failure(
    plugin,
    child.signalCode ? `was ended by ${child.signalCode}` : `failed with exit code ${child.exitCode ?? 1}`,
  );
}

function clusterInfo(cluster: Cluster, ca: Buffer | undefined): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': ca?.toString('base64'),
    'proxy-url': cluster['proxy-url'],
    'disable-compression': cluster['disable-compression'],
    config: cluster.extensions.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension ?? null,
  };
}

function failure({ command }: Plugin, what: string): PlainError {
  return new PlainError(`its plugin ${command} ${what}`);
}
