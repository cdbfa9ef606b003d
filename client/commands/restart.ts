import type { Command } from 'commander';
import { count } from '../../model/text.js';
import type { RestartOptions } from '../restart/restarter.js';
import { confirm, yesOption } from './confirm.js';
import { examples, withClient, withClientFlags, withRequestFlags, type Flags } from './flags.js';
import { describeForecast } from './plan.js';
import { print } from './print.js';
import { statusLine, tellWarnings, waitFor } from './progress.js';

interface RestartFlags extends Flags, RestartOptions {
  yes?: boolean;
  wait?: boolean;
  dryRun?: boolean;
}

export function register(program: Command): void {
  withClientFlags(
    withRequestFlags(program.command('restart'))
      .description('Restart a workload, or the consumers of a ConfigMap or Secret, in health-checked halves')
      .argument('<kind/name>', 'such as deployment/web, sts/db or configmap/app')
      .option('--wait', 'show progress until it ends; exit 1 if it halts or is cancelled')
      .option('--yolo', 'delete all pods at once, past batches, health checks and budgets')
      .addOption(yesOption())
      .option('--dry-run', 'say what would be restarted, and restart nothing'),
  )
    .addHelpText(
      'after',
      examples('rollkeeper restart deployment/web -n shop --wait', 'rollkeeper restart configmap/app --dry-run'),
    )
    .action((target: string, flags: RestartFlags) =>
      withClient(flags, async (rollkeeper) => {
        if (flags.dryRun) {
          const forecasts = await rollkeeper.previewRestart(target, flags);
          return print(flags, forecasts, () => forecasts.map(describeForecast).join('\n\n'));
        }
        if (flags.yolo) {
          const pods = (await rollkeeper.previewRestart(target, flags)).flatMap((forecast) => forecast.pods);
          await confirm(
            `Yolo deletes ${count(pods.length, 'pod')} at once, past batches, health checks and budgets.`,
            flags,
          );
        }
        const started = await rollkeeper.restart(target, flags);
        started.forEach(tellWarnings);
        const rollouts = flags.wait
          ? await Promise.all(started.map((one) => waitFor(rollkeeper, one, { exceptLast: !flags.output })))
          : started;
        print(flags, rollouts, () => rollouts.map(statusLine).join('\n'));
      }),
    );
}
