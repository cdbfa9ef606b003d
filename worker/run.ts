import { once, setMaxListeners } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { pino, type Logger } from 'pino';
import { Gauge } from 'prom-client';
import { temporalOptions } from '../client/temporal/connection.js';
import { Api } from '../kube/api.js';
import { Cache } from '../kube/cache.js';
import { hasCode } from '../kube/errors.js';
import {
  ARGO_ROLLOUTS,
  BUDGETS,
  CONFIGS,
  HISTORIES,
  MOUNT_STATUSES,
  NAMESPACES,
  NODES,
  PODS,
  RECORDS,
  sourcesOf,
  STAGED_CHANGES,
  WORKLOADS,
} from '../kube/resources.js';
import { SharedReader } from '../kube/shared-reader.js';
import { SECOND } from '../model/duration.js';
import { messageOf } from '../model/errors.js';
import { Digester } from '../model/source/source.js';
import { allActivities } from './activities.js';
import { PodVersioner } from './admission/pods.js';
import type { Webhook } from './admission/webhook.js';
import type { ControllerContext } from './controllers/context.js';
import { lead, type Leadership } from './controllers/leader.js';
import { servesWebhook, type WorkerFlags } from './options.js';
import { readClusterUid } from './runtime/cluster-claim.js';
import { confirmDigestKey, KeyReplaced, loadDigestKey } from './runtime/digest-key.js';
import { Election } from './runtime/election.js';
import { serve } from './runtime/http.js';
import { Metrics } from './runtime/metrics.js';
import { DEFAULT_RETENTION, keepWithin } from './runtime/retention.js';
import { canWatch, checkRights } from './runtime/rights.js';
import { onStopSignal } from './runtime/stop-signals.js';
import { TemporalLink } from './runtime/temporal-link.js';
import { unlessAborted } from './runtime/waiting.js';

/** Enough for the last lines to be written. */
const LINGER = 200;

interface Temporal {
  link: TemporalLink;
  ui: string;
}

/** The long-running process. It returns after SIGTERM or SIGINT, and throws when it cannot go on. */
export async function runWorker(flags: WorkerFlags): Promise<void> {
  // V8 would let the heap grow to several times what is live, which takes a large change past the chart's request.
  setFlagsFromString('--heap-growing-percent=30');
  const worker = new WorkerProcess(flags);
  try {
    await worker.run();
  } finally {
    await worker.cleanUp();
    // Calls to a Temporal that does not answer cannot be cancelled, and would keep the process alive.
    setTimeout(() => process.exit(), LINGER).unref();
  }
}

class WorkerProcess {
  private readonly log: Logger;
  private readonly stopping = new AbortController();
  private readonly cleanups: (() => unknown)[] = [];
  private readonly metrics = new Metrics();
  private failure?: Error;
  private webhook?: Webhook;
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
    onStopSignal(() => this.stop());
  }

  async run(): Promise<void> {
    try {
      await this.start();
    } catch (error) {
      // A step that was cut short fails in its own words.
      if (!this.stopping.signal.aborted) throw error;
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
    const api = Api.open({ ...flags, tell: (line) => log.warn(line) });
    this.cleanups.push(() => api.transport.close());
    await this.serveProbes();

    // Before the cluster is asked anything, so that settings that can never work fail at once.
    const external = flags.dryRun ? undefined : this.externalTemporal();
    const { key, uid } = await unlessAborted(this.checkCluster(api), signal);
    const temporal = flags.dryRun ? undefined : (external ?? (await unlessAborted(this.embeddedTemporal(), signal)));

    const digester = new Digester(key);
    const context = await unlessAborted(this.fillCache(api, digester), signal);
    const confirmKey = (): Promise<void> =>
      confirmDigestKey(api, flags.systemNamespace, key).catch((error: unknown) => {
        if (error instanceof KeyReplaced) this.stop(error);
        throw error;
      });

    const webhook = (this.webhook = servesWebhook(flags) ? await this.makeWebhook(context) : undefined);
    let leadership: Leadership | undefined;
    this.checks = [
      () => temporal?.link.problem ?? false,
      () => (leadership ? !leadership.isReady() : !flags.leaderElect) && 'storing baselines',
      () => !!webhook && (!webhook.isServing || webhook.isReachable === undefined) && 'registering the webhook',
      ...context.cache
        .all()
        .map((informer) => () => !informer.healthy && `the watch of ${informer.resource.plural} is down`),
    ];
    this.metrics.observe(context.cache, () => leadership !== undefined);
    if (temporal) this.observe(temporal.link);
    // The leader does not wait for Temporal: it records edits meanwhile, and so sees even one that is undone.
    const takeLead = (): void => {
      log.info('Watching for changes');
      leadership = lead(context, confirmKey, temporal?.link.rollouts, webhook);
    };
    if (!flags.leaderElect) takeLead();
    const claimant = { uid, takeOverFrom: flags.takeOverFrom };
    const retention = flags.temporalRetention ?? (external ? undefined : DEFAULT_RETENTION);

    const tasks = [
      flags.leaderElect
        ? new Election(api, flags.systemNamespace, flags.cluster, log).run(signal, takeLead)
        : undefined,
      flags.webhookBindAddress ? webhook?.run(flags.webhookBindAddress) : undefined,
      temporal?.link.run(
        { activities: allActivities(context, temporal.ui), claimant, retention, cache: context.cache },
        signal,
      ),
      temporal && flags.temporalStorage
        ? keepWithin(flags.temporalStorage, temporal.link.rollouts, log, signal)
        : undefined,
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
      // For the webhook's Service, which must keep its endpoints while Temporal is away.
      '/readyz/webhook': () =>
        this.webhook?.isServing ? { ok: true, text: 'ok\n' } : { ok: false, text: 'not serving\n' },
    });
    this.cleanups.push(() => server?.close().closeAllConnections());
    const { registry } = this.metrics;
    const exporter = await serve(this.flags.metricsBindAddress, '--metrics-bind-address', {
      '/metrics': async () => ({ ok: true, text: await registry.metrics(), contentType: registry.contentType }),
    });
    this.cleanups.push(() => exporter?.close().closeAllConnections());
  }

  /** Returns the digest key and the cluster's identity. */
  private async checkCluster(api: Api): Promise<{ key: Buffer; uid: string }> {
    const brief = api.with({ timeout: 8 * SECOND, signal: this.stopping.signal });
    await checkRights(brief, this.flags);
    for (const crd of [CONFIGS, HISTORIES, RECORDS]) await requireCrd(brief, crd);
    return { key: await loadDigestKey(brief, this.flags.systemNamespace), uid: await readClusterUid(brief) };
  }

  /** Loaded on demand, since the library for certificates is large and patches `Reflect`. */
  private async makeWebhook(context: ControllerContext): Promise<Webhook> {
    const { Webhook } = await import('./admission/webhook.js');
    const versioner = new PodVersioner(context);
    return new Webhook(context, (review) => versioner.mutate(review), this.metrics.registry);
  }

  private externalTemporal(): Temporal | undefined {
    if (temporalOptions().address === undefined) return undefined;
    const link = new TemporalLink(temporalOptions, this.flags.cluster, this.log);
    return { link, ui: this.flags.temporalUiUrl ?? 'http://localhost:8233' };
  }

  private async embeddedTemporal(): Promise<Temporal> {
    const { embedTemporal } = await import('./dev-server/embed.js');
    const server = await embedTemporal({ onInstall: (message) => this.log.info(message) });
    this.cleanups.push(() => server.stop());
    const { address, ui } = server;
    this.log.info({ address, ui }, 'No TEMPORAL_ADDRESS is set, so Temporal runs embedded');
    const link = new TemporalLink(() => ({ address, namespace: 'default', tls: false }), this.flags.cluster, this.log);
    return { link, ui: this.flags.temporalUiUrl ?? ui };
  }

  private observe(link: TemporalLink): void {
    new Gauge({
      name: 'rollkeeper_temporal_up',
      help: 'Whether this worker is polling Temporal',
      registers: [this.metrics.registry],
      collect() {
        this.set(link.problem ? 0 : 1);
      },
    });
  }

  private async fillCache(api: Api, digester: Digester): Promise<ControllerContext> {
    const { flags, log } = this;
    const { signal } = this.stopping;
    const sources = sourcesOf(digester, flags);
    const resources = [
      CONFIGS,
      NAMESPACES,
      NODES,
      HISTORIES,
      RECORDS,
      STAGED_CHANGES,
      BUDGETS,
      ...WORKLOADS,
      ...((await canWatch(api, ARGO_ROLLOUTS, flags)) ? [ARGO_ROLLOUTS] : []),
      PODS,
      ...Object.values(sources),
      ...(flags.watchCsiSecrets ? [MOUNT_STATUSES] : []),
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
      digester,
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
