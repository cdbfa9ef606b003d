import { setTimeout as sleep } from 'node:timers/promises';
import { KubeError } from '../../kube/errors.js';
import { statusOfStagedChange } from '../../model/change/staged-status.js';
import { MINUTE, SECOND } from '../../model/duration.js';
import { failIfNowhereRunning, summarize } from '../../model/inspect/findings.js';
import { lastEditOf } from '../../model/source/history.js';
import { editedAt, hasEdit, type StagedChange } from '../../model/source/staged-change.js';
import { isOver } from '../../model/status/status.js';
import { enumerate } from '../../model/text.js';
import type { Connections } from '../connections.js';
import { whyOutOfSight } from '../restart/readers.js';
import { Waiter, type WaitOptions, type WaitResult } from '../restart/waiter.js';
import type { Scope } from './scope.js';

/** A namespace in no stage may fail meanwhile. */
const LONGEST_REST = MINUTE;

/** The verdict is that of `wait` in each namespace. While the stages roll, their one object is asked in place of them all. */
export async function waitEverywhere(to: Connections, scope: Scope, options: WaitOptions): Promise<WaitResult> {
  const { source, namespaces, histories, isWhole } = scope;
  const readers = await to.readers();
  let changes = await to.stagedChanges.list(source);

  // A skip is for one edit, and says nothing of the next.
  const isSkipped = (namespace: string): boolean => {
    const history = histories.find((one) => one.namespace === namespace);
    const isLast = (change: StagedChange): boolean =>
      hasEdit(history, change) && editedAt(history, change) >= lastEditOf(history);
    return changes.some((change) => change.skipped.includes(namespace) && isLast(change));
  };
  const rest = async (deadline: number): Promise<void> => {
    for (let shown = '', end = Math.min(deadline, Date.now() + LONGEST_REST); ; await sleep(SECOND)) {
      changes = await to.stagedChanges.list(source).catch((error: unknown) => {
        if (error instanceof KubeError && error.isTransient) return changes;
        throw error;
      });
      const open = changes.flatMap((change) =>
        change.status && !isOver(change.status.phase) ? statusOfStagedChange(change) : [],
      );
      const [first] = isWhole && open.every(({ phase }) => phase !== 'Halted') ? open : [];
      if (!first || Date.now() + SECOND > end) return;
      const line = `${source}: ${first.phase} (${first.reason}). ${first.message}`;
      if (line !== shown) options.onProgress?.((shown = line));
    }
  };

  const watched = namespaces.filter((namespace) => !whyOutOfSight(readers, namespace));
  const subjects = (watched.length > 0 ? watched : namespaces).map((namespace) => ({ namespace, source }));
  const result = await new Waiter(readers, subjects, options).wait({ isSkipped, rest });
  return result.outcome === 'current' ? concluded(result, namespaces.filter(isSkipped)) : result;
}

/** Some namespaces may have opted out or been skipped, but not all. */
function concluded(result: WaitResult, skipped: string[]): WaitResult {
  const workloads = failIfNowhereRunning(result.workloads);
  const failed = workloads.filter(({ outcome }) => outcome === 'failed');
  if (failed.length > 0) return { outcome: 'failed', message: summarize(failed), workloads };
  if (skipped.length === 0) return result;
  const note = `Not waited for, as skipped: ${enumerate(skipped)}.`;
  return workloads.every((one) => one.skipped)
    ? { ...result, outcome: 'failed', message: `No workload was seen to run it. ${note}` }
    : { ...result, message: `${result.message}\nwarning: ${note}` };
}
