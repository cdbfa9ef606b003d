import { setTimeout as sleep } from 'node:timers/promises';
import type { Registry } from 'prom-client';
import { hasCode, KubeError } from '../../kube/errors.js';
import { backoff } from '../../model/backoff.js';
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

/** What every replica runs for versioned config. It needs the API server, and neither the lead nor Temporal. */
export class Webhook {
  /** Unknown until the first probes have told. */
  isReachable?: boolean;
  private readonly metrics: WebhookMetrics;
  private readonly server: ReviewServer;
  private readonly trust: Trust;
  private presented?: string;
  private misses = 0;

  constructor(
    private readonly context: ControllerContext,
    mutate: Mutate,
    registry: Registry,
  ) {
    this.metrics = new WebhookMetrics(registry);
    this.trust = new Trust(context);
    this.server = new ReviewServer({
      mutate,
      log: context.log,
      onReview: (outcome, duration) => this.metrics.reviewed(outcome, duration),
    });
  }

  get isServing(): boolean {
    return this.presented !== undefined;
  }

  /** Serves until the worker stops. It polls, since a watch would take the right to list Secrets. */
  async run(address: Exclude<BindAddress, false>, isLeader: () => boolean): Promise<void> {
    const { flags, signal } = this.context;
    const period = flags.watchTimeout / 3;
    await this.server.listen(address);
    while (!signal.aborted) {
      await this.keepTrust(isLeader()).catch((error: unknown) => this.warn('keep its certificate registered', error));
      await this.probe();
      const isSettled = this.isServing && this.misses === 0;
      const pause = isSettled ? period : backoff(this.misses, { first: FIRST_RETRY, longest: period });
      await sleep(pause, undefined, { signal }).catch(() => undefined);
    }
    await this.server.close();
  }

  private async keepTrust(isLeader: boolean): Promise<void> {
    const certificate = await this.trust.look(isLeader);
    if (!certificate || certificate.cert === this.presented) return;
    this.server.present(certificate);
    this.presented = certificate.cert;
  }

  private async probe(): Promise<void> {
    const { api, flags, log } = this.context;
    const isReached = await reachesWebhook(api, flags.systemNamespace).catch((error: unknown) => {
      this.warn('be probed', error);
      // An API server that is away says nothing of the webhook.
      return error instanceof KubeError && error.isTransient ? undefined : false;
    });
    if (isReached === undefined) return;
    this.misses = isReached ? 0 : this.misses + 1;
    if (isReached === this.isReachable || (!isReached && this.misses < MISSES)) return;
    this.isReachable = isReached;
    this.metrics.probed(isReached);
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
