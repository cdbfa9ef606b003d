import { retryConflicts } from '../../../kube/api.js';
import { Cache } from '../../../kube/cache.js';
import { HISTORIES, RECORDS } from '../../../kube/resources.js';
import { saveHistory, saveRecord } from '../../../kube/restart/store.js';
import { sortedUnique } from '../../../model/collections.js';
import { SECOND } from '../../../model/duration.js';
import { isSourceId, type SourceId } from '../../../model/kube/reference.js';
import { isForChange, type PendingRequest } from '../../../model/restart/record/pending-request.js';
import { openSources, type RestartRecord } from '../../../model/restart/record/record.js';
import { withChangeRequest } from '../../../model/source/change-request.js';
import { coverageOf, historyName, type History } from '../../../model/source/history.js';
import type { Coverage } from '../../../model/status/control.js';
import { controlRequestSchema } from '../../../model/status/schemas.js';
import { withUndoRequest } from '../../../model/versions/withdrawal.js';
import type { ControllerContext } from '../context.js';

/** People may write to records but not to histories. This moves a request to a whole change from the one to the other. */
export async function takeChangeRequests(
  { api, cache }: ControllerContext,
  namespace: string,
  source: SourceId,
): Promise<void> {
  const requestsOn = (record: RestartRecord | undefined): PendingRequest[] =>
    record?.pendingRequests?.filter((request) => isForChange(request) && request.change === source) ?? [];

  for (const { name } of cache
    .of(RECORDS)
    .list(namespace)
    .filter((record) => requestsOn(record).length > 0)) {
    const pending = requestsOn(await api.get(RECORDS, namespace, name));
    await retryConflicts(async () => {
      const history = pending.length > 0 && (await api.get(HISTORIES, namespace, historyName(source)));
      if (!history) return;
      const histories = [history, ...otherHistories(cache, history)];
      const requests = pending
        .filter(({ id, control }) => control !== 'undo' && !history.requests?.some((stored) => stored.id === id))
        .map((request) => ({
          ...controlRequestSchema.parse(request),
          id: request.id,
          at: Date.now(),
          covers: coverageOfRequest(request, histories),
        }));
      const asked =
        requests.length > 0
          ? { ...history, requests: requests.reduce(withChangeRequest, history.requests ?? []) }
          : history;
      const next = pending.reduce(withUndo, asked);
      if (next !== history) await saveHistory(api, next);
    });
    await retryConflicts(async () => {
      const record = await api.get(RECORDS, namespace, name);
      const left = record?.pendingRequests?.filter(({ id }) => pending.every((done) => done.id !== id));
      if (record) await saveRecord(api, record, { ...record, pendingRequests: left });
    });
  }
}

/** An undo is for the content that the person could see, and a newer edit wins. */
function withUndo(history: History, { control, to, covers }: PendingRequest): History {
  const { source, changes, versions, revisionLog } = history;
  const revision = revisionLog?.revisions.find(({ number }) => number === to);
  const isDue = control === 'undo' && versions?.isOn && covers?.[source] === changes;
  return isDue && revision ? withUndoRequest(history, revision.digest) : history;
}

/** The sources that the change's workloads roll out with it. */
function otherHistories(cache: Cache, { namespace, source }: History): History[] {
  const lists = cache.of(RECORDS).list(namespace).map(openSources);
  const others = sortedUnique(lists.filter((ids) => ids.includes(source)).flat()).filter(isSourceId);
  return others.flatMap((id) => (id === source ? [] : (cache.of(HISTORIES).get(namespace, historyName(id)) ?? [])));
}

/** Its record may show only some of them. An edit to another counts if the API server dated it before the request. */
function coverageOfRequest({ covers: changes, at }: PendingRequest, histories: History[]): Coverage {
  const shown = [{ changes, changedAt: Date.parse(at) - SECOND }];
  return Object.fromEntries(histories.flatMap((history) => Object.entries(coverageOf(history, shown))));
}
