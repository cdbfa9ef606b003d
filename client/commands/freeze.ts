import type { Command } from 'commander';
import { parseLongDuration } from '../../model/duration.js';
import { parseTime } from '../../model/policy/freezes.js';
import { formatTime } from '../../model/text.js';
import type { FreezeOptions } from '../freeze.js';
import { examples, outputOption, parsed, withClient, withClusterFlags, type Flags } from './flags.js';
import { print, tell } from './print.js';

export function register(program: Command): void {
  withClusterFlags(program.command('freeze').addOption(outputOption()))
    .description('Hold all new restarts, node refreshes and applies in the cluster')
    .requiredOption(
      '--until <when>',
      'a time such as 2027-01-04T08:00:00Z, or a duration such as 4h or 3d',
      parsed(parseUntil),
    )
    .requiredOption('--reason <text>', 'shown to everyone whose rollout it holds')
    .addHelpText('after', examples("rollkeeper freeze --until 4h --reason 'database failover'"))
    .action((flags: Flags & FreezeOptions) =>
      withClient(flags, async (rollkeeper) => {
        const { replaced } = await rollkeeper.freeze(flags);
        const until = formatTime(flags.until);
        print(
          flags,
          { until, replaced },
          () => `The cluster is frozen until ${until}. Rollouts that have begun go on.`,
        );
        if (replaced) tell(`Warning: This replaces the freeze ${replaced}.`);
      }),
    );

  withClusterFlags(program.command('unfreeze').addOption(outputOption()))
    .description('Lift the freeze that rollkeeper freeze has set')
    .action((flags: Flags) =>
      withClient(flags, async (rollkeeper) => {
        const result = await rollkeeper.unfreeze();
        const { lifted, remaining } = result;
        print(flags, result, () => (lifted ? 'The freeze is lifted.' : 'No freeze was set with rollkeeper freeze.'));
        for (const line of remaining) tell(`Warning: ${line}`);
        if (remaining.length > 0) process.exitCode = 1;
      }),
    );
}

function parseUntil(text: string): number {
  return /^\d{4}-/.test(text) ? parseTime(text) : Date.now() + parseLongDuration(text);
}
