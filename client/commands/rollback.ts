import { Option, type Command } from 'commander';
import { groupBy } from '../../model/collections.js';
import { parseDuration } from '../../model/duration.js';
import { parseWholeNumber } from '../../model/refresh/request.js';
import { describeRelease, describeTakenBack, nameKeys } from '../../model/rollback/undo.js';
import { count, enumerate } from '../../model/text.js';
import type { DiffOptions, SourceDiff, Undo } from '../rollback/revisions.js';
import type { AllNamespaces } from '../stages/all-namespaces.js';
import { printAttempts } from './attempts.js';
import { confirm, yesOption } from './confirm.js';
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
import { print, tell } from './print.js';
import { printWait } from './wait.js';

type UndoFlags = Flags & ScopeFlags & { to?: number; wait?: boolean; timeout?: number; yes?: boolean };

const SOURCE = ['<source>', 'such as configmap/app or secret/db'] as const;

export function register(program: Command): void {
  withClientFlags(program.command('diff'))
    .description('Show how a ConfigMap or Secret differs from its last good revision')
    .argument(...SOURCE)
    .option('--from <revision>', 'compare from this revision (default: the last good one)', parsed(parseWholeNumber))
    .option('--to <revision>', 'compare with this revision (default: what it holds now)', parsed(parseWholeNumber))
    .option('--show-secrets', "print a Secret's values")
    .addHelpText(
      'after',
      examples('rollkeeper diff configmap/app -n shop', 'rollkeeper diff secret/db --from 1 --to 2'),
    )
    .action((target: string, flags: Flags & DiffOptions) =>
      withClient(flags, async (rollkeeper) => {
        const diff = await rollkeeper.diff(target, flags);
        if (diff.keys.length === 0) tell(`${sideOf(diff, diff.to)} has the content of revision ${diff.from}.`);
        print(flags, diff, () => [describeDiff(diff), ...describePods(diff)].filter(Boolean).join('\n'));
      }),
    );

  withAllNamespaces(withClientFlags(program.command('undo')))
    .description('Restore the last good revision of a ConfigMap or Secret, with your own rights')
    .argument(...SOURCE)
    .addOption(
      new Option('--to <revision>', 'restore this revision instead')
        .argParser(parsed(parseWholeNumber))
        .conflicts('allNamespaces'),
    )
    .addOption(yesOption())
    .option('--wait', 'wait until it is running and healthy; exit 1 if it is not')
    .option('--timeout <duration>', 'how long to wait (default: 15m)', parsed(parseDuration))
    .addHelpText(
      'after',
      examples(
        'rollkeeper undo configmap/app -n shop --wait',
        'rollkeeper undo secret/db --to 3',
        'rollkeeper undo configmap/app -A',
      ),
    )
    .action((target: string, flags: UndoFlags) =>
      withClient(flags, async (rollkeeper) => {
        const scope = scopeOf(rollkeeper, flags);
        if (scope) return undoEverywhere(scope, target, flags);
        const undo = await rollkeeper.undo(target, flags);
        if (!flags.wait) return print(flags, undo, () => describeUndo(undo));
        tell(describeUndo(undo));
        const wait = await rollkeeper.wait(undo.source, { timeout: flags.timeout, allowDrift: true, onProgress: tell });
        printWait(flags, wait, { ...undo, wait });
      }),
    );
}

async function undoEverywhere(scope: AllNamespaces, target: string, flags: UndoFlags): Promise<void> {
  const attempts = await scope.undo(target, { confirm: (announcement) => confirm(announcement, flags) });
  printAttempts(flags, attempts, describeUndo);
  if (!flags.wait || attempts.some(({ error }) => error !== undefined)) return;
  const { outcome, message } = await scope.wait(target, { timeout: flags.timeout, allowDrift: true, onProgress: tell });
  tell(outcome === 'current' ? message : `error: ${message}`);
  if (outcome !== 'current') process.exitCode = 1;
}

function sideOf({ source }: SourceDiff, revision: number | undefined): string {
  return revision === undefined ? source : `Revision ${revision} of ${source}`;
}

function describeDiff({ source, from, to, keys }: SourceDiff): string {
  if (keys.length === 0) return '';
  const head = [`--- ${source} revision ${from}`, `+++ ${source} ${to === undefined ? 'now' : `revision ${to}`}`];
  return [...head, ...keys.flatMap(({ key, change, lines }) => [`@@ ${key} (${change}) @@`, ...lines])].join('\n');
}

function describePods({ source, pods = [] }: SourceDiff): string[] {
  return [...groupBy(pods, ({ revision }) => revision)].map(([revision, group]) => {
    const names = enumerate(group.map(({ name }) => name));
    return `# ${count(group.length, 'pod')} on ${revision === undefined ? `${source} itself` : `revision ${revision}`}: ${names}`;
  });
}

function describeUndo(undo: Undo): string {
  return [describeWhatWasDone(undo), ...(undo.release === undefined ? [] : [describeRelease(undo.release)])].join(' ');
}

function describeWhatWasDone(undo: Undo): string {
  const { source, revision, keys, copy, versioned } = undo;
  if (versioned)
    return keys.length > 0
      ? `The pods of ${source} now get revision ${revision} (${nameKeys(keys)}), until its next edit. The source is unchanged.${describeTakenBack(undo)}`
      : `The pods of ${source} get the content of revision ${revision} already. To give them another revision, pass --to.`;
  if (keys.length === 0)
    return `${source} has the content of revision ${revision} already. To restore another revision, pass --to.`;
  const kept = copy ? ` No revision had what it held, so that is kept in ${copy}.` : '';
  return `Restored revision ${revision} of ${source} (${nameKeys(keys)}).${describeTakenBack(undo)}${kept}`;
}
