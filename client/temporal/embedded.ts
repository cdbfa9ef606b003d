import envPaths from 'env-paths';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';

const noteSchema = z.object({
  port: z.number(),
  uiPort: z.number(),
  pid: z.number().positive(),
  owner: z.number().positive(),
});

/** What a worker leaves beside its embedded Temporal's database, for other commands to find the server by. */
export type EmbeddedNote = z.output<typeof noteSchema>;

/** The XDG variables are honoured on every platform, so that a sandbox can have folders of its own. */
export function userFolder(kind: 'data' | 'cache'): string {
  const base = process.env[kind === 'data' ? 'XDG_DATA_HOME' : 'XDG_CACHE_HOME'];
  return base ? join(base, 'rollkeeper') : envPaths('rollkeeper', { suffix: '' })[kind];
}

export function embeddedNotePath(): string {
  return join(userFolder('data'), 'temporal.json');
}

export async function readEmbeddedNote(): Promise<EmbeddedNote | undefined> {
  try {
    return noteSchema.parse(JSON.parse(await readFile(embeddedNotePath(), 'utf8')));
  } catch {
    return undefined;
  }
}

export async function isEmbeddedRunning(): Promise<boolean> {
  const note = await readEmbeddedNote();
  return note !== undefined && isAlive(note.pid);
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
