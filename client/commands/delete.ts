import type { Command } from 'commander';
import { parsePositiveDuration } from '../../model/duration.js';
import type { DeleteOptions } from '../apply/applier.js';
import { describeResult, untilWritten } from './apply.js';
import { examples, parsed, withClient, withClientFlags, withRequestFlags, type Flags } from './flags.js';
import { print, tell } from './print.js';
import { waitFor } from './progress.js';

export function register(program: Command): void {
  withClientFlags(
    withRequestFlags(program.command('delete'))
      .description('Delete the objects of a set that was applied, with the safeguards of pruning')
      .argument('<target>', 'apply/NAME')
      .option('--wait', 'show progress until finalizers have let the objects go')
      .option('--timeout <duration>', 'how long they may take to go (default: 5m)', parsed(parsePositiveDuration))
      .option('--service-account <namespace/name>', 'the account that the set was applied with')
      .option('--dry-run', 'say what would become of each object, and delete none'),
  )
    .addHelpText('after', examples('rollkeeper delete apply/shop --dry-run', 'rollkeeper delete apply/shop --wait'))
    .action((target: string, flags: Flags & DeleteOptions & { wait?: boolean; dryRun?: boolean }) =>
      withClient(flags, async (rollkeeper) => {
        const follow = flags.wait ? waitFor : untilWritten;
        const objects = flags.dryRun
          ? await rollkeeper.previewDelete(target, flags)
          : await rollkeeper.applied((await follow(rollkeeper, await rollkeeper.delete(target, flags))).id);
        if (objects.length === 0 && !process.exitCode) tell(`${target} has no object left.`);
        if (objects.some(({ result }) => result === 'failed')) process.exitCode = 1;
        print(flags, objects, () => objects.map((one) => describeResult(one, flags.dryRun)).join('\n'));
      }),
    );
}
