import { TEMPORAL, TEMPORAL_VERSION } from '../../worker/dev-server/server.js';
import { isUnix, type Platform } from '../../worker/dev-server/find.js';
import { obtain, type SandboxProgram } from './obtain.js';

const KUBERNETES = '1.34.3';
const ETCD = 'v3.6.5';
const KUSTOMIZE = 'v5.8.1';
const HELM = 'v4.2.0';
const HELM_3 = 'v3.19.0';
const PROMETHEUS = '2.34.0';
const NODE_LTS = '26.10.0';
const COMPOSE = 'v5.5.1';

const otherwise =
  'Put it on PATH, or install micromamba, or use Linux (a VM or WSL 2 will do). ' +
  'To try Rollkeeper on a cluster of your own, such as kind, run `rollkeeper setup` and `rollkeeper worker` instead.';

function isLinux(platform: Platform): boolean {
  return platform.os === 'linux' && isUnix(platform);
}

function program(
  name: string,
  conda: string,
  has: (platform: Platform) => boolean,
  urls: (platform: Platform) => [string, string],
): SandboxProgram {
  const release: SandboxProgram['release'] = (platform) => {
    const [url, checksums] = urls(platform);
    return has(platform) ? { url, checksums } : undefined;
  };
  return { name, folder: conda.replace(/[^\w.-]+/g, '-'), conda, release, otherwise };
}

function kubernetes(name: string, part: 'server' | 'client'): SandboxProgram {
  return program(name, `kubernetes-${part}=${KUBERNETES}`, part === 'server' ? isLinux : isUnix, ({ os, arch }) => {
    const url = `https://dl.k8s.io/release/v${KUBERNETES}/bin/${os}/${arch}/${name}`;
    return [url, `${url}.sha256`];
  });
}

function helm(version: string): SandboxProgram {
  return program('helm', `kubernetes-helm=${version.slice(1)}`, isUnix, ({ os, arch }) => {
    const url = `https://get.helm.sh/helm-${version}-${os}-${arch}.tar.gz`;
    return [url, `${url}.sha256sum`];
  });
}

export const PROGRAMS = {
  etcd: {
    ...program('etcd', 'etcd>=3.4', isLinux, ({ arch }) => {
      const base = `https://github.com/etcd-io/etcd/releases/download/${ETCD}`;
      return [`${base}/etcd-${ETCD}-linux-${arch}.tar.gz`, `${base}/SHA256SUMS`];
    }),
    prefersRelease: true,
  },
  'kube-apiserver': kubernetes('kube-apiserver', 'server'),
  'kube-controller-manager': kubernetes('kube-controller-manager', 'server'),
  'kube-scheduler': kubernetes('kube-scheduler', 'server'),
  kubectl: kubernetes('kubectl', 'client'),
  // In the worker's own folder of the cache, where a worker that embeds Temporal then finds it.
  temporal: { ...TEMPORAL, conda: `temporalio-cli=${TEMPORAL_VERSION}` },
  kustomize: program('kustomize', `kustomize=${KUSTOMIZE.slice(1)}`, isUnix, ({ os, arch }) => {
    const base = `https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2F${KUSTOMIZE}`;
    return [`${base}/kustomize_${KUSTOMIZE}_${os}_${arch}.tar.gz`, `${base}/checksums.txt`];
  }),
  helm: helm(HELM),
  // Never the one on PATH, which may be of either major version.
  helm3: { ...helm(HELM_3), exact: true },
  prometheus: program('prometheus', `prometheus=${PROMETHEUS}`, isUnix, ({ os, arch }) => {
    const base = `https://github.com/prometheus/prometheus/releases/download/v${PROMETHEUS}`;
    return [`${base}/prometheus-${PROMETHEUS}.${os}-${arch}.tar.gz`, `${base}/sha256sums.txt`];
  }),
  'docker-compose': program('docker-compose', `docker-compose=${COMPOSE.slice(1)}`, isUnix, ({ os, arch }) => {
    const url = `https://github.com/docker/compose/releases/download/${COMPOSE}/docker-compose-${os}-${arch === 'amd64' ? 'x86_64' : 'aarch64'}`;
    return [url, `${url}.sha256`];
  }),
};

/** The current LTS, which the image runs on. It is never taken from PATH, where there is the Node that runs us. */
export function ltsNodePath(): Promise<string> {
  const node = program('node', `nodejs=${NODE_LTS}`, isUnix, ({ os, arch }) => {
    const base = `https://nodejs.org/dist/v${NODE_LTS}`;
    return [`${base}/node-v${NODE_LTS}-${os}-${arch === 'amd64' ? 'x64' : arch}.tar.gz`, `${base}/SHASUMS256.txt`];
  });
  return obtain({ ...node, exact: true }, { onInstall });
}

/** Only the guest runs it, so it is not among the programs that every test run installs. */
export const KUBELET: SandboxProgram = { ...kubernetes('kubelet', 'server'), exact: true };

export function kubeletPath(): Promise<string> {
  return obtain(KUBELET, { onInstall });
}

function onInstall(message: string): void {
  process.stderr.write(`${message}\n`);
}

export function programPath(name: keyof typeof PROGRAMS): Promise<string> {
  return obtain(PROGRAMS[name], { onInstall });
}
