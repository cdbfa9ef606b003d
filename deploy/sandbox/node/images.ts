/** Container images, made with no registry and no Docker. */
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { copyFile, mkdir, mkdtemp, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runOnHost } from './host.js';

/** A public image has this name too, so another cluster pulls what the guest is given. */
export const BUSYBOX = 'busybox:stable';
export const PAUSE = 'pause:guest';

export interface Image {
  name: string;
  /** The folder that is its one layer. */
  root: string;
  config: { Entrypoint?: string[]; Cmd?: string[]; Env?: string[]; User?: string; WorkingDir?: string };
}

/** The apps' image, and the one that holds a pod's namespaces. */
export async function busyboxImages(busybox: string, root: string): Promise<Image[]> {
  for (const folder of ['bin', 'etc', 'tmp']) await mkdir(join(root, folder), { recursive: true });
  await copyFile(busybox, join(root, 'bin/busybox'));
  const applets = execFileSync(busybox, ['--list'], { encoding: 'utf8' }).trim().split('\n');
  for (const applet of applets) if (applet !== 'busybox') await symlink('busybox', join(root, 'bin', applet));
  return [
    { name: BUSYBOX, root, config: { Cmd: ['sh'], Env: ['PATH=/bin'] } },
    { name: PAUSE, root, config: { Entrypoint: ['/bin/sleep', '365d'] } },
  ];
}

/** Writes an archive in the format of `docker save`, which `ctr images import` reads. */
export async function saveImages(images: Image[], scratch: string, archive: string): Promise<void> {
  const folder = await mkdtemp(join(scratch, 'images-'));
  const manifest = [];
  for (const [index, { name, root, config }] of images.entries()) {
    const [layer, description] = [`${index}.tar`, `${index}.json`];
    await runOnHost('tar', '-cf', join(folder, layer), '--owner=0', '--group=0', '--mode=a+rX', '-C', root, '.');
    const digest = createHash('sha256').update(await readFile(join(folder, layer)));
    const rootfs = { type: 'layers', diff_ids: [`sha256:${digest.digest('hex')}`] };
    await writeFile(join(folder, description), JSON.stringify({ architecture: 'amd64', os: 'linux', config, rootfs }));
    manifest.push({ Config: description, RepoTags: [name], Layers: [layer] });
  }
  await writeFile(join(folder, 'manifest.json'), JSON.stringify(manifest));
  await runOnHost('tar', '-cf', archive, '-C', folder, '.');
}
