import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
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
  /** A conda-forge package, with its version. */
  conda: string;
  /** Nothing for a platform that the maker has no build for. */
  release(platform: Platform): Release | undefined;
  /** Only this version will do, so one on PATH is passed over. */
  exact?: boolean;
  /** conda-forge's build is old, so the maker's is tried first. */
  prefersRelease?: boolean;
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

/** The path of a program: from PATH, else from the user's cache, which is filled on first use. */
export async function findProgram(program: Program, surroundings: Surroundings = {}): Promise<string> {
  const { path = process.env.PATH ?? '', cache = userFolder('cache'), platform = HERE } = surroundings;
  const onPath = (name: string): string | null => which.sync(name, { nothrow: true, path });
  const home = join(cache, program.conda.replace(/[^\w.-]+/g, '-'));
  const cached = join(home, 'bin', program.name);
  const found = (program.exact ? undefined : onPath(program.name)) ?? (existsSync(cached) ? cached : undefined);
  if (found) return found;

  const conda = platform.os === 'win32' ? undefined : ['micromamba', 'mamba', 'conda'].map(onPath).find(Boolean);
  const release = program.release(platform);
  const ways = [
    ...(conda
      ? [{ from: 'conda-forge', fill: (prefix: string) => createEnvironment(conda, program.conda, prefix) }]
      : []),
    ...(release ? [{ from: release.url, fill: (prefix: string) => downloadInto(release, program.name, prefix) }] : []),
  ];
  if (program.prefersRelease) ways.reverse();
  const failures = ways.length > 0 ? [] : [`its maker has no build for ${platform.os}/${platform.arch}`];
  await mkdir(cache, { recursive: true });
  for (const { from, fill } of ways) {
    surroundings.onInstall?.(`Installing ${program.name} from ${from} into ${cache}`);
    // Filled aside and then moved, so that an interrupted install is never taken for a whole one.
    const scratch = await mkdtemp(join(cache, '.installing-'));
    try {
      const prefix = join(scratch, 'prefix');
      await fill(prefix);
      await rename(prefix, home).catch(async () => {
        // Another program of the same package, or another process, was here first.
        await mkdir(dirname(cached), { recursive: true });
        await rename(join(prefix, 'bin', program.name), cached);
      });
      return cached;
    } catch (error) {
      failures.push(messageOf(error).trim());
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
  throw new PlainError(`Cannot install ${program.name}: ${failures.join('; ')}. ${program.otherwise}`);
}

async function createEnvironment(conda: string, spec: string, prefix: string): Promise<void> {
  await promisify(execFile)(conda, [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    prefix,
    '--override-channels',
    '--channel',
    'conda-forge',
    spec,
  ]);
}

async function downloadInto(release: Release, name: string, prefix: string): Promise<void> {
  const folder = join(prefix, 'bin');
  await mkdir(folder, { recursive: true });
  await download(release, name, folder);
  await rm(join(folder, 'download'), { force: true });
}

/** For makers who build for Linux and macOS, on Intel and Arm. */
export function isUnix({ os, arch }: Platform): boolean {
  return (os === 'linux' || os === 'darwin') && (arch === 'amd64' || arch === 'arm64');
}
