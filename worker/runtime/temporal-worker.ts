import { NativeConnection, Runtime, Worker, type LogLevel, type Logger as TemporalLogger } from '@temporalio/worker';
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { fileURLToPath } from 'node:url';
import type { Logger } from 'pino';
import { rootCause, type TemporalOptions } from '../../client/temporal/connection.js';
import { SECOND } from '../../model/duration.js';
import { messageOf, PlainError } from '../../model/errors.js';
import { CHANGE, RESTART, STAGED_CHANGE, taskQueue } from '../../workflows/contract.js';
import { within } from './waiting.js';

/** A connection that stays silent for this long is given up. */
const TIMEOUT = 30 * SECOND;
/** Draining reports to Temporal, which may be away. What goes unreported is taken up after its timeout. */
const DRAIN = 5 * SECOND;
/** How long Temporal may take to see the first poll of a new worker. */
const FIRST_POLL = 5 * SECOND;
/** Well before the minute after which the SDK gives up on refused polls, for then it never frees their worker. */
const GIVE_UP = 30 * SECOND;
/** TASK_QUEUE_TYPE_ACTIVITY. Workflows are mostly polled for on a queue of the worker's own. */
const ACTIVITY_QUEUE = 2;

export function installRuntime(log: Logger): void {
  const logging = { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } as const;
  Runtime.install({ logger: adapt(log), shutdownSignals: [], telemetryOptions: { logging } });
}

/** Runs workflows and activities over one connection, with one set of credentials. */
export class TemporalWorker {
  private readonly startedAt = performance.now();
  private readonly ended: Promise<void>;
  private polledAt = this.startedAt;

  private constructor(
    readonly options: TemporalOptions,
    private readonly connection: NativeConnection,
    private readonly worker: Worker,
  ) {
    // The SDK logs a failure, and may never settle this afterwards. Its state is what tells.
    this.ended = worker.run().catch(() => undefined);
  }

  /** Throws unless Temporal answers, takes the credentials and has the namespace, and `beforePolling` passes. */
  static async start(
    options: TemporalOptions,
    cluster: string,
    activities: object,
    signal: AbortSignal,
    beforePolling: () => Promise<void>,
  ): Promise<TemporalWorker> {
    const { namespace } = options;
    const connection = await connect(options);
    try {
      await pollersOf(connection, namespace, taskQueue(cluster));
      await beforePolling();
      const worker = await Worker.create({
        connection,
        namespace,
        // Temporal lists a poller for minutes after its end, and in a container the pid and host repeat.
        identity: `${process.pid}@${hostname()}@${randomUUID().slice(0, 8)}`,
        taskQueue: taskQueue(cluster),
        workflowBundle: { codePath: fileURLToPath(new URL('../../workflows/bundle.js', import.meta.url)) },
        activities,
        // This runs workflows on the main thread, with no limit on their time. The SDK's 5 s go by the wall clock, and
        // Node aborts a frozen or starved process that meets them (nodejs/node#38503).
        debugMode: true,
        // An activity spends its time waiting for pods, so many fit in one process.
        maxConcurrentActivityTaskExecutions: 500,
        maxCachedWorkflows: 500,
        // A frozen worker's open polls are each given a task, which then has to time out. Of these five, one is shared.
        maxConcurrentWorkflowTaskPolls: 5,
        maxConcurrentActivityTaskPolls: 2,
        // A cancel reaches an activity with the reply to a heartbeat, so this is how late it can be.
        maxHeartbeatThrottleInterval: '2s',
        // How long a workflow waits for the worker that had it last, which may be dead.
        stickyQueueScheduleToStartTimeout: '3s',
        shutdownGraceTime: '1s',
        // A run that cannot be replayed would hold its id for ever. These have their state in the cluster, and start anew.
        workflowFailureErrorTypes: {
          '*': [],
          [RESTART]: ['NondeterminismError'],
          [CHANGE]: ['NondeterminismError'],
          [STAGED_CHANGE]: ['NondeterminismError'],
        },
      });
      signal.throwIfAborted();
      return new TemporalWorker(options, connection, worker);
    } catch (error) {
      await connection.close().catch(() => undefined);
      throw error;
    }
  }

  /** Whether a new worker should take its place. */
  get isSpent(): boolean {
    return !this.isRunning || performance.now() - this.polledAt > GIVE_UP;
  }

  private get isRunning(): boolean {
    return this.worker.getState() === 'RUNNING';
  }

  /**
   * The SDK repeats failed polls in silence, so this asks Temporal whether they arrive, over the same connection.
   * False while it is too early to tell. Throws the cause when they do not.
   */
  async isPolling(): Promise<boolean> {
    if (!this.isRunning) throw new PlainError('its polls failed, and the log says why under "Worker failed"');
    const { namespace, taskQueue: queue, identity } = this.worker.options;
    if ((await pollersOf(this.connection, namespace, queue)).includes(identity)) {
      this.polledAt = performance.now();
      return true;
    }
    if (performance.now() - this.startedAt < FIRST_POLL) return false;
    throw new PlainError(`it answers, but no poll of this worker has reached the task queue ${queue}`);
  }

  /** Never throws, and returns within seconds. */
  async stop(): Promise<void> {
    if (this.isRunning) this.worker.shutdown();
    const closed = this.ended.then(() => this.connection.close());
    await within(DRAIN, closed).catch(() => undefined);
  }
}

async function connect({ address, apiKey, tls }: TemporalOptions): Promise<NativeConnection> {
  const connecting = NativeConnection.connect({ address, apiKey, tls });
  return within(TIMEOUT, connecting).catch((error: unknown) => {
    connecting.then((late) => late.close()).catch(() => undefined);
    throw error;
  });
}

async function pollersOf(connection: NativeConnection, namespace: string, name: string): Promise<unknown[]> {
  const request = { namespace, taskQueue: { name }, taskQueueType: ACTIVITY_QUEUE };
  // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- the SDK does not export the enum
  const { pollers } = await within(TIMEOUT, connection.workflowService.describeTaskQueue(request));
  return pollers.map(({ identity }) => identity);
}

/** The SDK's core prints an error as nested Rust values, of which the innermost says what happened. */
export function causeOf(error: unknown): string {
  const text = rootCause(error).replace(/\s+/g, ' ');
  const innermost = [...text.matchAll(/message: "((?:[^"\\]|\\.)+)"|error: (\w+\(\w+\))/g)].at(-1);
  return (innermost?.[1] ?? innermost?.[2] ?? text).replace(/\.$/, '');
}

/** Of what the SDK attaches to a line, keeps what finds the workflow, and drops tokens and stack traces. */
function adapt(log: Logger): TemporalLogger {
  const write = (level: LogLevel, message: string, meta: Record<string, unknown> = {}): void => {
    const { workflowId, activityType, error, workload, phase, reason, sdkComponent } = meta;
    const isChatter = level === 'INFO' && sdkComponent === 'worker';
    const method =
      level === 'TRACE' || isChatter ? 'debug' : (level.toLowerCase() as 'debug' | 'info' | 'warn' | 'error');
    log[method](
      { workflowId, workload, phase, reason, activityType, error: error ? messageOf(error) : undefined },
      message,
    );
  };
  const at = (level: LogLevel) => (message: string, meta?: Record<string, unknown>) => write(level, message, meta);
  return { log: write, trace: at('TRACE'), debug: at('DEBUG'), info: at('INFO'), warn: at('WARN'), error: at('ERROR') };
}
