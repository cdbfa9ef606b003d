import type { Command } from 'commander';
import { parseDuration, parsePositiveDuration, SECOND } from '../../model/duration.js';
import { UsageError } from '../../model/errors.js';
import type { PlannedGroup, RefreshPlan } from '../../model/refresh/plan.js';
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
      .description('Replace nodes, and stop at the first whose pods do not work')
      .argument(
        '[target]',
        'asg/NAME, tag/KEY=VALUE, nodegroup/CLUSTER/NAME, nodepool/NAME, awscluster/NAME, awscontrolplane/NAME or awsmachinedeployment/NAME',
      )
      .option(
        '--tag <key=value>',
        'the groups with this tag, in place of a target (repeatable)',
        (tag, earlier?: string) => (earlier === undefined ? tag : `${earlier},${tag}`),
      )
      .option('--region <name>', "for asg, tag and nodegroup targets (default: the worker's)")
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
      .option(
        '--drain-hook <name>',
        'drain behind this termination lifecycle hook (default: one added for the refresh)',
      )
      .option('--no-drain', 'let AWS terminate nodes under their pods, and judge no pod')
      .option(
        '--drain-timeout <duration>',
        "let an Auto Scaling instance go after this long, drained or not (default: the worker's)",
        parsed(parsePositiveDuration),
      )
      .option(
        '--join-timeout <duration>',
        "fail when a new instance is no Ready Node after this long (default: the worker's)",
        parsed(parsePositiveDuration),
      )
      .option('--release-version <version>', "a node group's AMI release (default: the latest)")
      .option('--kubernetes-version <version>', "a node group's version of Kubernetes (default: the one it has)")
      .option('--launch-template-version <number>', "a node group's launch template version, as for a custom AMI")
      .option('--wait', 'show progress until it ends; exit 1 unless it succeeds')
      .option('--dry-run', 'list the groups and the pods at risk, and start nothing'),
  )
    .addHelpText(
      'after',
      examples(
        'rollkeeper refresh-nodes asg/workers --wait',
        'rollkeeper refresh-nodes nodegroup/shop/general --dry-run',
        'rollkeeper refresh-nodes nodepool/default',
        'rollkeeper refresh-nodes awscluster/a1b2c -n org-shop',
      ),
    )
    .action((named: string | undefined, flags: RefreshFlags) => {
      if ((named === undefined) === (flags.tag === undefined) || named?.includes('/') === false)
        throw new UsageError('Name either a target, such as asg/workers, or a --tag.');
      const target = named ?? `tag/${flags.tag ?? ''}`;
      // Unless it is given, a resource's annotation decides.
      const options = { ...flags, drain: flags.drain === false ? false : undefined };
      return withClient(flags, async (rollkeeper) => {
        const plan = await rollkeeper.previewRefresh(target, options);
        for (const warning of plan.warnings) tell(`warning: ${warning}`);
        if (flags.dryRun) return print(flags, plan, () => describe(plan));
        const started = await rollkeeper.refreshNodes(target, options);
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
  if (groups.length === 0) return 'No node is due to be replaced.';
  if (groups[0]?.provider === 'nodepool')
    return columns([['ORDER', 'NODECLAIM'], ...groups.map(({ name }, index) => [`${index + 1}`, name])]);
  return columns([
    ['ORDER', 'GROUP', 'ROLE', 'INSTANCES', 'DRAIN HOOK', 'WAITS FOR'],
    ...groups.map((group, index) => [
      `${index + 1}`,
      group.name,
      group.masterOf ? 'control plane' : 'pool',
      `${group.instances}`,
      group.provider ? "EKS's own" : (group.drainHook ?? '-'),
      describeWait(group),
    ]),
  ]);
}

function describeWait({ provider, busyWith, cooldownUntil }: PlannedGroup): string {
  if (busyWith) return provider ? `the end of ${busyWith}` : `refresh ${busyWith}, then its cooldown`;
  return cooldownUntil ? `cooldown until ${cooldownUntil}` : '-';
}
