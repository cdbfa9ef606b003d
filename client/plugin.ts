import { chmod, mkdir, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { messageOf, PlainError } from '../model/errors.js';
import { installedPath } from './installation.js';

/** Puts a legacy exec plugin where kustomize looks for pcjun97's, and returns its path. */
export async function installPlugin(
  { KUSTOMIZE_PLUGIN_HOME = '', XDG_CONFIG_HOME = '' } = process.env,
): Promise<string> {
  const home = KUSTOMIZE_PLUGIN_HOME || join(XDG_CONFIG_HOME || join(homedir(), '.config'), 'kustomize', 'plugin');
  const path = join(home, 'pcjun97', 'v1', 'hashannotator', 'HashAnnotator');
  const words = [process.execPath, installedPath('dist/main.js')];
  const quoted = words.map((word) => `'${word.replaceAll("'", `'\\''`)}'`);
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, `#!/bin/sh\nexec ${quoted.join(' ')} annotate "$1"\n`);
    await chmod(path, 0o755);
  } catch (error) {
    throw new PlainError(`Cannot install the plugin: ${messageOf(error)}`);
  }
  return path;
}
