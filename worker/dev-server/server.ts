import { join } from 'node:path';
import { connectTemporal } from '../../client/temporal/connection.js';
import { Daemon } from './daemon.js';
import { findProgram, isUnix, type Program, type Surroundings } from './find.js';

export const TEMPORAL_VERSION = '1.7.0';
export const DATABASE = 'temporal.db';

export const TEMPORAL: Program = {
  name: 'temporal',
  folder: `temporalio-cli-${TEMPORAL_VERSION}`,
  release(platform) {
    const base = `https://github.com/temporalio/cli/releases/download/v${TEMPORAL_VERSION}`;
    const url = `${base}/temporal_cli_${TEMPORAL_VERSION}_${platform.os}_${platform.arch}.tar.gz`;
    return isUnix(platform) ? { url, checksums: `${base}/checksums.txt` } : undefined;
  },
  otherwise: "Put Temporal's CLI on PATH, or set TEMPORAL_ADDRESS to a server that runs elsewhere.",
};

/** The chart's server has the same. */
const SETTINGS = [
  // Without this, no timer is shorter than a second.
  'history.timerProcessorMaxTimeShift="10ms"',
  // How late a task can be whose notice was lost in a crash or a stall. The defaults are five minutes and one.
  'history.timerProcessorMaxPollInterval="15s"',
  'history.transferProcessorMaxPollInterval="15s"',
  // A worker has fewer polls open than a queue has partitions. All four are still read, for what is stored in them.
  'matching.numTaskqueueWritePartitions=1',
];

export interface DevServer {
  address: string;
  ui: string;
  stop(): Promise<void> | void;
}

export function addresses({ port, uiPort }: { port: number; uiPort: number }): Omit<DevServer, 'stop'> {
  return { address: `127.0.0.1:${port}`, ui: `http://127.0.0.1:${uiPort}` };
}

/** Temporal's development server with its UI, on loopback, with its state in a SQLite file in `folder`. */
export async function startDevServer(
  folder: string,
  ports: { port: number; uiPort: number },
  surroundings?: Surroundings,
): Promise<Daemon> {
  const args = [
    ...['server', 'start-dev', '--ip', '127.0.0.1', '--port', `${ports.port}`, '--ui-port', `${ports.uiPort}`],
    ...['--db-filename', join(folder, DATABASE), '--sqlite-pragma', 'journal_mode=WAL', '--log-level', 'error'],
    ...SETTINGS.flatMap((setting) => ['--dynamic-config-value', setting]),
  ];
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TEMPORAL_')));
  const daemon = new Daemon(await findProgram(TEMPORAL, surroundings), args, join(folder, 'temporal.log'), {
    GOGC: '300',
    ...env,
  });
  return daemon.ready(() => ping(addresses(ports).address));
}

export async function ping(address: string): Promise<void> {
  const client = await connectTemporal({ address, namespace: 'default', tls: false });
  await client.workflowService
    .describeTaskQueue({ namespace: 'default', taskQueue: { name: 'ping' } })
    .finally(() => client.connection.close());
}
