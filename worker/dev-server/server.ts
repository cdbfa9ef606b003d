import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { embeddedNotePath, isAlive, readEmbeddedNote, userFolder, type EmbeddedNote } from '../../client/embedded.js';
import { connectTemporal } from '../../client/temporal.js';
import { Daemon, freePort } from './daemon.js';
import { findProgram, isUnix, type Program, type Surroundings } from './find.js';

const VERSION = '1.7.0';

export const TEMPORAL: Program = {
  name: 'temporal',
  conda: `temporalio-cli=${VERSION}`,
  release(platform) {
    const base = `https://github.com/temporalio/cli/releases/download/v${VERSION}`;
    const url = `${base}/temporal_cli_${VERSION}_${platform.os}_${platform.arch}.tar.gz`;
    return isUnix(platform) ? { url, checksums: `${base}/checksums.txt` } : undefined;
  },
  otherwise: "Put Temporal's CLI on PATH, or set TEMPORAL_ADDRESS to a server that runs elsewhere.",
};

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
    ...['--db-filename', join(folder, 'temporal.db'), '--sqlite-pragma', 'journal_mode=WAL', '--log-level', 'error'],
    // Without this, no timer is shorter than a second.
    ...['--dynamic-config-value', 'history.timerProcessorMaxTimeShift="10ms"'],
  ];
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TEMPORAL_')));
  const daemon = new Daemon(await findProgram(TEMPORAL, surroundings), args, join(folder, 'temporal.log'), {
    GOGC: '300',
    ...env,
  });
  return daemon.ready(() => ping(addresses(ports).address));
}

async function ping(address: string): Promise<void> {
  const client = await connectTemporal({ address, namespace: 'default', tls: false });
  await client.workflowService
    .describeTaskQueue({ namespace: 'default', taskQueue: { name: 'ping' } })
    .finally(() => client.connection.close());
}

/** Starts the embedded server, or joins the one that another worker started or that a killed worker left behind. */
export async function embedTemporal(surroundings: Surroundings): Promise<DevServer> {
  const note = await readEmbeddedNote();
  if (
    note &&
    isAlive(note.pid) &&
    (await ping(addresses(note).address).then(
      () => true,
      () => false,
    ))
  ) {
    const isOrphan = !isAlive(note.owner);
    if (isOrphan) await writeNote({ ...note, owner: process.pid });
    const stop = (): void => {
      if (isOrphan && isAlive(note.pid)) process.kill(note.pid);
    };
    return { ...addresses(note), stop };
  }
  const folder = userFolder('data');
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await rm(join(folder, 'temporal.log'), { force: true });
  // The same ports as last time where they are free, so that a bookmark of the UI keeps working.
  const ports = { port: await freePort(note?.port), uiPort: await freePort(note?.uiPort) };
  const daemon = await startDevServer(folder, ports, surroundings);
  await writeNote({ ...ports, pid: daemon.pid, owner: process.pid });
  return { ...addresses(ports), stop: () => daemon.stop() };
}

function writeNote(note: EmbeddedNote): Promise<void> {
  return writeFile(embeddedNotePath(), JSON.stringify(note));
}
