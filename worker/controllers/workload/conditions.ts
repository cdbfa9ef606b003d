import { RECORDS } from '../../../kube/resources.js';
import { writeRecord } from '../../../kube/restart/store.js';
import { hasOutdatedConditions } from '../../../model/restart/record/conditions.js';
import { workQueue, type ControllerContext } from '../context.js';

/** Renews the conditions of records at rest. `kubectl wait` and kstatus would otherwise wait until their next rollout. */
export function renewConditions(context: ControllerContext): void {
  const records = context.cache.of(RECORDS);
  const queue = workQueue(context, 'conditions', 1, async (key) => {
    const [namespace = '', name = ''] = key.split('/');
    const record = records.get(namespace, name);
    if (record && hasOutdatedConditions(record)) await writeRecord(context.api, record, record);
  });
  records.observe(({ namespace, name }, { after }) => {
    if (after && hasOutdatedConditions(after)) queue.add(`${namespace}/${name}`);
  });
}
