import { Argument, type Command } from 'commander';
import { PlainError, UsageError } from '../../model/errors.js';
import { GATES, type Control, type Gate, type RequestOptions } from '../../model/status/control.js';
import { isOver } from '../../model/status/status.js';
import { count } from '../../model/text.js';
import type { Rollkeeper } from '../rollkeeper.js';
import type { Attempted } from '../stages/attempted.js';
import type { Rollout } from '../temporal/rollouts.js';
import { printAttempts } from './attempts.js';
import { confirm, yesOption } from './confirm.js';
import {
  examples,
  scopeOf,
  withAllNamespaces,
  withClient,
  withClientFlags,
  withRequestFlags,
  type Flags,
  type ScopeFlags,
} from './flags.js';
import { print, tell } from './print.js';
import { statusLine, tellWarnings } from './progress.js';

type SignalFlags = Flags & ScopeFlags & RequestOptions & { yes?: boolean };

const DESCRIPTIONS: Record<Control, string> = {
  cancel: 'Stop a rollout; it stays stopped until the next change or restart',
  yolo: 'Rush a rollout: delete its stale pods at once, past batches, health checks and budgets',
  pause: 'Hold a rollout until it is resumed',
  resume: 'Let a paused rollout go on, or one that is held for flapping',
};
const TARGET = 'such as deployment/web or asg/workers, or a workflow id';

export function register(program: Command): void {
  for (const [control, description] of Object.entries(DESCRIPTIONS) as [Control, string][]) {
    const command = withClientFlags(program.command(control)).description(description);
    withRequestFlags(command, { canOverride: control === 'yolo' || control === 'resume' });
    const usage = [`rollkeeper ${control} deployment/web -n shop`];
    if (control === 'yolo') command.argument('<target>', TARGET).addOption(yesOption());
    else {
      withAllNamespaces(command).argument('[target]', TARGET);
      usage.push(`rollkeeper ${control} configmap/app -A`, `rollkeeper ${control} -A -l tier=prod`);
    }
    command.addHelpText('after', examples(...usage)).action((target: string | undefined, flags: SignalFlags) =>
      withClient(flags, async (rollkeeper) => {
        const scope = scopeOf(rollkeeper, flags);
        if (scope && control !== 'yolo') return reportAll(control, await scope.signal(target, control, flags), flags);
        if (control === 'yolo') await confirmYolo(rollkeeper, required(target), flags);
        report(control, await rollkeeper.signal(required(target), control, flags), flags);
      }),
    );
  }

  withAllNamespaces(withRequestFlags(withClientFlags(program.command('skip'))))
    .description('Let a rollout past one gate, and keep its batches and health checks')
    .addArgument(
      new Argument('<gate>', 'what it waits for; namespace has a staged change go on without one').choices([
        ...GATES,
        'namespace',
      ]),
    )
    .argument('[target]', TARGET)
    .addHelpText(
      'after',
      examples(
        "rollkeeper skip budget deployment/web -n shop --reason 'the budget is wrong'",
        'rollkeeper skip namespace configmap/app -n tenant-7',
      ),
    )
    .action((gate: Gate | 'namespace', target: string | undefined, flags: SignalFlags) =>
      withClient(flags, async (rollkeeper) => {
        const scope = scopeOf(rollkeeper, flags);
        if (gate === 'namespace') return skipNamespace(rollkeeper, required(target), flags);
        if (scope) return reportAll(`skip ${gate}`, await scope.skip(gate, target, flags), flags);
        report(`skip ${gate}`, await rollkeeper.skip(gate, required(target), flags), flags);
      }),
    );
}

function required(target: string | undefined): string {
  if (target === undefined) throw new UsageError('Name a target such as deployment/web, or pass -A and -l.');
  return target;
}

async function skipNamespace(rollkeeper: Rollkeeper, target: string, flags: SignalFlags): Promise<void> {
  if (flags.allNamespaces) throw new UsageError('Name the namespace to skip with -n.');
  const changes = await rollkeeper.skipNamespace(target, flags);
  print(flags, changes, () => `The change of ${changes[0]?.target ?? target} goes on without ${rollkeeper.namespace}.`);
}

function reportAll(request: string, attempts: Attempted<Rollout>[], flags: Flags): void {
  for (const { namespace, result } of attempts)
    for (const warning of result?.warnings ?? []) tell(`Warning: ${namespace && `${namespace}: `}${warning}`);
  printAttempts(
    flags,
    attempts,
    ({ target, stages }) => `Sent ${request} to ${target}${stages ? ' in all stages' : ''}.`,
  );
}

function report(request: string, rollout: Rollout, flags: Flags): void {
  tellWarnings(rollout);
  if (rollout.reason === 'Refused' || rollout.reason === 'ApiUnavailable') tell(statusLine(rollout));
  print(flags, rollout, () => `Sent ${request} to ${rollout.target}.`);
}

/** A yolo can be stored while no worker answers, and is then for what the rollout last showed. */
async function confirmYolo(rollkeeper: Rollkeeper, target: string, flags: SignalFlags): Promise<void> {
  const look = (): Promise<Rollout | undefined> => rollkeeper.status(target).catch(() => undefined);
  const shown = await look();
  if (shown && isOver(shown.phase)) return;
  const wasAsked = await confirm(describeYolo(shown, target), flags);
  if (wasAsked && JSON.stringify((await look())?.causes) !== JSON.stringify(shown?.causes))
    throw new PlainError('The config has changed meanwhile, so nothing was done. Look at the status again.');
}

function describeYolo(rollout: Rollout | undefined, target: string): string {
  if (rollout?.type === 'refresh')
    return (
      "Yolo deletes each draining node's pods at once, past their budgets, and judges no new node by its pods. " +
      'It skips the windows too, but lifts neither the cooldown nor the order of the groups.'
    );
  if (rollout?.type === 'apply') return 'Yolo lifts none of the checks of an apply.';
  const left = rollout ? rollout.progress.total - rollout.progress.done : 0;
  const extent = rollout?.type === 'change' ? `in ${count(left, 'workload')}` : `up to ${count(left, 'pod')}`;
  return (
    `Yolo deletes every stale pod of ${rollout?.target ?? target}${left > 0 ? ` (${extent})` : ''} at once, past ` +
    'batches, health checks and budgets. None may serve until new ones are ready. To pass one gate, use rollkeeper skip.'
  );
}
