import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { PlainError, UsageError } from '../../model/errors.js';
import { installedPath } from '../installation.js';

type Loader = () => Promise<{ register(program: Command): void }>;

/** Runs a command line, loading only the module that holds its command. Exit 1 is failure, and 2 is bad usage. */
export async function run(modules: [names: string[], load: Loader][], args: string[]): Promise<void> {
  // Not imported above, where it would load before the worker can catch a signal.
  const { Command, CommanderError } = await import('commander');
  const program = new Command('rollkeeper')
    .description('Durable, health-checked rollouts for Kubernetes')
    .version(version())
    .showHelpAfterError('(add --help for usage)')
    .exitOverride();
  const chosen = modules.filter(([names]) => names.includes(args[0] ?? ''));
  // A reader such as `head` may close the pipe early.
  process.stdout.on('error', () => process.exit());
  try {
    for (const [, load] of chosen.length > 0 ? chosen : modules) (await load()).register(program);
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof PlainError || error instanceof CommanderError)) throw error;
    if (error instanceof PlainError) process.stderr.write(`error: ${error.message}\n`);
    process.exitCode = error instanceof CommanderError ? error.exitCode && 2 : error instanceof UsageError ? 2 : 1;
  }
}

function version(): string {
  const text = readFileSync(installedPath('package.json'), 'utf8');
  // Our own file, and not worth loading zod for at every start.
  return (JSON.parse(text) as { version: string }).version;
}
