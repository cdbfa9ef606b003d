import { retryConflicts } from '../../kube/api.js';
import { readSnapshot } from '../../kube/restart/snapshot.js';
import { saveRecord } from '../../kube/restart/store.js';
import type { WorkloadRef } from '../../model/kube/workload.js';
import { classifyPods } from '../../model/restart/classify.js';
import { withRequests, type Request } from '../../model/restart/requests.js';
import type { Dependencies } from './dependencies.js';

/** Puts what people have asked for on the record, in the order asked, and in one write. */
export function storeRequests(deps: Dependencies, workload: WorkloadRef, requests: Request[]): Promise<void> {
  return retryConflicts(async () => {
    const snapshot = await readSnapshot({ ...deps, reader: deps.live }, workload);
    if (!snapshot) return;
    const now = Date.now();
    const { record } = withRequests(classifyPods(snapshot, now), now, requests);
    await saveRecord(deps.api, snapshot.record, record);
  });
}
