import type { Command } from 'commander';
import { groupBy } from '../../model/collections.js';
import { UsageError } from '../../model/errors.js';
import { needsPerson, withoutParts } from '../../model/inspect/overview.js';
import { describeCause } from '../../model/status/cause.js';
import { describeRequest } from '../../model/status/control.js';
import { isOver, isStageWait } from '../../model/status/status.js';
import { count } from '../../model/text.js';
import type { Rollkeeper } from '../rollkeeper.js';
import type { Rollout } from '../temporal/rollouts.js';
import {
  examples,
  scopeOf,
  withAllNamespaces,
  withClient,
  withClientFlags,
  type Flags,
  type ScopeFlags,
} from './flags.js';
import { columns, print } from './print.js';
import { statusLine, tellWarnings } from './progress.js';
import { age, tabulate } from './table.js';

type StatusFlags = Flags & ScopeFlags & { watch?: boolean };

/** With the lines around them, they fit a screen of 24. */
const MOST_ROWS = 15;
const MOST_STAGED_WORKLOADS = 10;

export function register(program: Command): void {
  withAllNamespaces(withClientFlags(program.command('status')))
    .description("Show one rollout's phase, progress and reason; with -A, a whole change, or a summary of the cluster")
    .argument('[target]', 'such as deployment/web, or a workflow id')
    .option('-w, --watch', 'print every change until the rollout ends')
    .addHelpText(
      'after',
      examples(
        'rollkeeper status deployment/web -n shop --watch',
        'rollkeeper status configmap/app -A',
        'rollkeeper status -A',
      ),
    )
    .action((target: string | undefined, flags: StatusFlags) =>
      withClient(flags, async (rollkeeper) => {
        const scope = scopeOf(rollkeeper, flags);
        if (target !== undefined)
          return show(rollkeeper, scope ? await scope.status(target) : [await rollkeeper.status(target)], flags);
        if (!scope) throw new UsageError('Name a target such as deployment/web, or pass -A for a summary.');
        if (flags.watch) throw new UsageError('To watch all rollouts: rollkeeper list -A --watch');
        const rollouts = withoutParts(await scope.list());
        print(flags, rollouts, () => summarize(rollouts));
      }),
    );
}

/** Of several, it tells of the first in full. */
async function show(rollkeeper: Rollkeeper, rollouts: Rollout[], flags: StatusFlags): Promise<void> {
  const [first, ...others] = rollouts;
  if (!first) return;
  if (!flags.watch) {
    const rest = others.length > 0 ? `\n\nAlso:\n${firstRows(others, MOST_STAGED_WORKLOADS)}` : '';
    return print(flags, flags.allNamespaces ? rollouts : first, () => describe(first) + rest);
  }
  for await (const rollout of rollkeeper.watch((rollouts.find(({ phase }) => !isOver(phase)) ?? first).id)) {
    if (flags.output === 'yaml') process.stdout.write('---\n');
    print(flags, rollout, () => statusLine(rollout));
    if (isOver(rollout.phase)) tellWarnings(rollout);
  }
}

function summarize(rollouts: Rollout[]): string {
  const shown = rollouts.filter((one) => needsPerson(one, Date.now()) || !isOver(one.phase));
  const phases = [...groupBy(rollouts, ({ phase }) => phase)].map(([phase, { length }]) => `${length} ${phase}`);
  const { length: needy } = rollouts.filter((one) => needsPerson(one, Date.now()));
  const down = rollouts.filter(({ pods }) => pods && pods.outages > 0);
  return [
    rollouts.length > 0 ? `${count(rollouts.length, 'rollout')}: ${phases.join(', ')}.` : 'No rollouts.',
    needy > 0 ? `${needy} ${needy === 1 ? 'needs' : 'need'} a person.` : 'Nothing needs a person.',
    ...(down.length > 0 ? [`In ${down.length} of them, a workload has no Ready pod.`] : []),
    ...(shown.length > 0 ? [`\n${firstRows(shown, MOST_ROWS)}`] : []),
  ].join('\n');
}

function firstRows(rollouts: Rollout[], most: number): string {
  const more = rollouts.length > most ? `\nAnd ${rollouts.length - most} more. See all with: rollkeeper list -A` : '';
  return tabulate(rollouts.slice(0, most)) + more;
}

function describe(rollout: Rollout): string {
  const { id, target, namespace, phase, reason, message, progress, until, warnings = [], stage, stages } = rollout;
  const { causes = [], requests = [] } = rollout;
  return columns([
    ['Target:', namespace ? `${target} in ${namespace}` : target],
    ['Phase:', `${phase} (${reason})`],
    ...(stage ? [['Stage:', stage]] : []),
    ['Progress:', `${progress.done} of ${stages ? count(progress.total, 'namespace') : progress.total}`],
    ...(until ? [['Until:', until]] : []),
    ...causes.map((cause) => ['Cause:', describeCause(cause)]),
    ...requests.map((request) => ['Request:', describeRequest(request)]),
    ['Started:', `${age(rollout)} ago`],
    ['Workflow:', id],
  ]).concat(
    `\n\n${message}`,
    ...warnings.map((warning) => `\nWarning: ${warning}`),
    ...tablesOf(rollout).map((rows) => `\n\n${columns(rows)}`),
  );
}

function tablesOf({ stages, workloads }: Rollout): string[][][] {
  if (!workloads) return [];
  if (!stages)
    return [[['WORKLOAD', 'PHASE', 'REASON'], ...workloads.map((one) => [one.target, one.phase, one.reason])]];
  const urgent = workloads.filter(({ phase, reason }) => phase !== 'Completed' && !isStageWait(reason));
  const ofStages = stages.map(({ name, phase = '', reason = '', progress }) => [
    name,
    phase,
    reason,
    `${progress.done}/${progress.total}`,
  ]);
  const ofWorkloads = urgent
    .slice(0, MOST_STAGED_WORKLOADS)
    .map(({ stage = '', namespace = '', target, phase, reason }) => [stage, namespace, target, phase, reason]);
  return [
    [['STAGE', 'PHASE', 'REASON', 'NAMESPACES'], ...ofStages],
    ...(urgent.length > 0 ? [[['STAGE', 'NAMESPACE', 'WORKLOAD', 'PHASE', 'REASON'], ...ofWorkloads]] : []),
  ];
}
