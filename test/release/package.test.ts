import { cpSync, existsSync, lstatSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { ltsNodePath, programPath } from '../../deploy/sandbox/programs.js';
import { folderOf } from '../support/files.js';
import { examples } from '../support/manual.js';
import { run } from '../support/process.js';
import { yamlOf } from '../support/sets.js';
import { useWorld } from '../support/hooks.js';

const world = useWorld({ worker: false, install: false });
const SLOW = 600_000;

/** npm keeps the user's own settings, for its registry and its cache. */
async function shell(cwd, ...command) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|config_(local_prefix|loglevel))/.test(name),
    ),
  );
  const result = await run(command, { cwd, env });
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}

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

async function use(bin, node, afterRollout = undefined) {
  const { env } = world.sandbox;
  const input = yamlOf([configMap('web', { FOO: 'bar' }), workload('Deployment', 'web')]);
  expect((await run([bin, 'annotate', '--auto'], { input })).stdout).toContain('hash-configmap-web: 59m54fbgh2');

  const plugins = { ...env, PATH: `${dirname(bin)}:${env.PATH}` };
  const plugin = await run([await programPath('kubectl'), 'rollkeeper', 'wait', '--help'], { env: plugins });
  expect(plugin.stdout).toContain('--timeout');

  world.sandbox.cli = [node, bin];
  expect(await run([node, bin, 'setup'], { env })).toMatchObject({ code: 0, stderr: '' });
  const worker = await world.startWorker();
  const app = await (await world.space()).deploy('web');
  await app.edit('2');
  await app.runs('2');
  await afterRollout?.(app);
  await worker.daemon.stop();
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

async function gitUrlOfWorkingTree() {
  const repository = folderOf();
  const git = (...args) =>
    shell(
      '.',
      'git',
      `--git-dir=${repository}/.git`,
      '-c',
      'user.name=test',
      '-c',
      'user.email=test@example.com',
      ...args,
    );
  await shell(repository, 'git', 'init', '--quiet');
  await git('--work-tree=.', 'add', '--all');
  await git('--work-tree=.', 'commit', '--quiet', '--no-verify', '--no-gpg-sign', '--message', 'The working tree');
  return `git+file://${repository}`;
}

test(
  'installed from a git URL, it builds itself and does its jobs',
  async () => installAndUse(await gitUrlOfWorkingTree(), process.execPath),
  SLOW,
);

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
