import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { extract } from 'tar';
import { userFolder } from '../../client/temporal/embedded.js';

export const RELEASES = {
  '0.1.0': 'b6ed7388f6552a850497abdde631e21a5a704f7b',
  '0.2.0': '997f8def86418f26cc902e1d86e8cde440cfae4d',
};

const exec = promisify(execFile);

/** The folder of an earlier commit, built with its own dependencies. It is kept beside the sandbox's programs. */
export async function buildOf(commit) {
  const cache = userFolder('cache');
  const home = join(cache, `rollkeeper-${commit}`);
  if (existsSync(home)) return home;

  await mkdir(cache, { recursive: true });
  // Built aside and then moved, so that an interrupted build is never taken for a whole one.
  const scratch = await mkdtemp(join(cache, '.building-'));
  const [file, cwd] = [join(scratch, 'source.tar'), join(scratch, 'source')];
  try {
    await exec('git', ['archive', '--output', file, commit]).catch((cause) => {
      throw new Error(`Git cannot read commit ${commit}. In a shallow clone, run: git fetch --unshallow`, { cause });
    });
    await mkdir(cwd);
    await extract({ file, cwd });
    await exec('npm', ['ci', '--ignore-scripts', '--include=dev', '--prefer-offline', '--no-audit'], { cwd });
    await exec('npm', ['run', 'build'], { cwd });
    // Another run may have been here first.
    await rename(cwd, home).catch((error) => existsSync(home) || Promise.reject(error));
    return home;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
