import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import which from 'which';
import { userFolder } from '../../client/temporal/embedded.js';
import { messageOf, PlainError } from '../../model/errors.js';
import { download, type Release } from './download.js';

export interface Platform {
  os: string;
  /** As Go names it: `amd64`, `arm64`. */
  arch: string;
}

export interface Program {
  name: string;
  /** Its folder in the cache, whose name holds the version. */
  folder: string;
  /** Nothing for a platform that the maker has no build for. */
  release(platform: Platform): Release | undefined;
  /** What to do when it cannot be had. */
  otherwise: string;
}

export interface Surroundings {
  path?: string;
  cache?: string;
  platform?: Platform;
  onInstall?(message: string): void;
}

const HERE: Platform = { os: process.platform, arch: process.arch === 'x64' ? 'amd64' : process.arch };

/** The path of a program: from PATH, else from the user's cache, into which its maker's release goes on first use. */
export async function findProgram(program: Program, surroundings: Surroundings = {}): Promise<string> {
  try {
    return (
      onPath(program.name, surroundings) ??
      inCache(program, surroundings) ??
      (await installRelease(program, surroundings))
    );
  } catch (error) {
    throw cannotInstall(program, [error]);
  }
}

export function onPath(name: string, { path = process.env.PATH ?? '' }: Surroundings): string | undefined {
  return which.sync(name, { nothrow: true, path }) ?? undefined;
}

export function inCache({ folder, name }: Program, { cache = userFolder('cache') }: Surroundings): string | undefined {
  const path = join(cache, folder, 'bin', name);
  return existsSync(path) ? path : undefined;
}

export async function installRelease(program: Program, surroundings: Surroundings): Promise<string> {
  const { platform = HERE } = surroundings;
  const release = program.release(platform);
  if (!release) throw new PlainError(`its maker has no build for ${platform.os}/${platform.arch}`);
  return install(program, surroundings, release.url, async (prefix) => {
    const bin = join(prefix, 'bin');
    await mkdir(bin, { recursive: true });
    await download(release, program.name, bin);
    await rm(join(bin, 'download'), { force: true });
  });
}

/** The folder is filled aside and then moved, so that an interrupted install is never taken for a whole one. */
export async function install(
  { folder, name }: Program,
  surroundings: Surroundings,
  from: string,
  fill: (prefix: string) => Promise<unknown>,
): Promise<string> {
  const { cache = userFolder('cache') } = surroundings;
  surroundings.onInstall?.(`Installing ${name} from ${from} into ${cache}`);
  await mkdir(cache, { recursive: true });
  const scratch = await mkdtemp(join(cache, '.installing-'));
  const [prefix, path] = [join(scratch, 'prefix'), join(cache, folder, 'bin', name)];
  try {
    await fill(prefix);
    await rename(prefix, join(cache, folder)).catch(async () => {
      // Another program of the same folder, or another process, was here first.
      await mkdir(dirname(path), { recursive: true });
      await rename(join(prefix, 'bin', name), path);
    });
    return path;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

export function cannotInstall({ name, otherwise }: Program, errors: unknown[]): PlainError {
  return new PlainError(
    `Cannot install ${name}: ${errors.map((error) => messageOf(error).trim()).join('; ')}. ${otherwise}`,
  );
}

/** For makers who build for Linux and macOS, on Intel and Arm. */
export function isUnix({ os, arch }: Platform): boolean {
  return (os === 'linux' || os === 'darwin') && (arch === 'amd64' || arch === 'arm64');
}
