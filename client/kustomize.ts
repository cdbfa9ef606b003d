import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { messageOf, PlainError } from '../model/errors.js';
import { YamlFile } from '../model/manifest/document.js';
import { manifestsIn, type Manifest } from '../model/manifest/objects.js';
import { MOST_MEGABYTES } from './manifests.js';

/** Builds a kustomization with the user's own kustomize, or else their kubectl. */
export async function buildKustomization(folder: string): Promise<Manifest[]> {
  const kustomize = await which('kustomize', { nothrow: true });
  const program = kustomize ?? (await which('kubectl', { nothrow: true }));
  if (!program) throw new PlainError('-k needs kustomize or kubectl on PATH.');
  const args = [kustomize ? 'build' : 'kustomize', resolve(folder)];
  const { stdout } = await promisify(execFile)(program, args, { maxBuffer: MOST_MEGABYTES * 2 ** 20 }).catch(
    (error: unknown) => {
      throw new PlainError(
        `Cannot build ${folder}: ${messageOf(error)
          .replace(/^Command failed.*\n/, '')
          .trim()}`,
      );
    },
  );
  return manifestsIn(new YamlFile(`the build of ${folder}`, stdout));
}
