import type { Command } from 'commander';
import { groupBy } from '../../model/collections.js';
import { parseDuration } from '../../model/duration.js';
import { parseWholeNumber } from '../../model/refresh/request.js';
import { describeRelease, describeTakenBack, nameKeys } from '../../model/rollback/undo.js';
import { count, enumerate } from '../../model/text.js';
import type { DiffOptions, SourceDiff, Undo } from '../rollback/revisions.js';
import { examples, parsed, withClient, withClientFlags, type Flags } from './flags.js';
import { print, tell } from './print.js';
import { printWait } from './wait.js';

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

  withClientFlags(program.command('undo'))
    .description('Restore the last good revision of a ConfigMap or Secret, with your own rights')
    .argument(...SOURCE)
    .option('--to <revision>', 'restore this revision instead', parsed(parseWholeNumber))
    .option('--wait', 'wait until it is running and healthy; exit 1 if it is not')
    .option('--timeout <duration>', 'how long to wait (default: 15m)', parsed(parseDuration))
    .addHelpText('after', examples('rollkeeper undo configmap/app -n shop --wait', 'rollkeeper undo secret/db --to 3'))
    .action((target: string, flags: Flags & { to?: number; wait?: boolean; timeout?: number }) =>
      withClient(flags, async (rollkeeper) => {
        const undo = await rollkeeper.undo(target, flags);
        if (!flags.wait) return print(flags, undo, () => describeUndo(undo));
        tell(describeUndo(undo));
        const wait = await rollkeeper.wait(undo.source, { timeout: flags.timeout, allowDrift: true, onProgress: tell });
        printWait(flags, wait, { ...undo, wait });
      }),
    );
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
