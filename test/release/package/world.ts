import { dirname } from 'node:path';
import { expect } from '@jest/globals';
import { configMap, workload } from '../../../deploy/sandbox/objects.js';
import { programPath } from '../../../deploy/sandbox/programs.js';
import { folderOf } from '../../support/files.js';
import { useWorld } from '../../support/hooks.js';
import { run } from '../../support/process.js';
import { yamlOf } from '../../support/sets.js';

export const world = useWorld({ worker: false, install: false });
export const SLOW = 600_000;

/** npm keeps the user's own settings, for its registry and its cache. */
export async function shell(cwd, ...command) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|config_(local_prefix|loglevel))/.test(name),
    ),
  );
  const result = await run(command, { cwd, env });
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}

export async function use(bin, node, afterRollout = undefined) {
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

export async function gitUrlOfWorkingTree() {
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
