import { Option, type Command } from 'commander';
import { ignore } from '../../kube/errors.js';
import { formatDuration, parseLongDuration } from '../../model/duration.js';
import { UsageError } from '../../model/errors.js';
import { parseTime } from '../../model/policy/freezes.js';
import { describeCausesBriefly } from '../../model/status/cause.js';
import { describeRequest } from '../../model/status/control.js';
import { PHASES } from '../../model/status/status.js';
import { enumerate } from '../../model/text.js';
import type { HistoryEntry, HistoryFilter } from '../restart/history.js';
import { sourceIn, type SourceRevision } from '../rollback/revisions.js';
import type { Rollkeeper } from '../rollkeeper.js';
import { examples, parsed, withClient, withClientFlags, type Flags } from './flags.js';
import { columns, print, tell } from './print.js';

type HistoryFlags = Flags & HistoryFilter & { allNamespaces?: boolean; revisions?: boolean };

export function register(program: Command): void {
  withClientFlags(program.command('history').option('-A, --all-namespaces', 'list every namespace'))
    .description(
      "List the latest pod rollouts with their cause, duration, outcome and requests, and a source's revisions",
    )
    .argument('[kind/name]', 'a workload such as deployment/web, or a source such as configmap/app')
    .option(
      '--since <when>',
      'only those that ended within a duration such as 12h or 7d, or after a time',
      parsed(parseSince),
    )
    .addOption(new Option('--phase <phase>', 'only those that ended in this phase, or are in it').choices(PHASES))
    .addOption(
      new Option('--revisions', "list only a source's revisions, which -o then prints").conflicts([
        'phase',
        'allNamespaces',
      ]),
    )
    .addHelpText(
      'after',
      examples('rollkeeper history deployment/web -n shop', 'rollkeeper history -A --since 7d --phase Halted'),
    )
    .action((target: string | undefined, flags: HistoryFlags) =>
      withClient(flags, async (rollkeeper) => {
        if (flags.revisions) return printRevisions(rollkeeper, target, flags);
        const entries = await rollkeeper.history(target, flags);
        const isOneSource = target !== undefined && sourceIn(target) && !flags.allNamespaces;
        const revisions = isOneSource && !flags.phase ? await rollkeeper.revisions(target).catch(ignore(403)) : [];
        if (entries.length === 0) tell(`No such rollout is on record${target ? ` for ${target}` : ''}.`);
        if (!revisions) tell('You may not read ConfigHistories, so no revisions are listed.');
        const tables = (): string[] => [tabulate(entries, flags), tabulateRevisions(since(revisions ?? [], flags))];
        print(flags, entries, () => tables().filter(Boolean).join('\n\n'));
      }),
    );
}

async function printRevisions(rollkeeper: Rollkeeper, target: string | undefined, flags: HistoryFlags): Promise<void> {
  if (target === undefined) throw new UsageError('--revisions needs a source, such as configmap/app.');
  const kept = await rollkeeper.revisions(target);
  // This fails for a name that is mistyped.
  if (kept.length === 0) await rollkeeper.history(target);
  if (kept.length === 0) tell(`No revisions of ${target} are kept. That takes rollback, and a workload that reads it.`);
  const revisions = since(kept, flags);
  print(flags, revisions, () => tabulateRevisions(revisions));
}

function since(revisions: SourceRevision[], filter: HistoryFilter): SourceRevision[] {
  return revisions.filter(({ time }) => Date.parse(time) >= (filter.since ?? 0));
}

/** Newest first, like the rollouts. The notes are sentences, and go below the table. */
function tabulateRevisions(oldestFirst: SourceRevision[]): string {
  if (oldestFirst.length === 0) return '';
  const revisions = oldestFirst.toReversed();
  const rows = revisions.map(({ revision, time, writer = '', keys, verdict, current, lastGood, withdrawn }) => {
    const marks = [current && 'current', lastGood && 'last good', withdrawn && 'the source still has it']
      .filter(Boolean)
      .join(', ');
    return [`${revision}`, time, writer, keys.join(', '), marks ? `${verdict} (${marks})` : verdict];
  });
  const notes = revisions.flatMap(({ revision, note }) => (note ? `Revision ${revision}: ${note}` : []));
  return [columns([['REVISION', 'TIME', 'WRITER', 'KEYS', 'VERDICT'], ...rows]), ...notes].join('\n');
}

function parseSince(text: string): number {
  return /^\d{4}-/.test(text) ? parseTime(text) : Date.now() - parseLongDuration(text);
}

function tabulate(entries: HistoryEntry[], { allNamespaces }: HistoryFlags): string {
  if (entries.length === 0) return '';
  const rows = entries.map((entry) => [
    entry.namespace,
    entry.startedAt,
    entry.target,
    entry.endedAt ? formatDuration(Date.parse(entry.endedAt) - Date.parse(entry.startedAt)) : '',
    outcomeOf(entry),
    causeOf(entry),
    requestsOf(entry),
  ]);
  const heading = ['NAMESPACE', 'STARTED', 'TARGET', 'TOOK', 'OUTCOME', 'CAUSE', 'REQUESTS'];
  return columns([heading, ...rows].map((row) => row.slice(allNamespaces ? 0 : 1)));
}

function outcomeOf({ phase, reason, halt }: HistoryEntry): string {
  if (halt && reason === 'RolledBack') return `${phase} (${reason} after ${halt})`;
  return `${phase} (${halt && halt !== reason ? `after ${halt}` : reason})`;
}

function causeOf({ causes = [] }: HistoryEntry): string {
  const writers = [...new Set(causes.flatMap(({ writer }) => writer ?? []))];
  return describeCausesBriefly(causes) + (writers.length > 0 ? ` by ${enumerate(writers, 2)}` : '');
}

function requestsOf({ requests = [] }: HistoryEntry): string {
  return requests.map((request) => describeRequest({ ...request, at: undefined })).join('\n');
}
