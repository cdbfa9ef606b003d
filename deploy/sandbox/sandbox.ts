import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { userFolder } from '../../client/temporal/embedded.js';
import type { Api } from '../../kube/api.js';
import { ignore } from '../../kube/errors.js';
import { NAMESPACES } from '../../kube/resources.js';
import { Daemon, freePort } from '../../worker/dev-server/daemon.js';
import { addresses, startDevServer } from '../../worker/dev-server/server.js';
import { Aws } from './aws/server.js';
import { ControlPlane, SERVICE_ACCOUNTS } from './control-plane.js';
import { Kubelet } from './kubelet.js';
import { programPath } from './programs.js';

export interface RunningWorker {
  daemon: Daemon;
  probes: string;
  metrics: string;
  /** The URL of its webhook, if the sandbox chose one. */
  webhook?: string;
}

export interface WorkerOptions {
  /** With `--versioned-config` and no `--webhook-bind-address`, the webhook gets a free port on loopback. */
  flags?: string[];
  env?: NodeJS.ProcessEnv;
  /** Return at once, without waiting for readiness. */
  detach?: boolean;
}

/** A cluster, a Temporal server, a stand-in for AWS and any number of workers, all on loopback and all in one temporary folder. */
export class Sandbox {
  readonly kubelet: Kubelet;
  readonly aws = new Aws();
  private temporalDaemon?: Daemon;
  private readonly workers: Daemon[] = [];

  private constructor(
    /** The command line that runs Rollkeeper. */
    public cli: string[],
    readonly folder: string,
    readonly controlPlane: ControlPlane,
    readonly api: Api,
    private readonly temporalPorts: { port: number; uiPort: number },
  ) {
    this.kubelet = new Kubelet(api);
  }

  /** `main` is the path of the built `main.js`. */
  static async start(main: string, nodes = 4): Promise<Sandbox> {
    for (const name of ['kube-apiserver', 'etcd', 'temporal'] as const) await programPath(name);
    const folder = await mkdtemp(join(tmpdir(), 'rollkeeper-'));
    const controlPlane = new ControlPlane(folder);
    const api = await controlPlane.start().catch(async (error: unknown) => {
      await controlPlane.stop();
      throw error;
    });
    const sandbox = new Sandbox([process.execPath, main], folder, controlPlane, api, {
      port: await freePort(),
      uiPort: await freePort(),
    });
    try {
      await mkdir(join(folder, 'home'));
      await Promise.all([sandbox.startTemporal(), sandbox.kubelet.start(), sandbox.aws.start()]);
      for (let node = 1; node <= nodes; node++) await sandbox.kubelet.addNode(`node-${node}`);
      return sandbox;
    } catch (error) {
      await sandbox.stop();
      throw error;
    }
  }

  get temporal(): { address: string; ui: string } {
    return addresses(this.temporalPorts);
  }

  /** The whole environment for a process that talks to the sandbox. No credential of the user's gets in. */
  get env(): NodeJS.ProcessEnv {
    return {
      PATH: process.env.PATH,
      HOME: join(this.folder, 'home'),
      XDG_DATA_HOME: join(this.folder, 'home'),
      XDG_CACHE_HOME: dirname(userFolder('cache')),
      KUBECONFIG: this.controlPlane.kubeconfig,
      TEMPORAL_ADDRESS: this.temporal.address,
      AWS_ACCESS_KEY_ID: 'sandbox',
      AWS_SECRET_ACCESS_KEY: 'sandbox',
      AWS_REGION: 'eu-west-1',
      AWS_ENDPOINT_URL: this.aws.endpoint,
      AWS_EC2_METADATA_DISABLED: 'true',
    };
  }

  async startTemporal(): Promise<void> {
    this.temporalDaemon = await startDevServer(this.folder, this.temporalPorts);
  }

  async killTemporal(): Promise<void> {
    await this.temporalDaemon?.stop('SIGKILL');
  }

  async startWorker({ flags = [], env, detach }: WorkerOptions = {}): Promise<RunningWorker> {
    const [probes, metrics] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const needsPort = flags.includes('--versioned-config') && !flags.includes('--webhook-bind-address');
    const address = needsPort ? `127.0.0.1:${await freePort()}` : undefined;
    const webhook = address && `https://${address}`;
    const listeners = ['--health-probe-bind-address', probes, '--metrics-bind-address', metrics];
    if (webhook) listeners.push('--webhook-bind-address', address, '--webhook-url', webhook);
    const [program = '', ...args] = this.cli;
    const daemon = new Daemon(
      program,
      [...args, 'worker', ...listeners, ...flags],
      join(this.folder, `worker-${this.workers.length + 1}.log`),
      { ...this.env, ...env },
    );
    this.workers.push(daemon);
    if (!detach) {
      await daemon.ready(async () => {
        if (!(await fetch(`http://${probes}/readyz`)).ok) throw new Error('not ready');
      });
    }
    return { daemon, probes: `http://${probes}`, metrics: `http://${metrics}`, webhook };
  }

  /** Returns once pods can be made in it. */
  async createNamespace(name: string, metadata: object = {}): Promise<void> {
    await this.api.create(NAMESPACES, '', { metadata: { name, ...metadata } });
    await this.api.create(SERVICE_ACCOUNTS, name, { metadata: { name: 'default' } }).catch(ignore(409));
  }

  /** Applies objects server-side, those without a namespace in the one given. */
  async apply(namespace: string, ...objects: object[]): Promise<void> {
    for (const object of objects) {
      const { apiVersion, kind, metadata } = object as { apiVersion: string; kind: string; metadata: { name: string } };
      const at = await this.api.discovery.find(apiVersion, kind);
      if (!at) throw new Error(`The sandbox has no kind ${kind}`);
      await this.api.apply(at, { namespace, ...metadata }, object, { fieldManager: 'sandbox', strict: true });
    }
  }

  async stop(): Promise<void> {
    this.kubelet.stop();
    this.aws.stop();
    await Promise.all([
      ...this.workers.map((worker) => worker.stop('SIGKILL')),
      this.killTemporal(),
      this.controlPlane.stop(),
    ]);
    this.api.transport.close();
    await rm(this.folder, { recursive: true, force: true });
  }
}
