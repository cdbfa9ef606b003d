import { maxBy } from 'es-toolkit';
import pMap from 'p-map';
import { statusOfStagedChange } from '../../model/change/stages.js';
import { PlainError } from '../../model/errors.js';
import { nameKeys } from '../../model/rollback/undo.js';
import type { History } from '../../model/source/history.js';
import { currentOf, lastGoodOf } from '../../model/source/revisions.js';
import { editedAt, hasEdit, type StagedChange } from '../../model/source/staged-change.js';
import { command, isOver } from '../../model/status/status.js';
import { count, enumerate } from '../../model/text.js';
import type { Connections } from '../connections.js';
import { SourceRevisions, type Undo } from '../rollback/revisions.js';
import type { Steering } from '../steering.js';
import { attempted, type Attempted } from './attempted.js';
import type { Scope } from './scope.js';

const CONCURRENCY = 8;

/** A whole change is paused first, so that no stage begins while the earlier ones lose the edit. */
export async function undoEverywhere(
  to: Connections,
  steering: Steering,
  { source, histories, isWhole }: Scope,
  confirm?: (announcement: string) => Promise<unknown>,
): Promise<Attempted<Undo>[]> {
  const changes = await to.stagedChanges.list(source);
  const change = maxBy(changes, (one) => Date.parse(statusOfStagedChange(one).startedAt));
  const concerned = histories.filter((history) => (change ? hasGot(history, change) : hasLeftLastGood(history)));
  if (concerned.length === 0)
    throw new PlainError(
      change
        ? `None of these namespaces has the latest staged change of ${source}, so there is nothing to undo.`
        : `${source} has left its last good revision in none of these namespaces, or no revisions of it are kept.`,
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
  const undo = async (history: History): Promise<Undo> =>
    new SourceRevisions(to, source, history.namespace).undo(change && revisionBefore(history, change));
  return pMap(concerned, (history) => attempted({ namespace: history.namespace, target: source }, undo(history)), {
    concurrency: CONCURRENCY,
  });
}

/** A namespace that began with these values has no edit to undo. */
function hasGot(history: History, change: StagedChange): boolean {
  return hasEdit(history, change) && editedAt(history, change) > 0;
}

function hasLeftLastGood({ revisionLog: log }: History): boolean {
  return log !== undefined && currentOf(log).digest !== (lastGoodOf(log) ?? currentOf(log)).digest;
}

/** Where the change has passed, it is itself the last good revision. An undo must not take any other edit along. */
function revisionBefore(history: History, { keys }: StagedChange): number | undefined {
  const { revisionLog: log, source, namespace } = history;
  if (!log) return undefined;
  const { digest } = currentOf(log);
  const good = log.revisions.findLast((one) => one.verdict === 'Good' && one.digest !== digest);
  const since = log.revisions.filter(({ number }) => number > (good?.number ?? 0)).flatMap((one) => one.keys);
  if (good && since.every((key) => keys.some((one) => one.key === key))) return good.number;
  throw new PlainError(
    `No good revision differs from it by this edit alone. Choose one for undo --to from: ${command('history', source, namespace)}`,
  );
}
