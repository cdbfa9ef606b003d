import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { folderOf } from '../support/files.js';
import { gitUrlOfWorkingTree, shell, SLOW, use } from './package/world.js';

test(
  'installed globally from a git URL, it builds itself and has all its dependencies',
  async () => {
    const prefix = folderOf();
    const flags = ['--global', '--prefix', prefix, '--no-audit', '--no-fund', '--prefer-offline'];
    await shell(prefix, 'npm', 'install', ...flags, await gitUrlOfWorkingTree());
    expect(lstatSync(join(prefix, 'lib', 'node_modules', 'rollkeeper')).isDirectory()).toBe(true);
    await shell(prefix, 'npm', 'ls', '--global', '--prefix', prefix, '--all');
    await use(join(prefix, 'bin', 'rollkeeper'), process.execPath);
  },
  SLOW,
);
