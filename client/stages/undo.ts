import pMap from 'p-map';
import { statusOfStagedChange } from '../../model/change/staged-status.js';
import { PlainError } from '../../model/errors.js';
import { nameKeys } from '../../model/rollback/undo.js';
import { lastEditOf, type History } from '../../model/source/history.js';
import { currentOf, lastGoodOf, UNDO_MANAGER } from '../../model/source/revisions.js';
import { editedAt, hasEdit, type StagedChange } from '../../model/source/staged-change.js';
import { command, isOver } from '../../model/status/status.js';
import { count, enumerate } from '../../model/text.js';
import type { Connections } from '../connections.js';
import { SourceRevisions, type Undo } from '../rollback/revisions.js';
import type { Steering } from '../steering.js';
import { stagedChangeId } from '../target.js';
import { attempted, type Attempted } from './attempted.js';
import type { Scope } from './scope.js';

const CONCURRENCY = 8;
const MOST_CHOICES = 10;

/** A whole change is paused first, so that no stage begins while the earlier ones lose the edit. */
export async function undoEverywhere(
  to: Connections,
  steering: Steering,
  { source, histories, isWhole }: Scope,
  { confirm, change: named }: { confirm?: (announcement: string) => Promise<unknown>; change?: StagedChange },
): Promise<Attempted<Undo>[]> {
  const change = named ?? chooseChange(await to.stagedChanges.list(source), histories, to.cluster);
  const concerned = histories.filter((history) => (change ? hasGot(history, change) : hasLeftLastGood(history)));
  if (concerned.length === 0)
    throw new PlainError(
      change
        ? `None of these namespaces has that edit of ${source}, so there is nothing to undo.`
        : `There is nothing to undo: in none of these namespaces is ${source} known to have left its last good revision.`,
    );
  const names = enumerate(concerned.map(({ namespace }) => namespace));
  const what = change ? `the edit of ${source} (${nameKeys(change.keys.map(({ key }) => key))})` : source;
  if (concerned.every(({ revisionLog }) => !revisionLog))
    throw new PlainError(
      `Nothing was undone, since no revisions of ${source} are kept in ${names}. That takes rollback set to Manual or Auto.`,
    );
  await confirm?.(`This undoes ${what} in ${count(concerned.length, 'namespace')}: ${names}.`);

  const rollout = change && to.stagedChanges.rolloutOf(change);
  if (isWhole && rollout && !isOver(rollout.phase))
    await steering.send(rollout.id, { control: 'pause', reason: 'for an undo' });
  const undo = (revisions: SourceRevisions): Promise<Undo> =>
    change ? revisions.undoEdit(change) : revisions.undo(undefined);
  return pMap(
    concerned,
    ({ namespace }) => attempted({ namespace, target: source }, undo(new SourceRevisions(to, source, namespace))),
    { concurrency: CONCURRENCY },
  );
}

/** The one that has not passed, or else the one that was the last edit. Of several, it guesses none. */
function chooseChange(changes: StagedChange[], histories: History[], cluster: string): StagedChange | undefined {
  const present = changes.filter((change) => histories.some((history) => hasGot(history, change)));
  const unpassed = present.filter(({ status }) => status?.phase !== 'Completed');
  const isLast = (change: StagedChange): boolean =>
    histories.some((history) => hasGot(history, change) && editedAt(history, change) >= lastEditOf(history));
  const candidates = unpassed.length > 0 ? unpassed : present.filter(isLast);
  if (candidates.length <= 1) return candidates[0];
  const choices = candidates.slice(0, MOST_CHOICES).map((change) => {
    const { phase, progress } = statusOfStagedChange(change);
    const what = `${nameKeys(change.keys.map(({ key }) => key))}, ${phase} in ${count(progress.total, 'namespace')}`;
    return `\nFor ${what}: ${command('undo', stagedChangeId(cluster, change), '')} -A`;
  });
  throw new PlainError(
    `Nothing was undone, since there are ${candidates.length} edits to choose from.${choices.join('')}`,
  );
}

/** A namespace that began with these values, or that an undo gave them, has no edit to undo. */
function hasGot(history: History, change: StagedChange): boolean {
  return (
    hasEdit(history, change) &&
    change.keys.some(({ key }) => (history.edits.get(key) ?? { writer: UNDO_MANAGER }).writer !== UNDO_MANAGER)
  );
}

/** A second undo must not bring back a good revision that the first took out. */
function hasLeftLastGood({ revisionLog: log, writer }: History): boolean {
  return (
    log !== undefined && writer !== UNDO_MANAGER && currentOf(log).digest !== (lastGoodOf(log) ?? currentOf(log)).digest
  );
}
