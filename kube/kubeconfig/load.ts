import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { ZodError, type z } from 'zod';
import { sortedUnique } from '../../model/collections.js';
import { describeIssues, messageOf, PlainError } from '../../model/errors.js';
import { parsePlainYaml } from '../../model/manifest/plain-yaml.js';
import { clusterSchema, contextSchema, fileSchema, resolveCluster, resolveUser, userSchema } from './schema.js';
import type { Cluster, User } from './schema.js';

export interface ClusterOptions {
  /** Defaults to `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
  kubeconfig?: string;
  context?: string;
}

/** What the chosen context comes to. */
export interface Context {
  cluster: Cluster;
  user: User;
  namespace: string;
}

type File = z.output<typeof fileSchema> & { path: string };

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Finds the cluster as kubectl does, but never falls back to `localhost:8080`. */
export function loadContext({ kubeconfig, context }: ClusterOptions): Context {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT = '443' } = process.env;
  const named = kubeconfig ? [kubeconfig] : (KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const candidates = named.length > 0 ? named : [join(homedir(), '.kube', 'config')];
  const files = candidates.filter((path) => existsSync(path)).map(readFile);
  if (files.length > 0) return choose(files, context);
  if (named.length === 0 && !context && KUBERNETES_SERVICE_HOST)
    return inCluster(KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT);
  throw new PlainError(`No kubeconfig at ${candidates.join(' or ')}. Set KUBECONFIG or pass --kubeconfig.`);
}

function readFile(path: string): File {
  return explained(`Cannot read the kubeconfig ${path}`, () => {
    const document = parsePlainYaml(readFileSync(path, 'utf8'), { merge: true });
    return { ...fileSchema.parse(document), path };
  });
}

function choose(files: File[], wanted?: string): Context {
  const name = wanted ?? files.map((file) => file['current-context']).find(Boolean);
  const context = find(files, 'context', name, (entry) => contextSchema.parse(entry));
  const cluster = find(files, 'cluster', context?.cluster, (entry, at) =>
    resolveCluster(clusterSchema.parse(entry), at),
  );
  if (!context || !cluster) {
    const lack = name ? `no usable context "${name}"` : 'no current context';
    const known = sortedUnique(files.flatMap(({ contexts }) => contexts.map((one) => one.name))).join(', ') || 'none';
    throw new PlainError(`The kubeconfig has ${lack}. Choose one with --context (it has: ${known}).`);
  }
  const user = find(files, 'user', context.user, (entry, at) => resolveUser(userSchema.parse(entry), at));
  return { cluster, user: user ?? userSchema.parse({}), namespace: context.namespace ?? 'default' };
}

/** The first file to define a name wins. */
function find<T>(
  files: File[],
  kind: 'context' | 'cluster' | 'user',
  name: string | undefined,
  read: (entry: unknown, folder: string) => T,
): T | undefined {
  for (const { path, [`${kind}s` as const]: entries } of files) {
    const entry = entries.find((one) => one.name === name);
    if (entry)
      return explained(`Cannot use the ${kind} "${entry.name}" of ${path}`, () => read(entry[kind], dirname(path)));
  }
  return undefined;
}

function explained<T>(failure: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    // The rest of a YAML error quotes the file, credentials and all.
    const cause =
      error instanceof ZodError ? describeIssues(error).join('; ') : messageOf(error).replace(/:?\n[^]*/, '');
    throw new PlainError(`${failure}: ${cause}`);
  }
}

function inCluster(host: string, port: string): Context {
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const namespace = join(SERVICE_ACCOUNT, 'namespace');
  return {
    cluster: clusterSchema.parse({ server, 'certificate-authority': join(SERVICE_ACCOUNT, 'ca.crt') }),
    user: userSchema.parse({ tokenFile: join(SERVICE_ACCOUNT, 'token') }),
    namespace: existsSync(namespace) ? readFileSync(namespace, 'utf8').trim() : 'default',
  };
}
