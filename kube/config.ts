import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { messageOf, PlainError } from '../model/errors.js';
import { KubeConfig } from './library.js';

export interface ClusterOptions {
  /** Defaults to `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
  kubeconfig?: string;
  context?: string;
}

/** Finds the cluster as kubectl does, but never falls back to `localhost:8080`. */
export function loadConfig({ kubeconfig, context }: ClusterOptions): KubeConfig {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST } = process.env;
  const named = kubeconfig ? [kubeconfig] : (KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const candidates = named.length > 0 ? named : [join(homedir(), '.kube', 'config')];
  const files = candidates.filter((file) => existsSync(file));

  const config = new KubeConfig();
  if (files.length > 0) merge(config, files);
  else if (named.length === 0 && KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else throw new PlainError(`No kubeconfig at ${candidates.join(' or ')}. Set KUBECONFIG or pass --kubeconfig.`);

  if (context !== undefined) config.setCurrentContext(context);
  if (!config.getCurrentCluster()) {
    const wanted = config.currentContext ? `no usable context "${config.currentContext}"` : 'no current context';
    const known = config.contexts.map(({ name }) => name).join(', ') || 'none';
    throw new PlainError(`The kubeconfig has ${wanted}. Choose one with --context (it has: ${known}).`);
  }
  return config;
}

/** The first file to define a name wins. The library's own merge refuses duplicates. */
function merge(config: KubeConfig, files: string[]): void {
  const parts = files.map((file) => {
    const part = new KubeConfig();
    try {
      part.loadFromFile(file);
    } catch (error) {
      // The rest of a YAML error quotes the file, credentials and all.
      throw new PlainError(`Cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0] ?? ''}`);
    }
    return part;
  });
  config.loadFromOptions({
    clusters: parts.flatMap(({ clusters }) => clusters),
    contexts: parts.flatMap(({ contexts }) => contexts),
    users: parts.flatMap(({ users }) => users),
    currentContext: parts.find(({ currentContext }) => currentContext)?.currentContext,
  });
}
