import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from '@jest/globals';
import { Rollkeeper } from '../../../client/index.js';
import { renderChart } from '../../../deploy/helm.js';
import { addresses, startDevServer } from '../../../worker/dev-server/server.js';
import { Daemon, freePort } from '../../../worker/dev-server/daemon.js';
import { objectsIn, SYSTEM, workerToken } from '../../support/chart.js';
import { MAIN } from '../../support/process.js';
import { App } from './app.js';
import { Cluster, namedKubeconfig } from './cluster.js';

/** The real cluster, with a Temporal server and a worker on the host for the tests of one file. */
export class World extends Cluster {
  folder = mkdtempSync(join(tmpdir(), 'world-'));

  constructor(name) {
    super(namedKubeconfig(), `node-suite-${name}`);
  }

  async startTemporal(port) {
    const ports = { port, uiPort: await freePort() };
    this.temporal = await startDevServer(this.folder, ports);
    this.address = addresses(ports).address;
    const temporal = { address: this.address, namespace: 'default', tls: false };
    this.client = new Rollkeeper({ kubeconfig: this.kubeconfig, namespace: this.namespace, temporal });
  }

  /** With its default timings, as the chart's service account, and blind to the rest of the cluster. */
  async startWorker(isVersioned) {
    const [probes, webhook] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const labels = { 'autoapply.io/versioned-config': 'true' };
    if (isVersioned)
      await this.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.namespace, labels } });
    const args = [
      ...[MAIN, 'worker', '--watch-secrets', '--namespaces', this.namespace],
      ...['--health-probe-bind-address', probes, '--metrics-bind-address', '0'],
      ...(isVersioned
        ? ['--versioned-config', '--webhook-bind-address', webhook, '--webhook-url', `https://${webhook}`]
        : []),
    ];
    this.worker = new Daemon(process.execPath, args, join(this.folder, 'worker.log'), {
      HOME: this.folder,
      KUBECONFIG: await this.installRoles(isVersioned),
      TEMPORAL_ADDRESS: this.address,
      AWS_ACCESS_KEY_ID: 'sandbox',
      AWS_SECRET_ACCESS_KEY: 'sandbox',
      AWS_EC2_METADATA_DISABLED: 'true',
    });
    await this.worker.ready(async () => {
      if (!(await fetch(`http://${probes}/readyz`)).ok) throw new Error('not ready');
    });
  }

  /** Returns a kubeconfig for the service account. */
  async installRoles(isVersioned = false) {
    const objects = objectsIn(await renderChart({ watchSecrets: true, versionedConfig: { enabled: isVersioned } }));
    await this.createNamespace(SYSTEM);
    await this.apply(...objects.filter(({ kind }) => /Role|Definition|ServiceAccount|Webhook/.test(kind)));
    const config = JSON.parse((await this.kubectl('config', 'view', '--minify', '--flatten', '-o', 'json')).stdout);
    config.users[0].user = { token: await workerToken(this) };
    const path = join(this.folder, 'kubeconfig');
    writeFileSync(path, JSON.stringify(config), { mode: 0o600 });
    return path;
  }

  /** Deploys a busybox app whose ConfigMap holds `MODE: one`. `serving` is how many of its pods can get ready. */
  async deploy(name, { kind = 'Deployment', replicas = 2, serving = replicas, ...options } = {}) {
    const app = new App(this, kind, name, replicas);
    await app.deploy(options, serving);
    return app;
  }

  /** A volume with no storage behind it but the node's /tmp, to which nothing is written. */
  async claim(name, accessModes, bound = true) {
    const storage = { storage: '1Mi' };
    const spec = { accessModes, storageClassName: '' };
    const volume = { ...spec, capacity: storage, hostPath: { path: '/tmp' } };
    const volumeName = `${this.namespace}-${name}`;
    const claim = { ...spec, resources: { requests: storage }, volumeName };
    if (bound)
      await this.apply({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: volumeName }, spec: volume });
    await this.apply({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name }, spec: claim });
  }

  async stop() {
    if (process.env.SHOW_LOGS && this.worker) process.stderr.write(readFileSync(this.worker.logFile, 'utf8'));
    await this.client?.close();
    await Promise.all([this.worker?.stop('SIGKILL'), this.temporal?.stop('SIGKILL')]);
    await super.stop();
  }
}

export function useWorld(name, { worker = true, isVersioned = false } = {}) {
  const world = new World(name);
  beforeAll(async () => {
    await world.start();
    if (!worker) return;
    await world.startTemporal(await freePort());
    await world.startWorker(isVersioned);
  });
  afterAll(() => world.stop());
  return world;
}
