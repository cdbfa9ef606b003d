import type { Command } from 'commander';
import { formatDuration, MINUTE, SECOND } from '../../model/duration.js';
import { describeCause } from '../../model/status/cause.js';
import { describeRequest } from '../../model/status/control.js';
import { isOver } from '../../model/status/status.js';
import type { Rollout } from '../temporal/rollouts.js';
import { examples, withClient, withClientFlags, type Flags } from './flags.js';
import { columns, print, tell } from './print.js';
import { statusLine, tellWarnings } from './progress.js';

export function register(program: Command): void {
  withClientFlags(program.command('list').option('-A, --all-namespaces', 'list every namespace'))
    .description('List rollouts of every kind: the running ones, then the latest to have ended')
    .action((flags: Flags & { allNamespaces?: boolean }) =>
      withClient(flags, async (rollkeeper) => {
        const only = flags.allNamespaces ? undefined : flags.namespace;
        const rollouts = (await rollkeeper.list(flags)).filter(({ namespace }) => namespace === (only ?? namespace));
        if (rollouts.length === 0)
          tell(flags.allNamespaces ? 'No rollouts.' : `No rollouts in namespace ${rollkeeper.namespace}.`);
        print(flags, rollouts, () => (rollouts.length > 0 ? tabulate(rollouts) : ''));
      }),
    );

  withClientFlags(program.command('status').option('-w, --watch', 'print every change until the rollout ends'))
    .description("Show one rollout's phase, progress and reason")
    .argument('<target>', 'such as deployment/web, or a workflow id')
    .addHelpText(
      'after',
      examples('rollkeeper status deployment/web -n shop --watch', 'rollkeeper status sts/db -o json'),
    )
    .action((target: string, flags: Flags & { watch?: boolean }) =>
      withClient(flags, async (rollkeeper) => {
        if (!flags.watch) {
          const rollout = await rollkeeper.status(target);
          return print(flags, rollout, () => describe(rollout));
        }
        for await (const rollout of rollkeeper.watch(target)) {
          if (flags.output === 'yaml') process.stdout.write('---\n');
          print(flags, rollout, () => statusLine(rollout));
          if (isOver(rollout.phase)) tellWarnings(rollout);
        }
      }),
    );
}

function age({ startedAt }: Rollout): string {
  const elapsed = Math.max(0, Date.now() - Date.parse(startedAt));
  return formatDuration(elapsed - (elapsed % (elapsed > 10 * MINUTE ? MINUTE : SECOND)));
}

function tabulate(rollouts: Rollout[]): string {
  return columns([
    ['NAMESPACE', 'TARGET', 'PHASE', 'REASON', 'PROGRESS', 'AGE'],
    ...rollouts.map((one) => [
      one.namespace,
      one.target,
      one.phase,
      one.reason,
      `${one.progress.done}/${one.progress.total}`,
      age(one),
    ]),
  ]);
}

function describe(rollout: Rollout): string {
  const { id, target, namespace, phase, reason, message, progress, until, warnings = [], workloads } = rollout;
  const { causes = [], requests = [] } = rollout;
  const parts =
    workloads &&
    columns([['WORKLOAD', 'PHASE', 'REASON'], ...workloads.map((one) => [one.target, one.phase, one.reason])]);
  return columns([
    ['Target:', namespace ? `${target} in ${namespace}` : target],
    ['Phase:', `${phase} (${reason})`],
    ['Progress:', `${progress.done} of ${progress.total}`],
    ...(until ? [['Until:', until]] : []),
    ...causes.map((cause) => ['Cause:', describeCause(cause)]),
    ...requests.map((request) => ['Request:', describeRequest(request)]),
    ['Started:', `${age(rollout)} ago`],
    ['Workflow:', id],
  ]).concat(`\n\n${message}`, ...warnings.map((warning) => `\nWarning: ${warning}`), parts ? `\n\n${parts}` : '');
}
