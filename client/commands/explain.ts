import type { Command } from 'commander';
import { UsageError } from '../../model/errors.js';
import type { Explanation } from '../../model/inspect/explanation.js';
import type { Takeover } from '../../model/inspect/takeover.js';
import { enumerate } from '../../model/text.js';
import { examples, withClient, withClientFlags, type Flags } from './flags.js';
import { columns, print, tell } from './print.js';

export function register(program: Command): void {
  withClientFlags(program.command('explain'))
    .description('Say what a workload reads, which pods are stale, and why it is or is not being restarted')
    .argument(
      '[kind/name]',
      "such as deployment/web; with none, the workloads that Reloader's or Wave's annotations name",
    )
    .option('-A, --all-namespaces', 'list those workloads in every namespace')
    .addHelpText('after', examples('rollkeeper explain deployment/web -n shop', 'rollkeeper explain -A'))
    .action((target: string | undefined, flags: Flags & { allNamespaces?: boolean }) => {
      if (target !== undefined && flags.allNamespaces)
        throw new UsageError('Name a workload or pass -A, but not both.');
      return withClient(flags, async (rollkeeper) => {
        if (target === undefined) {
          const migration = await rollkeeper.explainMigration(flags);
          for (const warning of migration.warnings) tell(`Warning: ${warning}`);
          return print(flags, migration, () => describeMigration(migration.workloads));
        }
        const explanation = await rollkeeper.explain(target);
        print(flags, explanation, () => describe(explanation));
      });
    });
}

function describeMigration(workloads: Takeover[]): string {
  if (workloads.length === 0)
    return "No workload has Reloader's or Wave's annotations. To explain another, name it: rollkeeper explain KIND/NAME";
  const rows = workloads.map(({ namespace, workload, tools, restarts, follows }) => [
    namespace,
    workload,
    tools.join(', '),
    restarts,
    enumerate(follows),
  ]);
  const remarks = workloads.flatMap(({ namespace, workload, notes, leftovers }) => {
    const lines = [...notes, ...leftovers.map((leftover) => `Left behind: ${leftover}`)];
    return lines.length > 0 ? [`${workload} in ${namespace}:`, ...lines].join('\n  ') : [];
  });
  return [columns([['NAMESPACE', 'WORKLOAD', 'TOOL', 'RESTARTS', 'FOLLOWS'], ...rows]), ...remarks].join('\n\n');
}

function describe({ workload, namespace, phase, reason, message, reads, pods, warnings }: Explanation): string {
  const sources = reads.map(({ source, keys, changed, note }) => [
    source,
    keys ? enumerate(keys, 10) : '(all)',
    enumerate(changed, 10),
    note ?? '',
  ]);
  return [
    `${workload} in ${namespace}: ${phase} (${reason}). ${message}`,
    sources.length > 0
      ? columns([['READS', 'KEYS', 'CHANGED', 'NOTE'], ...sources])
      : 'It reads no ConfigMap or Secret.',
    tabulatePods(pods),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ].join('\n\n');
}

function tabulatePods(pods: Explanation['pods']): string {
  const isVersioned = pods.some(({ revisions }) => revisions);
  const rows = pods.map(({ name, state, available, revisions = {}, note = '' }) => {
    const read = Object.entries(revisions).map((entry) => entry.join('='));
    return [name, state, available ? 'yes' : 'no', ...(isVersioned ? [read.join(', ') || 'none'] : []), note];
  });
  return columns([['POD', 'CONFIG', 'AVAILABLE', ...(isVersioned ? ['REVISIONS'] : []), 'NOTE'], ...rows]);
}
