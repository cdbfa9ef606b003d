import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { ltsNodePath } from '../../../deploy/sandbox/programs.js';
import { folderOf } from '../../support/files.js';
import { examples } from '../../support/manual.js';
import { run } from '../../support/process.js';
import { gitUrlOfWorkingTree, shell, SLOW, use, world } from './world.js';

const project = folderOf({
  'package.json': { private: true, type: 'module' },
  'client.ts': `${examples('ts')[0]}
    // @ts-expect-error The phases are a closed set.
    if (last?.phase === 'Nonsense') process.exit(1);`,
});

async function installAndUse(source, node) {
  rmSync(join(project, 'node_modules', 'rollkeeper'), { recursive: true, force: true });
  await shell(project, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', source);
  expect(existsSync(join(project, 'node_modules', 'rollkeeper', 'model'))).toBe(false);
  await use(join(project, 'node_modules', '.bin', 'rollkeeper'), node, async (app) => {
    if (!existsSync(join(project, 'client.js'))) {
      const options = ['--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node'];
      await shell(project, process.execPath, resolve('node_modules/typescript/bin/tsc'), ...options, 'client.ts');
    }
    expect(await run([node, 'client.js', app.space.name], { cwd: project, env: world.sandbox.env })).toMatchObject({
      stdout: 'Completed\n',
    });
  });
}

test(
  'installed from npm pack, it does its jobs on the current LTS Node, which is that of the image',
  async () => {
    const node = await ltsNodePath();
    expect(readFileSync('deploy/Dockerfile', 'utf8')).toContain(
      `FROM node:${/\d+/.exec((await run([node, '--version'])).stdout)}-slim`,
    );
    // Packed from a copy without its scripts, since packing builds, and the other suites are running what is built.
    const copy = folderOf({ 'package.json': { ...JSON.parse(readFileSync('package.json', 'utf8')), scripts: {} } });
    for (const part of ['dist', 'deploy', 'model', 'node_modules/env-paths'])
      cpSync(part, join(copy, part), { recursive: true });
    await installAndUse(join(copy, (await shell(copy, 'npm', 'pack', '--silent')).trim()), node);
  },
  SLOW,
);

test(
  'installed from a git URL, it builds itself and does its jobs',
  async () => installAndUse(await gitUrlOfWorkingTree(), process.execPath),
  SLOW,
);
