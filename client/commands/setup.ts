import type { Command } from 'commander';
import { outputOption, withClient, withClusterFlags, type Flags } from './flags.js';
import { print } from './print.js';

export function register(program: Command): void {
  withClusterFlags(program.command('setup').addOption(outputOption()))
    .description('Install or upgrade the CRDs and the roles for teams, and create the system namespace; safe to repeat')
    .action((flags: Flags) =>
      withClient(flags, async (rollkeeper) => {
        const names = await rollkeeper.setup();
        print(flags, names, () => names.map((name) => `${name} is in place`).join('\n'));
      }),
    );
}
