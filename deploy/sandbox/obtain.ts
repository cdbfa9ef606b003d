import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import {
  cannotInstall,
  inCache,
  install,
  installRelease,
  onPath,
  type Program,
  type Surroundings,
} from '../../worker/dev-server/find.js';

export interface SandboxProgram extends Program {
  /** A conda-forge package, with its version. */
  conda: string;
  /** Only this version will do, so one on PATH is passed over. */
  exact?: boolean;
  /** conda-forge's build is old, so the maker's is tried first. */
  prefersRelease?: boolean;
}

const CREATE = ['create', '--yes', '--quiet', '--override-channels', '--channel', 'conda-forge'];

/** Finds a program as the worker does and in the same cache, but can also fill that from conda-forge. */
export async function obtain(program: SandboxProgram, surroundings: Surroundings): Promise<string> {
  const found = (program.exact ? undefined : onPath(program.name, surroundings)) ?? inCache(program, surroundings);
  if (found) return found;

  const conda = ['micromamba', 'mamba', 'conda'].map((name) => onPath(name, surroundings)).find(Boolean);
  const ways = [() => installRelease(program, surroundings)];
  if (conda && process.platform !== 'win32') {
    const create = (prefix: string): Promise<unknown> =>
      promisify(execFile)(conda, [...CREATE, '--prefix', prefix, program.conda]);
    ways.unshift(() => install(program, surroundings, 'conda-forge', create));
  }
  if (program.prefersRelease) ways.reverse();
  const errors: unknown[] = [];
  for (const way of ways) {
    try {
      return await way();
    } catch (error) {
      errors.push(error);
    }
  }
  throw cannotInstall(program, errors);
}
