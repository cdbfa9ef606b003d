import { retryConflicts } from '../../../kube/api.js';
import { HISTORIES, RECORDS } from '../../../kube/resources.js';
import { saveHistory, saveRecord } from '../../../kube/restart/store.js';
import type { SourceId } from '../../../model/kube/reference.js';
import { isForChange, type PendingRequest } from '../../../model/restart/record/pending-request.js';
import type { RestartRecord } from '../../../model/restart/record/record.js';
import { withChangeRequest } from '../../../model/source/change-request.js';
import { coverageOf, historyName } from '../../../model/source/history.js';
import { controlRequestSchema } from '../../../model/status/schemas.js';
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
      const requests = pending.map((request) => ({
        ...controlRequestSchema.parse(request),
        at: Date.now(),
        covers: coverageOf(history, [{ changes: request.covers, changedAt: request.changedAt }]),
      }));
      await saveHistory(api, { ...history, requests: requests.reduce(withChangeRequest, history.requests ?? []) });
    });
    await retryConflicts(async () => {
      const record = await api.get(RECORDS, namespace, name);
      const left = record?.pendingRequests?.filter(({ id }) => pending.every((done) => done.id !== id));
      if (record) await saveRecord(api, record, { ...record, pendingRequests: left });
    });
  }
}
