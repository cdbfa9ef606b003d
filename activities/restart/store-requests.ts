import { retryConflicts } from '../../kube/api.js';
import { observe } from '../../kube/restart/observation.js';
import { saveRecord } from '../../kube/restart/store.js';
import { classifyPods } from '../../model/restart/classify.js';
import { withRequests, type Request } from '../../model/restart/record/requests.js';
import type { WorkloadRef } from '../../model/workload/workload.js';
import type { Dependencies } from './dependencies.js';

/** Puts what people have asked for on the record, in the order asked, and in one write. */
export function storeRequests(deps: Dependencies, workload: WorkloadRef, requests: Request[]): Promise<void> {
  return retryConflicts(async () => {
    const observed = await observe({ ...deps, reader: deps.live }, workload);
    if (!observed) return;
    const now = Date.now();
    const { record } = withRequests(classifyPods(observed, now), now, requests);
    await saveRecord(deps.api, observed.record, record);
  });
}
