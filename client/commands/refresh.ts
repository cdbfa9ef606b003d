import type { Command } from 'commander';
import { parseDuration, parsePositiveDuration, SECOND } from '../../model/duration.js';
import { UsageError } from '../../model/errors.js';
import type { RefreshPlan } from '../../model/refresh/plan.js';
import { parseWholeNumber } from '../../model/refresh/request.js';
import type { RefreshOptions } from '../refresh/request.js';
import { examples, parsed, withClient, withClientFlags, withRequestFlags, type Flags } from './flags.js';
import { columns, print, tell } from './print.js';
import { statusLine, waitFor } from './progress.js';

interface RefreshFlags extends Flags, RefreshOptions {
  tag?: string;
  wait?: boolean;
  dryRun?: boolean;
}

export function register(program: Command): void {
  const whole = parsed(parseWholeNumber);
  withClientFlags(
    withRequestFlags(program.command('refresh-nodes'))
      .description('Replace the instances of Auto Scaling groups: masters first, and one group at a time')
      .argument(
        '[target]',
        'asg/NAME, tag/KEY=VALUE, awscluster/NAME, awscontrolplane/NAME or awsmachinedeployment/NAME',
      )
      .option(
        '--tag <key=value>',
        'the groups with this tag, in place of a target (repeatable)',
        (tag, earlier?: string) => (earlier === undefined ? tag : `${earlier},${tag}`),
      )
      .option('--region <name>', "for asg and tag targets (default: the worker's)")
      .option(
        '--min-healthy <percent>',
        "the minimum healthy percentage, 0 to 100 (default: the group's, else 90)",
        whole,
      )
      .option('--max-healthy <percent>', '100 to 200; above 100, AWS launches before it terminates', whole)
      .option(
        '--warmup <duration>',
        "how long a new instance takes to count (default: the group's)",
        parsed(parseWarmup),
      )
      .option('--skip-matching', 'leave instances that already match the launch template')
      .option('--drain-hook <name>', 'drain nodes behind this termination lifecycle hook')
      .option(
        '--drain-timeout <duration>',
        'let a node go after this long, drained or not',
        parsed(parsePositiveDuration),
      )
      .option(
        '--join-timeout <duration>',
        'cancel and fail when a new instance is no Ready Node after this long',
        parsed(parsePositiveDuration),
      )
      .option('--wait', 'show progress until it ends; exit 1 unless it succeeds')
      .option('--dry-run', 'list the groups, their order and their cooldowns, and start nothing'),
  )
    .addHelpText(
      'after',
      examples(
        'rollkeeper refresh-nodes asg/workers --drain-hook drain --wait',
        'rollkeeper refresh-nodes --tag eks:cluster-name=shop --dry-run',
        'rollkeeper refresh-nodes awscluster/a1b2c -n org-shop',
      ),
    )
    .action((named: string | undefined, flags: RefreshFlags) => {
      if ((named === undefined) === (flags.tag === undefined))
        throw new UsageError('Name either a target, such as asg/workers, or a --tag.');
      const target = named ?? `tag/${flags.tag ?? ''}`;
      return withClient(flags, async (rollkeeper) => {
        const plan = await rollkeeper.previewRefresh(target, flags);
        for (const warning of plan.warnings) tell(`warning: ${warning}`);
        if (flags.dryRun) return print(flags, plan, () => describe(plan));
        const started = await rollkeeper.refreshNodes(target, flags);
        const rollout = flags.wait ? await waitFor(rollkeeper, started) : started;
        print(flags, rollout, () => statusLine(rollout));
      });
    });
}

/** In seconds. A bare number is taken as that, as in the annotation. */
function parseWarmup(text: string): number {
  return /^\d+$/.test(text) ? parseWholeNumber(text) : Math.ceil(parseDuration(text) / SECOND);
}

function describe({ groups }: RefreshPlan): string {
  return columns([
    ['ORDER', 'GROUP', 'ROLE', 'INSTANCES', 'DRAIN HOOK', 'WAITS FOR'],
    ...groups.map(({ name, masterOf, instances, drainHook, busyWith, cooldownUntil }, index) => [
      `${index + 1}`,
      name,
      masterOf ? 'control plane' : 'pool',
      `${instances}`,
      drainHook ?? '-',
      busyWith ? `refresh ${busyWith}, then its cooldown` : cooldownUntil ? `cooldown until ${cooldownUntil}` : '-',
    ]),
  ]);
}
