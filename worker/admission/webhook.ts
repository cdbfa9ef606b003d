import { setTimeout as sleep } from 'node:timers/promises';
import type { Registry } from 'prom-client';
import type { Api } from '../../kube/api.js';
import { hasCode, KubeError } from '../../kube/errors.js';
import { backoff } from '../../model/backoff.js';
import { SECOND } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import type { ControllerContext } from '../controllers/context.js';
import type { BindAddress } from '../options.js';
import { WebhookMetrics } from './metrics.js';
import { reachesWebhook } from './probe.js';
import type { Mutate } from './review.js';
import { ReviewServer } from './server.js';
import { Trust } from './trust.js';

/** A new registration takes a moment to count, so it takes this many lost probes in a row to be unreachable. */
const MISSES = 5;
const FIRST_RETRY = 200;
const REQUEST_TIMEOUT = 10 * SECOND;

/** What every replica runs for versioned config. It needs the API server, and neither the lead nor Temporal. */
export class Webhook {
  /** Unknown until the first probes have told. */
  isReachable?: boolean;
  /** Hears when `isReachable` has changed. */
  onChange?: () => void;
  private readonly api: Api;
  private readonly metrics: WebhookMetrics;
  private readonly server: ReviewServer;
  private readonly trust: Trust;
  private presented?: string;
  private misses = 0;
  private isLeader = false;
  private pausing = new AbortController();

  constructor(
    private readonly context: ControllerContext,
    mutate: Mutate,
    registry: Registry,
  ) {
    const { api, flags, log, signal } = context;
    this.api = api.with({ timeout: REQUEST_TIMEOUT, signal });
    this.metrics = new WebhookMetrics(registry);
    this.trust = new Trust({ api: this.api, flags, log });
    this.server = new ReviewServer({
      mutate,
      log,
      onReview: (outcome, duration) => this.metrics.reviewed(outcome, duration),
    });
    signal.addEventListener('abort', () => this.pausing.abort());
  }

  get isServing(): boolean {
    return this.presented !== undefined;
  }

  /** From now on this replica writes the certificate and the registration. */
  lead(): void {
    this.isLeader = true;
    this.misses = 0;
    this.pausing.abort();
  }

  /** Serves until the worker stops. It polls, since a watch would take the right to list Secrets. */
  async run(address: Exclude<BindAddress, false>): Promise<void> {
    const { flags, signal } = this.context;
    const period = flags.watchTimeout / 3;
    await this.server.listen(address);
    while (!signal.aborted) {
      this.pausing = new AbortController();
      await this.keepTrust().catch((error: unknown) => this.warn('keep its certificate registered', error));
      await this.probe();
      const isSettled = this.isServing && this.misses === 0;
      const pause = isSettled ? period : backoff(this.misses, { first: FIRST_RETRY, longest: period });
      await sleep(pause, undefined, { signal: this.pausing.signal }).catch(() => undefined);
    }
    await this.server.close();
  }

  private async keepTrust(): Promise<void> {
    const certificate = await this.trust.look(this.isLeader);
    if (!certificate || certificate.cert === this.presented) return;
    this.server.present(certificate);
    this.presented = certificate.cert;
  }

  private async probe(): Promise<void> {
    const { flags, log, signal } = this.context;
    const isReached = await reachesWebhook(this.api, flags.systemNamespace).catch((error: unknown) => {
      this.warn('be probed', error);
      // An API server that is away says nothing of the webhook.
      return error instanceof KubeError && error.isTransient ? undefined : false;
    });
    if (isReached === undefined || signal.aborted) return;
    this.misses = isReached ? 0 : this.misses + 1;
    if (isReached === this.isReachable || (!isReached && this.misses < MISSES)) return;
    this.isReachable = isReached;
    this.metrics.probed(isReached);
    this.onChange?.();
    if (isReached) log.info('The API server reaches the webhook');
    else
      log.warn("The API server does not reach the webhook, so new pods are not versioned. The server's log has why.");
  }

  private warn(what: string, error: unknown): void {
    // After a conflict, another worker has done it.
    if (this.context.signal.aborted || hasCode(error, 409)) return;
    this.context.log.warn(`The webhook cannot ${what}, and will try again: ${messageOf(error)}`);
  }
}
