import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Api } from '../../kube/api.js';
import { endpoint, metadataOf } from '../../kube/resources.js';
import { Daemon, freePort } from '../../worker/dev-server/daemon.js';
import { programPath } from './programs.js';

type Component = 'etcd' | 'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler';

export const SERVICE_ACCOUNTS = metadataOf(endpoint('v1', 'ServiceAccount', 'serviceaccounts'));

/** Real etcd, API server, controller manager and scheduler, on loopback, with their files in one folder. */
export class ControlPlane {
  readonly kubeconfig: string;
  readonly certificate: string;
  readonly token = randomUUID();
  port = 0;
  private etcd = '';
  private readonly daemons = new Map<Component, Daemon>();

  constructor(private readonly folder: string) {
    this.kubeconfig = join(folder, 'admin.kubeconfig');
    this.certificate = join(folder, 'certs', 'apiserver.crt');
  }

  async start(): Promise<Api> {
    const { folder, kubeconfig } = this;
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    await writeFile(join(folder, 'accounts.key'), privateKey.export({ type: 'pkcs1', format: 'pem' }));
    await writeFile(join(folder, 'tokens.csv'), `${this.token},admin,admin,system:masters\n`);
    this.port = await freePort();
    await this.writeKubeconfig('admin', this.token);

    this.etcd = `http://127.0.0.1:${await freePort()}`;
    const peer = `http://127.0.0.1:${await freePort()}`;
    await this.launch('etcd', {
      'data-dir': join(folder, 'etcd'),
      'listen-client-urls': this.etcd,
      'advertise-client-urls': this.etcd,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
      'unsafe-no-fsync': 'true',
    });
    await this.startApiServer();

    await this.startScheduler();
    const manager = await this.startManager();
    const api = Api.open({ kubeconfig });
    await manager.ready(() =>
      api.transport.json({ method: 'GET', path: '/api/v1/namespaces/default/serviceaccounts/default' }),
    );
    return api;
  }

  /** Returns the path of a kubeconfig for this token, and for a proxy if its port is given. */
  async writeKubeconfig(name: string, token: string, port = this.port): Promise<string> {
    const path = join(this.folder, `${name}.kubeconfig`);
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        {
          name: 'sandbox',
          cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority': this.certificate },
        },
      ],
      users: [{ name, user: { token } }],
      contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user: name } }],
      'current-context': 'sandbox',
    };
    await writeFile(path, JSON.stringify(config, undefined, 2), { mode: 0o600 });
    return path;
  }

  /**
   * With the controller manager, which would otherwise wait for the events of pods that came and went in the gap, and
   * the scheduler, whose watches back off for longer with each restart.
   */
  async restartApiServer(): Promise<void> {
    for (const component of ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const)
      await this.daemons.get(component)?.stop('SIGKILL');
    await this.startApiServer();
    await this.startScheduler();
    await this.startManager();
  }

  async stop(): Promise<void> {
    await Promise.all([...this.daemons.values()].map((daemon) => daemon.stop('SIGKILL')));
  }

  private get clientFlags(): Record<string, string> {
    const rate = { 'kube-api-qps': '1000', 'kube-api-burst': '2000' };
    return { kubeconfig: this.kubeconfig, 'leader-elect': 'false', 'secure-port': '0', ...rate };
  }

  private startScheduler(): Promise<Daemon> {
    // A pod whose wake-up the scheduler has missed would wait for five minutes, which is longer than a test does.
    return this.launch('kube-scheduler', { ...this.clientFlags, 'pod-max-in-unschedulable-pods-duration': '10s' });
  }

  private startManager(): Promise<Daemon> {
    return this.launch('kube-controller-manager', {
      ...this.clientFlags,
      // The stand-in nodes send no heartbeat.
      'node-monitor-grace-period': '8760h',
      // As for the scheduler: a quota whose count has gone stale is otherwise put right after five minutes.
      'resource-quota-sync-period': '15s',
      'root-ca-file': this.certificate,
      'service-account-private-key-file': join(this.folder, 'accounts.key'),
      'flex-volume-plugin-dir': join(this.folder, 'volume-plugins'),
    });
  }

  private async startApiServer(): Promise<void> {
    const key = join(this.folder, 'accounts.key');
    const server = await this.launch('kube-apiserver', {
      'etcd-servers': this.etcd,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': `${this.port}`,
      'endpoint-reconciler-type': 'none',
      'cert-dir': join(this.folder, 'certs'),
      'token-auth-file': join(this.folder, 'tokens.csv'),
      'authorization-mode': 'RBAC',
      // For exec and logs on the real node, whose name is localhost. Its address exists only inside the guest.
      'kubelet-preferred-address-types': 'Hostname',
      'service-cluster-ip-range': '10.96.0.0/16',
      'service-account-issuer': 'https://kubernetes.default.svc',
      'service-account-key-file': key,
      'service-account-signing-key-file': key,
    });
    const { transport } = Api.open({ kubeconfig: this.kubeconfig });
    await server
      .ready(() => transport.send({ method: 'GET', path: '/readyz' }, () => Promise.resolve()))
      .finally(() => transport.close());
  }

  private async launch(component: Component, flags: Record<string, string>): Promise<Daemon> {
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    // A sandbox is shorter of CPU than of memory.
    const env = {
      ETCD_UNSUPPORTED_ARCH: process.arch,
      GOMAXPROCS: process.env.GOMAXPROCS,
      GOGC: '400',
      GOMEMLIMIT: '3GiB',
    };
    const daemon = new Daemon(await programPath(component), args, join(this.folder, `${component}.log`), env);
    this.daemons.set(component, daemon);
    return daemon;
  }
}
