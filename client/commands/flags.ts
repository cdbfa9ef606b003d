import { InvalidArgumentError, Option, type Command } from 'commander';
import { messageOf, UsageError } from '../../model/errors.js';
import { DEFAULT_CLUSTER, DEFAULT_SYSTEM_NAMESPACE, parseLabel } from '../defaults.js';
import type { Rollkeeper, RollkeeperOptions } from '../rollkeeper.js';
import type { AllNamespaces } from '../stages/all-namespaces.js';

export interface Flags extends Omit<RollkeeperOptions, 'temporal'> {
  output?: 'json' | 'yaml';
}

/** Makes one of our parsers into an option's, so that a bad value is bad usage. */
export function parsed<T>(parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
}

/** An option that `ROLLKEEPER_*` can set too. */
export function envOption(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`ROLLKEEPER_${option.name().replaceAll('-', '_').toUpperCase()}`);
}

export function filesOption(description: string): Option {
  return new Option('-f, --filename <path>', `${description}: a file, a folder, or - for stdin (repeatable)`).argParser(
    (path: string, earlier: string[] | undefined) => [...(earlier ?? []), path],
  );
}

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'print the result as data').choices(['json', 'yaml']);
}

export function withClusterFlags(command: Command): Command {
  return command
    .addOption(envOption('--kubeconfig <file>', 'the kubeconfig (default: $KUBECONFIG, then ~/.kube/config)'))
    .addOption(envOption('--context <name>', 'the context in the kubeconfig'))
    .addOption(
      envOption('--cluster <name>', 'names the task queue and is part of every workflow id')
        .argParser(parsed(parseLabel))
        .default(DEFAULT_CLUSTER),
    )
    .addOption(
      envOption('--system-namespace <name>', "Rollkeeper's own namespace")
        .argParser(parsed(parseLabel))
        .default(DEFAULT_SYSTEM_NAMESPACE),
    );
}

export function withClientFlags(command: Command, output = outputOption()): Command {
  command.option('-n, --namespace <name>', "the namespace (default: the context's)", parsed(parseLabel));
  return withClusterFlags(command.addOption(output));
}

export interface ScopeFlags {
  allNamespaces?: boolean;
  selector?: string;
}

export function withAllNamespaces(command: Command): Command {
  return command
    .option('-A, --all-namespaces', 'in every namespace, where a staged change is one rollout')
    .option('-l, --selector <labels>', 'with -A: only in the namespaces that have these labels');
}

/** Nothing comes back for a command that is about one namespace. */
export function scopeOf(rollkeeper: Rollkeeper, { allNamespaces, selector }: ScopeFlags): AllNamespaces | undefined {
  if (!allNamespaces && selector !== undefined) throw new UsageError('-l selects namespaces, so it needs -A.');
  return allNamespaces ? rollkeeper.allNamespaces({ selector }) : undefined;
}

/** For the commands that ask something of a rollout. */
export function withRequestFlags(command: Command, { canOverride = true } = {}): Command {
  command.option('--reason <text>', 'why you ask, for the status and the history');
  return canOverride ? command.addOption(overrideFreezeOption()) : command;
}

export function overrideFreezeOption(): Option {
  return new Option('--override-freeze', 'go ahead although the cluster is frozen');
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

/** The clients take a second to load, which `--help` and the annotator should not pay. */
export async function withClient(flags: Flags, work: (rollkeeper: Rollkeeper) => Promise<void>): Promise<void> {
  const { Rollkeeper } = await import('../rollkeeper.js');
  const rollkeeper = new Rollkeeper(flags);
  try {
    await work(rollkeeper);
  } finally {
    await rollkeeper.close();
  }
}
