import { once, setMaxListeners } from 'node:events';
import { pino, type Logger } from 'pino';
import { Rollouts } from '../client/rollouts.js';
import { connectTemporal, temporalOptions, type TemporalOptions } from '../client/temporal.js';
import { Api } from '../kube/api.js';
import { Cache } from '../kube/cache.js';
import { hasCode } from '../kube/errors.js';
import {
  BUDGETS,
  CONFIGS,
  HISTORIES,
  NAMESPACES,
  NODES,
  PODS,
  RECORDS,
  sourcesOf,
  WORKLOADS,
} from '../kube/resources.js';
import { SharedReader } from '../kube/shared-reader.js';
import { SECOND } from '../model/duration.js';
import { messageOf } from '../model/errors.js';
import { Digester } from '../model/source.js';
import { allActivities } from './activities.js';
import type { WorkerFlags } from './command.js';
import type { LoopContext } from './context.js';
import { confirmDigestKey, KeyReplaced, loadDigestKey } from './digest-key.js';
import { Election } from './election.js';
import { serve } from './http.js';
import { lead, type Leadership } from './leader.js';
import { Metrics } from './metrics.js';
import { checkRights } from './rights.js';
import { runTemporalWorker } from './temporal-worker.js';

/** The long-running process. It returns after SIGTERM or SIGINT, and throws when it cannot go on. */
export async function runWorker(flags: WorkerFlags): Promise<void> {
  const process = new WorkerProcess(flags);
  try {
    await process.run();
  } finally {
    await process.cleanUp();
  }
}

class WorkerProcess {
  private readonly log: Logger;
  private readonly stopping = new AbortController();
  private readonly cleanups: (() => unknown)[] = [];
  private readonly metrics = new Metrics();
  private failure?: Error;
  /** Each says what is not ready, if anything. */
  private checks: (() => string | false)[] = [() => 'starting'];

  constructor(private readonly flags: WorkerFlags) {
    const formatters = { level: (level: string) => ({ level }) };
    this.log = pino(
      { level: flags.logLevel, base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters },
      process.stderr,
    );
    // Node would print a library's warning over several lines, in the midst of the JSON.
    process.removeAllListeners('warning').on('warning', ({ message }) => this.log.warn(message));
    setMaxListeners(0, this.stopping.signal);
    for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => this.stop());
  }

  async run(): Promise<void> {
    try {
      await this.start();
    } catch (error) {
      if (error !== this.stopping.signal.reason) throw error;
    }
    if (this.failure) throw this.failure;
  }

  async cleanUp(): Promise<void> {
    this.stopping.abort();
    for (const cleanup of this.cleanups.reverse()) await cleanup();
  }

  private async start(): Promise<void> {
    const { flags, log } = this;
    const { signal } = this.stopping;
    const api = Api.open(flags);
    this.cleanups.push(() => api.transport.close());
    await this.serveProbes();

    const impatient = api.with({ patience: 8 * SECOND, signal });
    await checkRights(impatient, flags);
    for (const crd of [CONFIGS, HISTORIES, RECORDS]) await requireCrd(impatient, crd);
    const key = await loadDigestKey(impatient, flags.systemNamespace);
    const temporal = flags.dryRun ? undefined : await this.findTemporal();

    const digester = new Digester(key);
    const context = await this.fillCache(api, digester);
    const confirmKey = (): Promise<void> =>
      confirmDigestKey(api, flags.systemNamespace, key).catch((error: unknown) => {
        if (error instanceof KeyReplaced) this.stop(error);
        throw error;
      });

    let leadership: Leadership | undefined;
    let polling = !temporal;
    this.checks = [
      () => !polling && 'not yet polling Temporal',
      () => (leadership ? !leadership.isReady() : !flags.leaderElect) && 'storing baselines',
      ...context.cache
        .all()
        .map((informer) => () => !informer.healthy && `the watch of ${informer.resource.plural} is down`),
    ];
    this.metrics.observe(context.cache, () => leadership !== undefined);
    const takeLead = (): void => {
      log.info('Watching for changes');
      leadership = lead(context, digester, confirmKey, temporal?.rollouts);
    };
    if (!flags.leaderElect) takeLead();
    const tasks = [
      flags.leaderElect
        ? new Election(api, flags.systemNamespace, flags.cluster, log).run(signal, takeLead)
        : undefined,
      temporal &&
        runTemporalWorker(temporal.options, flags.cluster, allActivities(context, temporal.ui), {
          log,
          signal,
          onRunning: () => (polling = true),
        }),
      signal.aborted ? undefined : once(signal, 'abort'),
    ];
    await Promise.all(tasks.map(async (task) => task?.catch((error: unknown) => this.stop(error as Error))));
  }

  private stop(failure?: Error): void {
    if (!this.stopping.signal.aborted) this.log.info('Stopping');
    this.failure ??= failure;
    this.stopping.abort();
  }

  private async serveProbes(): Promise<void> {
    const server = await serve(this.flags.healthProbeBindAddress, '--health-probe-bind-address', {
      '/healthz': () => ({ ok: true, text: 'ok\n' }),
      '/readyz': () => {
        const problems = this.checks.map((check) => check()).filter(Boolean);
        return { ok: problems.length === 0, text: `${problems.join('\n') || 'ok'}\n` };
      },
    });
    this.cleanups.push(() => server?.close().closeAllConnections());
    const { registry } = this.metrics;
    const exporter = await serve(this.flags.metricsBindAddress, '--metrics-bind-address', {
      '/metrics': async () => ({ ok: true, text: await registry.metrics(), contentType: registry.contentType }),
    });
    this.cleanups.push(() => exporter?.close().closeAllConnections());
  }

  private async findTemporal(): Promise<{ options: TemporalOptions; rollouts: Rollouts; ui: string }> {
    let options = temporalOptions();
    let ui = this.flags.temporalUiUrl;
    if (options.address === undefined) {
      const { embedTemporal } = await import('./dev-server.js');
      const server = await embedTemporal({ onInstall: (message) => this.log.info(message) });
      this.cleanups.push(() => server.stop());
      this.log.info(
        { address: server.address, ui: server.ui },
        'No TEMPORAL_ADDRESS is set, so Temporal runs embedded',
      );
      ui ??= server.ui;
      options = { address: server.address, namespace: 'default', tls: false };
    }
    const rollouts = new Rollouts(await connectTemporal(options), this.flags.cluster);
    this.cleanups.push(() => rollouts.temporal.connection.close());
    await rollouts.call(() => rollouts.temporal.workflow.count(`WorkflowId = '${this.flags.cluster}'`));
    return { options, rollouts, ui: ui ?? 'http://localhost:8233' };
  }

  private async fillCache(api: Api, digester: Digester): Promise<LoopContext> {
    const { flags, log } = this;
    const { signal } = this.stopping;
    const sources = sourcesOf(digester, flags.watchSecrets);
    const resources = [
      CONFIGS,
      NAMESPACES,
      NODES,
      HISTORIES,
      RECORDS,
      BUDGETS,
      ...WORKLOADS,
      PODS,
      ...Object.values(sources),
    ];
    const cache = new Cache(api, resources, flags.namespaces, {
      timeout: flags.watchTimeout,
      onError: ({ plural }, error) => {
        if (hasCode(error, 410)) return;
        this.metrics.watchFailed(plural);
        log.warn({ resource: plural }, `Watch: ${messageOf(error)}`);
      },
    });
    await cache.start(signal);
    return {
      api,
      live: new SharedReader(api),
      cache,
      sources,
      systemNamespace: flags.systemNamespace,
      timing: flags,
      flags,
      meter: this.metrics,
      log,
      signal,
    };
  }
}

/** Listing says that a CRD is missing, and how to install it. */
async function requireCrd(api: Api, crd: Parameters<Api['list']>[0]): Promise<void> {
  if (!(await api.discovery.find(crd.apiVersion, crd.kind))) await api.list(crd, '');
}
