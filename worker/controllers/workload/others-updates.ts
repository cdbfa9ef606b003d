import pRetry, { type Options } from 'p-retry';
import { retryConflicts, type Reader } from '../../../kube/api.js';
import { KubeError } from '../../../kube/errors.js';
import { WORKLOADS } from '../../../kube/resources.js';
import { observe } from '../../../kube/restart/observation.js';
import { saveRecord } from '../../../kube/restart/store.js';
import { setMinReady } from '../../../kube/restart/workload-writes.js';
import { SECOND } from '../../../model/duration.js';
import { messageOf } from '../../../model/errors.js';
import { classifyPods } from '../../../model/restart/classify.js';
import { TOGETHER, updateSince } from '../../../model/restart/others-updates.js';
import { rolloutState } from '../../../model/restart/state.js';
import { minReadyFor } from '../../../model/restart/strategies/min-ready.js';
import { sameContent } from '../../../model/source/source.js';
import { hasPendingTemplate, workloadKey, type Workload } from '../../../model/workload/workload.js';
import type { ControllerContext } from '../context.js';

/** Until the hold stands, each moment may cost an old pod. */
const PERSISTENT: Options = {
  retries: Infinity,
  minTimeout: 50,
  maxTimeout: SECOND,
  maxRetryTime: TOGETHER,
  shouldRetry: ({ error }) => error instanceof KubeError && error.isTransient,
};

/**
 * Takes note of each update that brings new config, and holds it back. This is the one thing that the leader does to a
 * workload: an update trades its pods as fast as they turn Ready, and would be over before a workflow had started.
 */
export function catchUpdates(context: ControllerContext): void {
  const { api, cache, sources, timing, log, signal } = context;
  /** The workloads whose templates have just changed, as they were before. */
  const recent = new Set<Workload>();

  async function guard(reader: Reader, before: Workload, isLate: boolean): Promise<void> {
    const observed = await observe({ ...context, reader }, before);
    const now = Date.now();
    if (!observed || (isLate && !hasPendingTemplate(observed.workload, observed.pods))) return;
    const isNew = before.template !== observed.workload.template;
    const update = isNew ? updateSince(classifyPods(observed, now), before, now) : observed.record.update;
    if (!update && isNew) return;
    const state = rolloutState({ ...observed, record: { ...observed.record, update } }, { now, timing });
    const change = minReadyFor(state, { action: { do: 'watch' } });
    const note = saveRecord(api, observed.record, { ...observed.record, update });
    await Promise.all([note, change && setMinReady(api, state.workload, change)]);
  }

  function look(before: Workload, isLate = false): void {
    let reader: Reader = cache;
    const attempt = (number: number): Promise<void> =>
      retryConflicts(() => guard(reader, before, isLate || number > 1).finally(() => (reader = context.live)));
    pRetry(attempt, { ...PERSISTENT, signal }).catch((error: unknown) => {
      // Its rollout finds the update by the old pods, for as long as there are any.
      log.warn({ workload: workloadKey(before) }, `Cannot hold an update back: ${messageOf(error)}`);
    });
  }

  for (const kind of WORKLOADS) {
    cache.of(kind).subscribe((_, { before, after }) => {
      if (!before || !after?.updates || before.uid !== after.uid) return;
      if (before.template !== after.template) {
        recent.add(before);
        setTimeout(() => recent.delete(before), TOGETHER).unref();
      }
      // A deploy that is tried again writes the manifest's own `minReadySeconds` over the hold.
      if (before.template !== after.template || (after.raised?.overruled && !before.raised?.overruled)) look(before);
    });
  }
  // kubectl applies in the order of its files, so the template may come before its source.
  for (const resource of Object.values(sources)) {
    cache.of(resource).subscribe(({ namespace, id }, { before, after }) => {
      if (sameContent(before?.content, after?.content)) return;
      for (const workload of recent)
        if (workload.namespace === namespace && workload.reads.some(({ source }) => source === id))
          look(workload, true);
    });
  }
}
