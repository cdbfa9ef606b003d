import { Context } from '@temporalio/activity';
import { retryConflicts } from '../../kube/api.js';
import { KubeError } from '../../kube/errors.js';
import { HISTORIES } from '../../kube/resources.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { saveHistory } from '../../kube/restart/store.js';
import { bodiesOf, releaseKeys, restore } from '../../kube/rollback/bodies.js';
import { splitSource } from '../../model/kube/reference.js';
import { snapshotName } from '../../model/kube/snapshots.js';
import { differingKeys } from '../../model/rollback/restore.js';
import { digestOfValues, sealedLog } from '../../model/rollback/seal.js';
import type { Body } from '../../model/rollback/snapshot.js';
import type { Restoration, RestoreResult } from '../../model/rollback/undo.js';
import { versionBesideReport } from '../../model/source/health-report.js';
import { historyName } from '../../model/source/history.js';
import { currentOf, isBad, UNDONE, type Revision } from '../../model/source/revisions.js';
import { withUndoRequest } from '../../model/versions/withdrawal.js';

/** A `sequel` follows the undo of a source that changed with it, so a write that changed no value does not stop it. */
export type Turn = 'dryRun' | 'first' | 'sequel';

/** Writes only over the very revision that failed, and only once, however often it is run. */
export async function restoreSource(
  context: ClusterContext,
  restoration: Restoration,
  turn: Turn,
): Promise<RestoreResult> {
  try {
    return await retryConflicts(() => (restoration.isVersioned ? withdraw : restoreOnce)(context, restoration, turn));
  } catch (error) {
    if (!(error instanceof KubeError) || error.isTransient || error.code === 409) throw error;
    return { result: 'refused', cause: error.message };
  }
}

/** The source's reconciler does the rest. */
async function withdraw(
  { api, digester }: ClusterContext,
  restoration: Restoration,
  turn: Turn,
): Promise<RestoreResult> {
  const { namespace, source, failed, good } = restoration;
  const history = await api.get(HISTORIES, namespace, historyName(source));
  if (history?.versions?.withdrawal?.revision === failed.number) return { result: 'restored' };
  const log = sealedLog(digester, history);
  const live = await api.get(bodiesOf(source), namespace, splitSource(source).name);
  const isCurrent = log && currentOf(log).number === failed.number && isBad(currentOf(log));
  if (!history?.versions?.isOn || !isCurrent || !live || digestOfValues(digester, restoration, live) !== failed.digest)
    return { result: 'overtaken' };
  if (turn !== 'dryRun') await saveHistory(api, withUndoRequest(history, good.digest));
  return { result: 'restored' };
}

async function restoreOnce(context: ClusterContext, restoration: Restoration, turn: Turn): Promise<RestoreResult> {
  const { api, digester } = context;
  const { namespace, source, failed, good, mark } = restoration;
  const { name } = splitSource(source);
  const holds = (body: Body, { digest }: Revision): boolean => digestOfValues(digester, restoration, body) === digest;

  const live = await api.get(bodiesOf(source), namespace, name);
  if (live?.metadata.annotations[UNDONE] === mark) {
    await releaseKeys(api, source, live, live);
    return { result: 'restored' };
  }
  const log = sealedLog(digester, await api.get(HISTORIES, namespace, historyName(source)));
  const isCurrent = log && currentOf(log).number === failed.number && isBad(currentOf(log));
  if (!live || !isCurrent || !holds(live, failed)) return { result: 'overtaken' };
  const mayHaveWritten = turn !== 'dryRun' && Context.current().info.attempt > 1;
  const isAsPlanned =
    live.metadata.resourceVersion === restoration.resourceVersion ||
    versionBesideReport(live.metadata) === restoration.version;
  if (!isAsPlanned && (mayHaveWritten || turn !== 'sequel'))
    return { result: mayHaveWritten ? 'inDoubt' : 'overtaken' };

  const snapshot = await api.get(bodiesOf(source), namespace, snapshotName(source, good.digest));
  if (!snapshot || !holds(snapshot, good))
    return { result: 'refused', cause: `the snapshot of revision ${good.number} is gone or is not Rollkeeper's` };
  const keys = restoration.keys ?? differingKeys(live, snapshot);
  await restore(api, source, { live, snapshot, keys, mark }, turn === 'dryRun');
  return { result: 'restored' };
}
