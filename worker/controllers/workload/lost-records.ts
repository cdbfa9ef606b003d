import { ignore } from '../../../kube/errors.js';
import { RECORDS } from '../../../kube/resources.js';
import { readWorkload } from '../../../kube/restart/owners.js';
import { saveRecord } from '../../../kube/restart/store.js';
import { blankRecord, workloadOf, type RestartRecord } from '../../../model/restart/record/record.js';
import { workQueue, type ControllerContext } from '../context.js';

/** Puts back a RestartRecord that is deleted while its workload lives, with its pause, its cancel and its past. */
export class LostRecords {
  private readonly lost = new Map<string, RestartRecord>();

  constructor(private readonly context: ControllerContext) {
    const queue = workQueue(context, 'lost-records', 4, (key) => this.restore(key));
    context.cache.of(RECORDS).subscribe((record, { after }) => {
      const key = `${record.namespace}/${record.name}`;
      if (after) return void this.lost.delete(key);
      this.lost.set(key, record);
      queue.add(key);
    });
  }

  /** Whether the record is about to be back, so that nothing should be made of its absence. */
  has({ namespace, name }: RestartRecord): boolean {
    return this.lost.has(`${namespace}/${name}`);
  }

  private async restore(key: string): Promise<void> {
    const record = this.lost.get(key);
    if (!record) return;
    const { api } = this.context;
    const workload = await readWorkload(api, workloadOf(record));
    const isAlive = workload !== undefined && workload.uid === record.workload.uid && !workload.deleting;
    // A namespace that is being deleted refuses it. After a conflict, the workflow has written one.
    const restored = isAlive && (await saveRecord(api, blankRecord(workload), record).catch(ignore(403, 404, 409)));
    if (!restored) this.lost.delete(key);
  }
}
