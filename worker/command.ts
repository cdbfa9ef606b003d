import type { Command } from 'commander';
import { examples, withClusterFlags } from '../client/commands/flags.js';
import { UsageError } from '../model/errors.js';
import { workerOptions, type WorkerFlags } from './options.js';

export function register(program: Command): void {
  const command = program.command('worker').description('Run the workflows, their activities and the watchers');
  for (const option of workerOptions()) command.addOption(option);
  withClusterFlags(command)
    .addHelpText('after', '\nWith no TEMPORAL_ADDRESS, it starts an embedded Temporal with its UI, on loopback.')
    .addHelpText(
      'after',
      examples(
        'rollkeeper setup && rollkeeper worker',
        'TEMPORAL_ADDRESS=temporal:7233 rollkeeper worker --leader-elect',
      ),
    )
    .action(async (flags: WorkerFlags) => {
      if (flags.drainTag && !(flags.nodeRefresh && flags.drainHook && flags.namespaces.length === 0))
        throw new UsageError(
          '--drain-tag needs --node-refresh and --drain-hook, and cannot be set beside --namespaces.',
        );
      if (!flags.prometheusUsernameFile !== !flags.prometheusPasswordFile)
        throw new UsageError('--prometheus-username-file and --prometheus-password-file need each other.');
      if (flags.versionedConfig && !flags.webhookBindAddress)
        throw new UsageError('--versioned-config needs a --webhook-bind-address other than 0.');
      const { runWorker } = await import('./run.js');
      await runWorker(flags);
    });
}
