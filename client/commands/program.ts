import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { PlainError, UsageError } from '../../model/errors.js';
import { printable } from '../../model/text.js';
import { installedPath } from '../installation.js';

type Loader = () => Promise<{ register(program: Command): void }>;

/** Runs a command line, loading only the module that holds its command. Exit 1 is failure, and 2 is bad usage. */
export async function run(modules: [names: string[], load: Loader][], args: string[]): Promise<void> {
  // Not imported above, where it would load before the worker can catch a signal.
  const { Command, CommanderError } = await import('commander');
  const program = new Command('rollkeeper')
    .description('Durable, health-checked rollouts for Kubernetes')
    .version(version())
    .configureOutput({ outputError: (text, write) => write(printable(text)) })
    .showHelpAfterError('(add --help for usage)')
    .exitOverride();
  const chosen = modules.filter(([names]) => names.includes(args[0] ?? ''));
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` may close the pipe early.
    if (error.code !== 'EPIPE') fail(`Cannot write the output: ${error.message}`, 1);
    process.exit();
  });
  try {
    for (const [, load] of chosen.length > 0 ? chosen : modules) (await load()).register(program);
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof PlainError || error instanceof CommanderError)) throw error;
    if (error instanceof CommanderError) process.exitCode = error.exitCode && 2;
    else fail(error.message, error instanceof UsageError ? 2 : 1);
  }
}

function fail(message: string, exitCode: number): void {
  process.stderr.write(`error: ${printable(message)}\n`);
  process.exitCode = exitCode;
}

function version(): string {
  const text = readFileSync(installedPath('package.json'), 'utf8');
  // Our own file, and not worth loading zod for at every start.
  return (JSON.parse(text) as { version: string }).version;
}
