import { retryConflicts } from '../../../kube/api.js';
import { HISTORIES, RECORDS } from '../../../kube/resources.js';
import { saveHistory, saveRecord } from '../../../kube/restart/store.js';
import { isForChange, type PendingRequest } from '../../../model/restart/record/pending-request.js';
import { withChangeRequest } from '../../../model/source/change-request.js';
import { historyName } from '../../../model/source/history.js';
import { controlRequestSchema } from '../../../model/status/schemas.js';
import { workQueue, type ControllerContext } from '../context.js';

/** People may write to records but not to histories. This moves a request to a whole change from the one to the other. */
export function forwardChangeRequests(context: ControllerContext): void {
  const { api, cache } = context;

  async function forward(namespace: string, request: PendingRequest): Promise<void> {
    const history = request.change && (await api.get(HISTORIES, namespace, historyName(request.change)));
    if (!history) return;
    const seen = { changes: history.changes, changedAt: request.changedAt ?? Date.parse(request.at) };
    const stored = { ...controlRequestSchema.parse(request), at: Date.now(), seen };
    await saveHistory(api, { ...history, requests: withChangeRequest(history.requests ?? [], stored) });
  }

  const queue = workQueue(context, 'change-requests', 4, async (key) => {
    const [namespace = '', name = ''] = key.split('/');
    const requests = (await api.get(RECORDS, namespace, name))?.pendingRequests?.filter(isForChange) ?? [];
    for (const request of requests) await retryConflicts(() => forward(namespace, request));
    await retryConflicts(async () => {
      const record = await api.get(RECORDS, namespace, name);
      const left = record?.pendingRequests?.filter(({ id }) => requests.every((done) => done.id !== id));
      if (record) await saveRecord(api, record, { ...record, pendingRequests: left });
    });
  });
  cache.of(RECORDS).observe(({ namespace, name }, { after }) => {
    if (after?.pendingRequests?.some(isForChange)) queue.add(`${namespace}/${name}`);
  });
}
