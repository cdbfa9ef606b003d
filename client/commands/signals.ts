import type { Command } from 'commander';
import type { Control } from '../../workflows/contract.js';
import { examples, withClient, withClientFlags, type Flags } from './flags.js';
import { print, tell } from './print.js';

const DESCRIPTIONS: Record<Control, string> = {
  cancel: 'Stop a rollout; it stays stopped until the next change or restart',
  yolo: 'Rush a rollout: delete its stale pods at once, past batches, health checks and budgets',
  pause: 'Hold a rollout until it is resumed',
  resume: 'Let a paused rollout go on, or one that is held for flapping',
};

export function register(program: Command): void {
  for (const [control, description] of Object.entries(DESCRIPTIONS) as [Control, string][]) {
    withClientFlags(program.command(control))
      .description(description)
      .argument('<target>', 'such as deployment/web, or a workflow id')
      .addHelpText('after', examples(`rollkeeper ${control} deployment/web -n shop`))
      .action((target: string, flags: Flags) =>
        withClient(flags, async (rollkeeper) => {
          const rollout = await rollkeeper.signal(target, control);
          if (control === 'yolo' && rollout.type === 'refresh')
            tell(
              "Yolo lifts neither the cooldown nor the order of the groups. It skips the windows and a drain's budgets.",
            );
          if (control === 'yolo' && rollout.type === 'apply') tell('Yolo lifts none of the checks of an apply.');
          print(flags, rollout, () => `Sent ${control} to ${rollout.target}.`);
        }),
      );
  }
}
