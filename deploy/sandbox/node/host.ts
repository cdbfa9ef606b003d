/** The host's programs that build and run the guest. */
import { execFile } from 'node:child_process';
import { delimiter } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { PlainError } from '../../../model/errors.js';

const DEBIAN_PACKAGES = {
  'apt-get': 'apt',
  'dpkg-deb': 'dpkg',
  depmod: 'kmod',
  ldd: 'libc-bin',
  mke2fs: 'e2fsprogs',
  nc: 'netcat-openbsd',
  'qemu-system-x86_64': 'qemu-system-x86',
  tar: 'tar',
};

export type HostProgram = keyof typeof DEBIAN_PACKAGES;

/** Debian keeps `sbin` off an ordinary user's PATH, although depmod and mke2fs need no privileges. */
const PATH = [process.env.PATH, '/usr/sbin', '/sbin'].join(delimiter);

const INSTEAD = 'Or name a cluster of your own: npm run test:node -- --kubeconfig FILE';

/** Names all that is missing at once, before anything is downloaded. */
export function requireHost(): void {
  if (process.platform !== 'linux' || process.arch !== 'x64')
    throw new PlainError(`The guest needs Debian on x64. ${INSTEAD}`);
  const missing = Object.entries(DEBIAN_PACKAGES).filter(([name]) => !which.sync(name, { nothrow: true, path: PATH }));
  if (missing.length === 0) return;
  const [programs, packages] = [missing.map(([name]) => name), missing.map(([, name]) => name)];
  throw new PlainError(
    `The guest needs ${programs.join(', ')}. On Debian: apt-get install ${packages.join(' ')}\n${INSTEAD}`,
  );
}

export function hostPath(name: HostProgram): string {
  return which.sync(name, { path: PATH });
}

/** Returns what it printed. */
export async function runOnHost(name: HostProgram, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(hostPath(name), args, { maxBuffer: 2 ** 26 })).stdout;
}

/** Makes a sparse ext4 disk of a folder, with no mount. */
export async function makeDisk(folder: string, disk: string, size: string): Promise<void> {
  await runOnHost('mke2fs', '-q', '-F', '-t', 'ext4', '-O', '^has_journal', '-d', folder, disk, size);
}
