import { setTimeout as sleep } from 'node:timers/promises';
import { Option, type Command } from 'commander';
import { SECOND } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import { withoutParts } from '../../model/inspect/overview.js';
import { oneOf } from '../../model/kube/annotations.js';
import { PHASES, type Phase } from '../../model/status/status.js';
import { commaList } from '../../model/text.js';
import type { Rollkeeper } from '../rollkeeper.js';
import type { Rollout } from '../temporal/rollouts.js';
import {
  examples,
  parsed,
  scopeOf,
  withAllNamespaces,
  withClient,
  withClientFlags,
  type Flags,
  type ScopeFlags,
} from './flags.js';
import { writeOutput } from './output.js';
import { print, tell } from './print.js';
import { tabulate } from './table.js';

interface ListFlags extends Omit<Flags, 'output'>, ScopeFlags {
  output?: Flags['output'] | 'wide';
  phase?: Phase[];
  watch?: boolean;
}

const POLL = 2 * SECOND;

export function register(program: Command): void {
  const output = new Option('-o, --output <format>', 'add the cause and the message, or print every rollout as data');
  withAllNamespaces(withClientFlags(program.command('list'), output.choices(['wide', 'json', 'yaml'])))
    .description('List the changes and other rollouts, those that need a person first')
    .option('--phase <phases>', `only these, with commas between: ${PHASES.join(', ')}`, parsed(parsePhases))
    .option('-w, --watch', 'go on printing the rows that change')
    .addHelpText(
      'after',
      examples('rollkeeper list -A --phase Halted,Blocked', 'rollkeeper list -A -l tier=prod -o wide --watch'),
    )
    .action((flags: ListFlags) => {
      const asData = { ...flags, output: flags.output === 'wide' ? undefined : flags.output };
      return withClient(asData, async (rollkeeper) => {
        const rollouts = await listed(rollkeeper, flags);
        if (rollouts.length === 0) tell(describeNone(rollkeeper, flags));
        print(asData, rollouts, () => tabulate(rollouts, { isWide: flags.output === 'wide' }));
        if (flags.watch) await watch(rollkeeper, flags, rollouts);
      });
    });
}

function parsePhases(text: string): Phase[] {
  const capitalized = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1).toLowerCase();
  return (commaList(text).length > 0 ? commaList(text) : [text]).map(capitalized).map(oneOf(...PHASES));
}

async function listed(rollkeeper: Rollkeeper, flags: ListFlags): Promise<Rollout[]> {
  const scope = scopeOf(rollkeeper, flags);
  const rollouts = await (scope ?? rollkeeper).list();
  const only = scope ? undefined : flags.namespace;
  return rollouts.filter(
    ({ namespace, phase }) => namespace === (only ?? namespace) && (flags.phase?.includes(phase) ?? true),
  );
}

function describeNone({ namespace }: Rollkeeper, { allNamespaces, phase }: ListFlags): string {
  return `No ${phase ? `${phase.join(' or ')} ` : ''}rollouts${allNamespaces ? '' : ` in namespace ${namespace}`}.`;
}

/** Until it is interrupted. It sits out a restart of the API server or of Temporal. */
async function watch(rollkeeper: Rollkeeper, flags: ListFlags, first: Rollout[]): Promise<never> {
  const { output } = flags;
  const isTable = output === undefined || output === 'wide';
  const shown = (rollouts: Rollout[]): Rollout[] => (isTable ? withoutParts(rollouts) : rollouts);
  const stateOf = ({ id, reason, progress, pods, message }: Rollout): string =>
    JSON.stringify([id, reason, progress, pods, output && message]);
  let hasHeading = first.length > 0;
  for (let last = first; ;) {
    await sleep(POLL);
    const next = await listed(rollkeeper, flags).catch((error: unknown) => {
      if (!(error instanceof PlainError)) throw error;
      tell(`Trying again: ${error.message}`);
      return last;
    });
    const before = new Set(shown(last).map(stateOf));
    const changed = shown(next).filter((one) => !before.has(stateOf(one)));
    last = next;
    if (changed.length === 0) continue;
    if (isTable) print({}, changed, () => tabulate(next, { isWide: output === 'wide', only: changed, hasHeading }));
    else {
      if (output === 'yaml') writeOutput('---\n');
      print({ output }, changed, () => '');
    }
    hasHeading = true;
  }
}
