/** The worker's image, put together from the build as deploy/Dockerfile lays it out. */
import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { ltsNodePath } from '../programs.js';
import { makeDisk, runOnHost } from './host.js';
import type { Image } from './images.js';

/** The one file in the layer that the guest imports. It shows where the real files are to be mounted. */
export const PLACEHOLDER = 'worker-goes-here';

const CORE = 'node_modules/@temporalio/core-bridge';
const PLATFORM = 'x86_64-unknown-linux-gnu';
const CERTIFICATES = '/etc/ssl/certs/ca-certificates.crt';

/**
 * Unpacking hundreds of megabytes takes the emulated guest many minutes. So the files go on `disk`,
 * and the image that comes back is all but empty.
 */
export async function workerImage(project: string, busybox: string, scratch: string, disk: string): Promise<Image> {
  const root = join(scratch, 'worker');
  await copyApp(project, join(root, 'app'));
  await copyNode(root, join(project, CORE, 'releases', PLATFORM, 'index.node'));
  // For the first line of main.js.
  await cp(busybox, join(root, 'usr/bin/env'));
  await symlink('/app/dist/main.js', join(root, 'usr/local/bin/rollkeeper'));
  if (existsSync(CERTIFICATES)) await cp(CERTIFICATES, join(root, CERTIFICATES), { dereference: true });
  await makeDisk(root, disk, '2G');
  await rm(root, { recursive: true });

  await mkdir(root);
  await writeFile(join(root, PLACEHOLDER), '');
  const { version } = JSON.parse(await readFile(join(project, 'package.json'), 'utf8')) as { version: string };
  const Env = ['PATH=/usr/local/bin:/usr/bin', 'NODE_ENV=production'];
  const config = { Entrypoint: ['rollkeeper'], Cmd: ['worker'], Env, User: '1000:1000', WorkingDir: '/app' };
  return { name: `rollkeeper:${version}`, root, config };
}

/** Without the development dependencies, so that a worker that imports one fails here as it would for a user. */
async function copyApp(project: string, app: string): Promise<void> {
  const { packages } = JSON.parse(await readFile(join(project, 'package-lock.json'), 'utf8')) as {
    packages: Record<string, { dev?: boolean }>;
  };
  const pruned = new Set(['dist/deploy', `${CORE}/sdk-core`, `${CORE}/src`]);
  const filter = (source: string): boolean => {
    const path = relative(project, source);
    if (dirname(path) === `${CORE}/releases`) return path.endsWith(PLATFORM);
    return !pruned.has(path) && !packages[path]?.dev;
  };
  for (const path of ['package.json', 'node_modules', 'dist', 'deploy/chart/crds'])
    await cp(join(project, path), join(app, path), { recursive: true, verbatimSymlinks: true, filter });
}

/** Node, with the libraries that it and Temporal's core load. Those that came with Node keep their place beside it. */
async function copyNode(root: string, core: string): Promise<void> {
  const node = await ltsNodePath();
  const prefix = dirname(dirname(node));
  const libraries = (await runOnHost('ldd', node, core)).match(/\/\S+(?= \(0x)/g) ?? [];
  for (const file of new Set([node, ...libraries])) {
    const place = file.startsWith(prefix) ? join('usr/local', relative(prefix, file)) : file;
    await cp(file, join(root, place), { dereference: true });
  }
}
