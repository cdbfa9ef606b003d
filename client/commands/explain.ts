import type { Command } from 'commander';
import type { Explanation } from '../../model/restart/explanation.js';
import { enumerate } from '../../model/text.js';
import { examples, withClient, withClientFlags, type Flags } from './flags.js';
import { columns, print } from './print.js';

export function register(program: Command): void {
  withClientFlags(program.command('explain'))
    .description('Say what a workload reads, which pods are stale, and why it is or is not being restarted')
    .argument('<kind/name>', 'such as deployment/web')
    .addHelpText('after', examples('rollkeeper explain deployment/web -n shop'))
    .action((target: string, flags: Flags) =>
      withClient(flags, async (rollkeeper) => {
        const explanation = await rollkeeper.explain(target);
        print(flags, explanation, () => describe(explanation));
      }),
    );
}

function describe({ workload, namespace, phase, reason, message, reads, pods }: Explanation): string {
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
    columns([
      ['POD', 'CONFIG', 'AVAILABLE', 'NOTE'],
      ...pods.map((pod) => [pod.name, pod.state, pod.available ? 'yes' : 'no', pod.note ?? '']),
    ]),
  ].join('\n\n');
}
