import { fileURLToPath } from 'node:url';
import { NativeConnection, Runtime, Worker, type Logger as TemporalLogger, type LogLevel } from '@temporalio/worker';
import type { Logger } from 'pino';
import type { TemporalOptions } from '../client/temporal.js';
import { messageOf, PlainError } from '../model/errors.js';
import { taskQueue } from '../workflows/contract.js';

/** Runs workflows and activities until the signal aborts. */
export async function runTemporalWorker(
  { address, namespace, apiKey, tls }: TemporalOptions,
  cluster: string,
  activities: object,
  { log, signal, onRunning }: { log: Logger; signal: AbortSignal; onRunning: () => void },
): Promise<void> {
  const logging = { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } as const;
  Runtime.install({ logger: adapt(log), shutdownSignals: [], telemetryOptions: { logging } });
  const lost = (error: unknown): never => {
    throw new PlainError(`Cannot start polling Temporal at ${address ?? ''}: ${messageOf(error)}`, { cause: error });
  };
  const connection = await NativeConnection.connect({ address, apiKey, tls }).catch(lost);
  try {
    const worker = await Worker.create({
      connection,
      namespace,
      taskQueue: taskQueue(cluster),
      workflowBundle: { codePath: fileURLToPath(new URL('../workflows/bundle.js', import.meta.url)) },
      activities,
      // An activity spends its time waiting for pods, so many fit in one process.
      maxConcurrentActivityTaskExecutions: 500,
      maxCachedWorkflows: 500,
      // A cancel reaches an activity with the reply to a heartbeat, so this is how late it can be.
      maxHeartbeatThrottleInterval: '2s',
      // How long a workflow waits for the worker that had it last, which may be dead.
      stickyQueueScheduleToStartTimeout: '3s',
      shutdownGraceTime: '1s',
    }).catch(lost);
    onRunning();
    await worker.runUntil(
      new Promise((resolve) => (signal.aborted ? resolve(undefined) : signal.addEventListener('abort', resolve))),
    );
  } finally {
    await connection.close();
  }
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
