/** The guest's kernel and root disk: Debian's packages and the kubelet, built once and kept in the user's cache. */
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, copyFile, mkdir, mkdtemp, readdir, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { userFolder } from '../../../client/temporal/embedded.js';
import { messageOf, PlainError } from '../../../model/errors.js';
import { KUBELET, kubeletPath } from '../programs.js';
import { makeDisk, runOnHost } from './host.js';

export interface System {
  kernel: string;
  disk: string;
  /** A static build, which also runs on the host. */
  busybox: string;
}

/** The cloud kernel has NVMe and ext4 built in, so it needs no initramfs. busybox's `mount` cannot do a subPath. */
const PACKAGES = [
  ...['linux-image-cloud-amd64', 'kmod', 'busybox-static', 'mount'],
  ...['containerd', 'crun', 'containernetworking-plugins'],
];

/** All that differs between runs comes on a second disk, so that this one can be kept. */
const INIT = `#!/bin/busybox sh
export PATH=/usr/local/bin:/usr/sbin:/usr/bin
busybox mount -t proc proc /proc
busybox mount -t sysfs sys /sys
busybox mount -t devtmpfs dev /dev
busybox --install -s
modprobe -a virtio_pci virtio_blk virtio_net overlay veth
tar -xf /dev/vda -C /seed
exec sh /seed/boot.sh
`;

export async function guestSystem(): Promise<System> {
  const recipe = createHash('sha256').update(JSON.stringify([PACKAGES, INIT, KUBELET.conda]));
  const cache = userFolder('cache');
  const home = join(cache, `guest-${recipe.digest('hex').slice(0, 12)}`);
  if (existsSync(home)) return systemIn(home);

  process.stderr.write(`Building the guest from Debian's packages into ${home}\n`);
  await mkdir(cache, { recursive: true });
  // Built aside and then moved, so that an interrupted build is never taken for a whole one.
  const scratch = await mkdtemp(join(cache, '.installing-'));
  try {
    await mkdir(join(scratch, 'system'));
    await build(scratch, systemIn(join(scratch, 'system')));
    await rename(join(scratch, 'system'), home);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
  return systemIn(home);
}

function systemIn(folder: string): System {
  return { kernel: join(folder, 'vmlinuz'), disk: join(folder, 'root.ext4'), busybox: join(folder, 'busybox') };
}

async function build(scratch: string, system: System): Promise<void> {
  const root = join(scratch, 'root');
  for (const folder of ['bin', 'sbin', 'lib', 'lib64']) {
    await mkdir(join(root, 'usr', folder), { recursive: true });
    await symlink(`usr/${folder}`, join(root, folder));
  }
  for (const folder of ['proc', 'sys', 'dev', 'run', 'tmp', 'seed', 'var/log', 'usr/local/bin'])
    await mkdir(join(root, folder), { recursive: true });
  for (const file of await downloadPackages(join(scratch, 'apt'))) await unpack(file, root);

  const [version = ''] = await readdir(join(root, 'lib/modules'));
  await runOnHost('depmod', '-b', root, version);
  // The files belong to whoever builds the disk, and setuid would make root that user.
  for (const name of ['mount', 'umount']) await chmod(join(root, 'bin', name), 0o755);
  await copyFile(await kubeletPath(), join(root, 'usr/local/bin/kubelet'));
  await writeFile(join(root, 'init'), INIT, { mode: 0o755 });

  await copyFile(join(root, 'boot', `vmlinuz-${version}`), system.kernel);
  await copyFile(join(root, 'bin/busybox'), system.busybox);
  await makeDisk(root, system.disk, '4G');
}

/** With the host's sources and keys, but a state of its own in which nothing is installed. That needs no root. */
async function downloadPackages(state: string): Promise<string[]> {
  const archives = join(state, 'archives');
  for (const folder of ['lists', 'archives']) await mkdir(join(state, folder, 'partial'), { recursive: true });
  await writeFile(join(state, 'status'), '');
  const settings = [`Dir::State=${state}`, `Dir::State::status=${join(state, 'status')}`, `Dir::Cache=${state}`];
  const options = ['-qq', ...settings.flatMap((setting) => ['-o', setting])];
  // A source that has nothing to do with us may fail. If one that matters did, the download says so.
  const trouble = await runOnHost('apt-get', ...options, 'update').catch(messageOf);
  const download = ['install', '--download-only', '--no-install-recommends', ...PACKAGES];
  await runOnHost('apt-get', ...options, ...download).catch((error: unknown) => {
    throw new PlainError(
      `Cannot download the guest, which needs Debian's sources in apt. ${messageOf(error)}${trouble}`,
    );
  });
  return (await readdir(archives)).filter((name) => name.endsWith('.deb')).map((name) => join(archives, name));
}

/** No package's scripts run. dpkg-deb's own extraction would replace the links of the merged /usr. */
async function unpack(file: string, root: string): Promise<void> {
  const folder = `${file}.files`;
  await runOnHost('dpkg-deb', '--extract', file, folder);
  await runOnHost('tar', '-cf', `${file}.tar`, '-C', folder, '.');
  await runOnHost('tar', '-xf', `${file}.tar`, '-C', root, '--keep-directory-symlink');
}
