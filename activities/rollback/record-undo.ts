import { log as logger } from '@temporalio/activity';
import { retryConflicts } from '../../kube/api.js';
import { HISTORIES } from '../../kube/resources.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { readPolicy } from '../../kube/restart/observation.js';
import { saveHistory } from '../../kube/restart/store.js';
import { sealedLog, withLog } from '../../model/rollback/seal.js';
import { describeUndo, type Attempt, type Restoration } from '../../model/rollback/undo.js';
import { historyName } from '../../model/source/history.js';
import { withVerdict, type Verdict } from '../../model/source/revisions.js';
import type { Meter } from '../meter.js';
import { tellOnSource } from '../source-event.js';

export interface UndoReport {
  message: string;
  hasWebhooks: boolean;
}

/** Puts what became of an undo in the logs of its sources, and in an Event on each. */
export async function recordUndo(
  context: ClusterContext & { meter: Meter },
  symptom: string,
  attempts: Attempt[],
): Promise<UndoReport> {
  const message = describeUndo(symptom, attempts);
  for (const { restoration, outcome } of attempts) {
    if (outcome.result === 'restored') await judge(context, restoration, 'Undone', message);
    if (outcome.result === 'inDoubt') await judge(context, restoration, 'KnownBad', message);
    const { namespace, source, failed } = restoration;
    const reason = outcome.result === 'restored' ? 'Undone' : 'NotUndone';
    logger.warn(message, { source: `${namespace}/${source}`, reason });
    await tellOnSource(context, namespace, source, { type: 'Warning', reason, message, id: `${failed.at}` });
  }
  const { webhooks } = await readPolicy({ ...context, reader: context.cache });
  for (const { outcome } of attempts) context.meter.undid(outcome.result);
  return { message, hasWebhooks: webhooks.length > 0 };
}

function judge(
  { api, digester }: ClusterContext,
  { namespace, source, failed }: Restoration,
  verdict: Verdict,
  note: string,
): Promise<void> {
  return retryConflicts(async () => {
    const history = await api.get(HISTORIES, namespace, historyName(source));
    const log = sealedLog(digester, history);
    if (history && log?.revisions.some(({ number, digest }) => number === failed.number && digest === failed.digest))
      await saveHistory(api, withLog(digester, history, withVerdict(log, failed.number, verdict, note)));
  });
}
