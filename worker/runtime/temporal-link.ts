import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import pRetry from 'p-retry';
import type { Logger } from 'pino';
import { lazyTemporal, type TemporalOptions } from '../../client/temporal/connection.js';
import { Rollouts } from '../../client/temporal/rollouts.js';
import { Cache } from '../../kube/cache.js';
import { backoff } from '../../model/backoff.js';
import { formatDuration, MINUTE, SECOND } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import { count } from '../../model/text.js';
import { claimName, NameTaken, type Claimant } from './cluster-claim.js';
import { replaceOldRuns } from './migration.js';
import { setRetention } from './retention.js';
import { registerSearchAttributes } from './search-attributes.js';
import { causeOf, installRuntime, TemporalWorker } from './temporal-worker.js';
import { Latch, unlessAborted } from './waiting.js';

const CHECK_EVERY = 5 * SECOND;
const RETRY = { first: 100, longest: 2 * SECOND };
/** A Temporal that takes longer is reported, and still waited for. */
const SLOW = 5 * SECOND;

/** What a link runs, and for which cluster. */
interface Work {
  activities: object;
  claimant: Claimant;
  cache: Cache;
  /** Left as it is when absent. */
  retention?: number;
}

/** Keeps the process connected to Temporal with the credentials of the moment, and knows whether it is polling. */
export class TemporalLink {
  /** Usable from the start. Its calls fail while Temporal is away or the name is not ours, and the leader repeats them. */
  readonly rollouts: Rollouts;
  /** Why this process is not polling, if it is not. */
  problem: string | false = 'not yet polling Temporal';
  private readonly address: string;
  private worker?: TemporalWorker;
  private renewalFailure?: string;
  private wasSlow = false;
  private hasToldOfAttributes = false;
  private readonly firstClaim = new Latch();

  /** `readOptions` is asked again before every check. Throws for options that can never work. */
  constructor(
    private readonly readOptions: () => TemporalOptions,
    private readonly cluster: string,
    private readonly log: Logger,
  ) {
    const options = readOptions();
    this.address = options.address ?? '';
    this.rollouts = new Rollouts(lazyTemporal(options), cluster, () => this.requireClaim());
  }

  /** Runs workflows and activities until the signal aborts, whatever becomes of Temporal. Throws `NameTaken`. */
  async run(work: Work, signal: AbortSignal): Promise<void> {
    installRuntime(this.log);
    try {
      for (let retries = 0; ; retries = this.problem ? retries + 1 : 0) {
        signal.throwIfAborted();
        await this.check(work, signal);
        await sleep(this.problem ? backoff(retries, RETRY) : CHECK_EVERY, undefined, { signal });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      await this.worker?.stop();
    }
  }

  private async check(work: Work, signal: AbortSignal): Promise<void> {
    try {
      if (this.worker) await this.renew(this.worker, work, signal);
      const worker = this.worker ?? (await this.connect(this.readOptions(), work, signal));
      if (!(await this.mindingDelay(unlessAborted(worker.isPolling(), signal)))) return;
      // Temporal may have lost the claim with its data. A take-over can wait, which is not safe while this polls.
      await unlessAborted(claimName(this.rollouts, { uid: work.claimant.uid }), signal);
      this.reportPolling();
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof NameTaken) throw error;
      this.report(causeOf(error));
      if (!this.worker?.isSpent) return;
      void this.worker.stop();
      this.worker = undefined;
    }
  }

  /** Files may be caught half written, or be ahead of the server, so the old credentials serve until the new ones do. */
  private async renew(current: TemporalWorker, work: Work, signal: AbortSignal): Promise<void> {
    try {
      const options = this.readOptions();
      if (!isDeepStrictEqual(options, current.options)) {
        await this.connect(options, work, signal);
        this.log.info('Connected to Temporal with the new credentials');
      }
      this.renewalFailure = undefined;
    } catch (error) {
      signal.throwIfAborted();
      const cause = causeOf(error);
      if (cause !== this.renewalFailure)
        this.log.warn(`Keeping the old credentials for Temporal, since the new ones do not work: ${cause}`);
      this.renewalFailure = cause;
    }
  }

  /**
   * Replaces the whole worker and not just its connection, so that no poll is left retrying with old credentials.
   * Activities that were running are taken up again, as after a restart.
   */
  private async connect(options: TemporalOptions, work: Work, signal: AbortSignal): Promise<TemporalWorker> {
    const client = lazyTemporal(options);
    const prepare = (): Promise<void> => this.prepare(new Rollouts(client, this.cluster), work);
    const starting = unlessAborted(
      TemporalWorker.start(options, this.cluster, work.activities, signal, prepare),
      signal,
    );
    const worker = await (this.worker ? starting : this.mindingDelay(starting)).catch(async (error: unknown) => {
      await client.connection.close();
      throw error;
    });
    const { connection } = this.rollouts.temporal;
    // The SDK throws from a timer when it repeats a call on a closed connection, so this outlasts every call.
    setTimeout(() => void connection.close(), MINUTE).unref();
    this.rollouts.temporal = client;
    void this.worker?.stop();
    return (this.worker = worker);
  }

  private async prepare(rollouts: Rollouts, { claimant, retention, cache }: Work): Promise<void> {
    await claimName(rollouts, claimant);
    if (retention !== undefined)
      await setRetention(rollouts, retention).catch((error: unknown) =>
        this.log.warn(`Cannot set how long Temporal keeps ended workflows: ${causeOf(error)}`),
      );
    const cause = await registerSearchAttributes(rollouts);
    // One that is left fails at its next step, and the leader starts it again from what the cluster holds.
    await pRetry(() => replaceOldRuns(rollouts, cache), { retries: 2 }).then(
      (replaced) => {
        if (replaced > 0) this.log.info(`Replaced ${count(replaced, 'run')} of an earlier release`);
      },
      (error: unknown) => this.log.warn(`Cannot replace the runs of an earlier release: ${causeOf(error)}`),
    );
    this.firstClaim.open();
    if (cause === undefined || this.hasToldOfAttributes) return;
    this.hasToldOfAttributes = true;
    this.log.warn(
      `Cannot register the search attributes: ${cause}. Rollouts work without them, but Temporal's UI cannot ` +
        'filter them by phase. To add them by hand, see "Finding rollouts in Temporal" in docs/operations.md.',
    );
  }

  /** The leader does not wait for Temporal, and must not start or signal the workflows of another cluster. */
  private async requireClaim(): Promise<void> {
    if (!(await this.firstClaim.opensWithin(SLOW))) throw new PlainError(this.problem || 'not yet polling Temporal');
  }

  /** The SDK retries for seconds before it tells why a call failed. Once it has, that cause stands. */
  private async mindingDelay<T>(call: Promise<T>): Promise<T> {
    const { wasSlow } = this;
    this.wasSlow = false;
    const timer = setTimeout(() => {
      this.wasSlow = true;
      if (!wasSlow || !this.problem) this.report(`no answer within ${formatDuration(SLOW)}`);
    }, SLOW);
    return call.finally(() => clearTimeout(timer));
  }

  private report(cause: string): void {
    const problem = `waiting for Temporal at ${this.address}: ${cause}`;
    if (problem !== this.problem)
      this.log.warn(`Not ready, ${problem}. If this lasts, check Temporal and the TEMPORAL_* variables.`);
    this.problem = problem;
  }

  private reportPolling(): void {
    if (this.problem) this.log.info({ address: this.address }, 'Polling Temporal');
    this.problem = false;
  }
}
