import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  embeddedNotePath,
  isAlive,
  readEmbeddedNote,
  userFolder,
  type EmbeddedNote,
} from '../../client/temporal/embedded.js';
import { freePort } from './daemon.js';
import type { Surroundings } from './find.js';
import { addresses, ping, startDevServer, type DevServer } from './server.js';
import { upgradeDatabase } from './upgrade.js';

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
  await upgradeDatabase(folder, surroundings);
  // The same ports as last time where they are free, so that a bookmark of the UI keeps working.
  const ports = { port: await freePort(note?.port), uiPort: await freePort(note?.uiPort) };
  const daemon = await startDevServer(folder, ports, surroundings);
  await writeNote({ ...ports, pid: daemon.pid, owner: process.pid });
  return { ...addresses(ports), stop: () => daemon.stop() };
}

function writeNote(note: EmbeddedNote): Promise<void> {
  return writeFile(embeddedNotePath(), JSON.stringify(note));
}
