import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, PlainError, UsageError } from '../model/errors.js';
import { YamlFile } from '../model/manifest/document.js';
import { decodeText, manifestsIn, tidyYaml, type Manifest } from '../model/manifest/objects.js';
import type { Dialect } from '../model/manifest/scalars.js';

export const MOST_MEGABYTES = 64;

/** Reads files, folders (with their subfolders, in name order) and, for `-`, standard input. */
export async function readFiles(paths: readonly string[], dialect?: Dialect): Promise<YamlFile[]> {
  const files: YamlFile[] = [];
  let room = MOST_MEGABYTES * 2 ** 20;
  for (const path of paths) {
    try {
      for (const file of await expand(path)) {
        const name = file === '-' ? 'stdin' : file;
        const bytes = await readUpTo(file, room);
        room -= bytes.length;
        if (room < 0) throw new PlainError(`${name}: the input is larger than the limit of ${MOST_MEGABYTES} MiB`);
        files.push(new YamlFile(name, tidyYaml(decodeText(bytes, name)), dialect));
      }
    } catch (error) {
      throw error instanceof PlainError ? error : new PlainError(`Cannot read ${path}: ${messageOf(error)}`);
    }
  }
  return files;
}

export async function readManifests(paths: readonly string[], dialect?: Dialect): Promise<Manifest[]> {
  return (await readFiles(paths, dialect)).flatMap(manifestsIn);
}

async function expand(path: string): Promise<string[]> {
  if (path === '-' || !(await stat(path)).isDirectory()) return [path];
  const isManifest = (name: string): boolean => /\.(ya?ml|json)$/i.test(name) && !/(^|[\\/])\./.test(name);
  const names = (await readdir(path, { recursive: true })).filter(isManifest).sort();
  if (names.length === 0) throw new PlainError(`${path} holds no .yaml, .yml or .json file`);
  return names.map((name) => join(path, name));
}

/** Stops one chunk past the limit. */
async function readUpTo(file: string, limit: number): Promise<Buffer> {
  if (file === '-' && process.stdin.isTTY)
    throw new UsageError('Pipe manifests to standard input, or name them with -f.');
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of (file === '-' ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    if ((size += chunk.length) > limit) break;
  }
  return Buffer.concat(chunks);
}
