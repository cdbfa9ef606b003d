import type { Command } from 'commander';
import { parseDuration } from '../../model/duration.js';
import { UsageError } from '../../model/errors.js';
import { readManifests } from '../manifests.js';
import type { WaitResult } from '../restart/waiter.js';
import {
  examples,
  filesOption,
  parsed,
  scopeOf,
  withAllNamespaces,
  withClient,
  withClientFlags,
  type Flags,
  type ScopeFlags,
} from './flags.js';
import { print, tell } from './print.js';

interface WaitFlags extends Flags, ScopeFlags {
  filename?: string[];
  timeout?: number;
  allowDrift?: boolean;
}

export function register(program: Command): void {
  withAllNamespaces(
    withClientFlags(program.command('wait').addOption(filesOption('wait for the sources and workloads in these'))),
  )
    .description('Wait until the config that the cluster holds now is running and healthy; exit 1 if it is not')
    .argument('[kind/name]', 'such as configmap/app or deployment/web')
    .option('--timeout <duration>', 'how long to wait; 0 looks once (default: 15m)', parsed(parseDuration))
    .option(
      '--allow-drift',
      'go by what the cluster runs, even where the manifests or a withdrawn source have something else',
    )
    .addHelpText(
      'after',
      examples(
        'rollkeeper wait configmap/app -n shop',
        'rollkeeper wait -f manifests/ --timeout 5m',
        'rollkeeper wait configmap/app -A',
      ),
    )
    .action(async (target: string | undefined, flags: WaitFlags) => {
      const { filename, timeout, allowDrift } = flags;
      if (!target === !filename) throw new UsageError('Either name a source or a workload, or pass -f.');
      if (filename && flags.allNamespaces) throw new UsageError('-f names its own namespaces, so it takes no -A.');
      const what = target ?? (await readManifests(filename ?? []));
      await withClient(flags, async (rollkeeper) => {
        const [scope, options] = [scopeOf(rollkeeper, flags), { timeout, allowDrift, onProgress: tell }];
        printWait(flags, await (scope && target ? scope.wait(target, options) : rollkeeper.wait(what, options)));
      });
    });
}

/** Fails the command unless the config has landed. */
export function printWait(flags: Flags, result: WaitResult, data: object = result): void {
  const hasLanded = result.outcome === 'current';
  print(flags, data, () => (hasLanded ? result.message : ''));
  if (hasLanded) return;
  tell(`error: ${result.message}`);
  process.exitCode = 1;
}
