import { mkdtemp, rename, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Daemon, freePort } from '../../worker/dev-server/daemon.js';
import { PodMetrics } from './pod-metrics.js';
import { programPath } from './programs.js';
import type { RunningWorker, Sandbox } from './sandbox.js';

const ALERTS = 'deploy/chart/monitoring/alerts.yaml';

/** A real Prometheus beside a sandbox. It evaluates the chart's alerts, and scrapes a worker and annotated pods every second. */
export class Prometheus {
  private constructor(
    readonly url: string,
    private readonly folder: string,
    private readonly daemon: Daemon,
    private readonly pods: PodMetrics,
  ) {}

  static async start(sandbox: Sandbox): Promise<Prometheus> {
    const folder = await mkdtemp(join(sandbox.folder, 'prometheus-'));
    const pods = await PodMetrics.start(sandbox.kubelet);
    const config = {
      global: { scrape_interval: '1s', evaluation_interval: '1s' },
      rule_files: [resolve(ALERTS)],
      scrape_configs: [
        { job_name: 'rollkeeper', honor_labels: true, file_sd_configs: [{ files: [join(folder, 'workers.json')] }] },
        { job_name: 'pods', http_sd_configs: [{ url: pods.targetsUrl, refresh_interval: '1s' }] },
      ],
    };
    await writeFile(join(folder, 'config.yaml'), JSON.stringify(config));
    const address = `127.0.0.1:${await freePort()}`;
    const flags = [
      `--config.file=${join(folder, 'config.yaml')}`,
      `--storage.tsdb.path=${join(folder, 'data')}`,
      `--web.listen-address=${address}`,
    ];
    const daemon = new Daemon(await programPath('prometheus'), flags, join(folder, 'prometheus.log'));
    await daemon.ready(async () => {
      if (!(await fetch(`http://${address}/-/ready`)).ok) throw new Error('not ready');
    });
    return new Prometheus(`http://${address}`, folder, daemon, pods);
  }

  /** Scrapes this worker in place of any earlier one, with a PodMonitor's `namespace`, and a `cluster` as from Thanos. */
  async scrape({ metrics }: RunningWorker): Promise<void> {
    const targets = [
      { targets: [new URL(metrics).host], labels: { namespace: 'rollkeeper-system', cluster: 'sandbox' } },
    ];
    await writeFile(join(this.folder, 'next'), JSON.stringify(targets));
    await rename(join(this.folder, 'next'), join(this.folder, 'workers.json'));
  }

  /** The `data` of an answer of its HTTP API, as in `get('query', { query: 'up' })`. */
  async get(endpoint: string, parameters: Record<string, string> = {}): Promise<unknown> {
    const response = await fetch(`${this.url}/api/v1/${endpoint}?${new URLSearchParams(parameters).toString()}`);
    if (!response.ok) throw new Error(`Prometheus answered ${response.status}: ${await response.text()}`);
    return ((await response.json()) as { data: unknown }).data;
  }

  stop(): Promise<void> {
    this.pods.stop();
    return this.daemon.stop('SIGKILL');
  }
}
