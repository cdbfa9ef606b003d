import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, PlainError } from '../../model/errors.js';
import { freePort } from './daemon.js';
import { findProgram, type Surroundings } from './find.js';
import { DATABASE, startDevServer, TEMPORAL } from './server.js';

/** Readies the database in `folder` for the server that is found now, which may not be the one that made it. */
export async function upgradeDatabase(folder: string, surroundings?: Surroundings): Promise<void> {
  const { stdout: version } = await promisify(execFile)(await findProgram(TEMPORAL, surroundings), ['--version']);
  const [file, stamp, scratch] = [join(folder, DATABASE), join(folder, 'temporal.version'), join(folder, 'upgrade')];
  if (existsSync(stamp) && (await readFile(stamp, 'utf8')) === version) return;
  if (existsSync(file)) {
    try {
      // It loads a native library, which hardly any start needs.
      const { migrate } = await import('./migrate.js');
      migrate(file, await blankDatabase(scratch, surroundings));
    } catch (error) {
      throw new PlainError(
        `Cannot move ${file} to ${version.trim()}: ${messageOf(error)}. Nothing is lost, and the version that ran before still opens it.`,
      );
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
  await writeFile(stamp, version);
}

/** Only the server knows its schema, and it tells it by making a file. */
async function blankDatabase(folder: string, surroundings?: Surroundings): Promise<string> {
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder);
  const daemon = await startDevServer(folder, { port: await freePort(), uiPort: await freePort() }, surroundings);
  await daemon.stop('SIGKILL');
  return join(folder, DATABASE);
}
