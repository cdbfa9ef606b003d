import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { messageOf, PlainError } from '../model/errors.js';
import { YamlFile } from '../model/manifest/document.js';
import { manifestsIn, type Manifest } from '../model/manifest/objects.js';
import { MOST_MEGABYTES } from './manifests.js';

/** Builds a kustomization with the user's own kustomize, or else their kubectl. `warnings` is what that and its plugins said. */
export async function buildKustomization(
  folder: string,
  flags: readonly string[] = [],
): Promise<{ manifests: Manifest[]; warnings: string }> {
  const kustomize = await which('kustomize', { nothrow: true });
  const program = kustomize ?? (await which('kubectl', { nothrow: true }));
  if (!program) throw new PlainError('-k needs kustomize or kubectl on PATH.');
  if (!kustomize && flags.some((flag) => flag.startsWith('--enable-exec')))
    throw new PlainError('--enable-exec needs kustomize on PATH. The one in kubectl has no such flag.');
  const args = [kustomize ? 'build' : 'kustomize', ...flags, resolve(folder)];
  const { stdout, stderr } = await promisify(execFile)(program, args, { maxBuffer: MOST_MEGABYTES * 2 ** 20 }).catch(
    (error: unknown) => {
      const cause = messageOf(error)
        .replace(/^Command failed.*\n/, '')
        .trim();
      const hint = cause.includes('external plugins disabled')
        ? '\nIf you trust its plugins, add --enable-alpha-plugins, and --enable-exec for a KRM function.'
        : '';
      throw new PlainError(`Cannot build ${folder}: ${cause}${hint}`);
    },
  );
  return { manifests: manifestsIn(new YamlFile(`the build of ${folder}`, stdout)), warnings: stderr.trim() };
}
