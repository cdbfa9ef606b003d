import { ignore } from '../../../kube/errors.js';
import { RECORDS } from '../../../kube/resources.js';
import { readWorkload } from '../../../kube/restart/owners.js';
import { saveRecord } from '../../../kube/restart/store.js';
import { blankRecord, workloadOf, type RestartRecord } from '../../../model/restart/record/record.js';
import { workloadKey, type WorkloadRef } from '../../../model/workload/workload.js';
import { isBeingDeleted, type ControllerContext } from '../context.js';

/** Puts back a RestartRecord that is deleted while its workload lives, with its pause, its cancel and its past. */
export class LostRecords {
  private readonly lost = new Map<string, RestartRecord>();

  constructor(
    private readonly context: ControllerContext,
    onLost: (ref: WorkloadRef) => void,
  ) {
    context.cache.of(RECORDS).subscribe((record, { after }) => {
      const ref = workloadOf(record);
      if (after) return void this.lost.delete(workloadKey(ref));
      this.lost.set(workloadKey(ref), record);
      onLost(ref);
    });
  }

  /** True when the record is about to be back, so that nothing should be made of its absence. */
  async restore(ref: WorkloadRef): Promise<boolean> {
    const record = this.lost.get(workloadKey(ref));
    if (!record) return false;
    const { api } = this.context;
    const workload = isBeingDeleted(this.context, ref.namespace) ? undefined : await readWorkload(api, ref);
    const isAlive = workload !== undefined && workload.uid === record.workload.uid && !workload.deleting;
    // After a conflict, the workflow has written one.
    if (isAlive) await saveRecord(api, blankRecord(workload), record).catch(ignore(409));
    this.lost.delete(workloadKey(ref));
    return isAlive;
  }
}
