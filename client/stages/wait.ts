import { setTimeout as sleep } from 'node:timers/promises';
import { statusOfStagedChange } from '../../model/change/stages.js';
import { formatDuration, SECOND } from '../../model/duration.js';
import { failIfNowhereRunning, summarize } from '../../model/inspect/findings.js';
import type { StagedChange } from '../../model/source/staged-change.js';
import { isOver } from '../../model/status/status.js';
import { enumerate } from '../../model/text.js';
import type { Connections } from '../connections.js';
import { DEFAULT_WAIT, Waiter, type WaitOptions, type WaitResult } from '../restart/waiter.js';
import { KubeError } from '../../kube/errors.js';
import type { Scope } from './scope.js';

const POLL = SECOND;
/** The verdict is asked for this often, in case the stages move on meanwhile. */
const ROUND = 10 * SECOND;

/** The verdict is that of `wait` in each namespace. While the stages roll, their one object is asked in place of them all. */
export async function waitEverywhere(
  to: Connections,
  { source, histories, isWhole }: Scope,
  options: WaitOptions,
): Promise<WaitResult> {
  const { timeout = DEFAULT_WAIT, onProgress } = options;
  const deadline = Date.now() + timeout;
  /** A change that fails under our eyes may be undone before the namespaces are asked. */
  const sound = new Set<string>();
  let shown = '';
  const tell = (message: string): void => void (message !== shown && onProgress?.((shown = message)));

  for (;;) {
    const changes = await to.stagedChanges.list(source).catch((error: unknown) => {
      if (error instanceof KubeError && error.isTransient) return [];
      throw error;
    });
    const failed = changes.find(({ name, failure, status }) => failure && status && sound.has(name));
    if (failed)
      return { outcome: 'failed', message: `${source}: ${statusOfStagedChange(failed).message}`, workloads: [] };
    const moving = changes.filter(isMoving);
    for (const { name } of moving) sound.add(name);
    const [first] = isWhole ? moving.map(statusOfStagedChange) : [];
    if (first && Date.now() < deadline) {
      tell(`${source}: ${first.phase} (${first.reason}). ${first.message}`);
      await sleep(Math.min(POLL, deadline - Date.now()));
      continue;
    }

    const skipped = histories.filter(({ namespace }) => changes.some((change) => change.skipped.includes(namespace)));
    const subjects = histories.flatMap((history) =>
      skipped.includes(history) ? [] : { namespace: history.namespace, source },
    );
    const left = Math.max(0, deadline - Date.now());
    const round = { ...options, timeout: Math.min(left, ROUND), onProgress: tell };
    const result = await new Waiter(await to.readers(), subjects, round, { allowsOptOut: true }).wait();
    if (result.outcome === 'timeout' && left > ROUND) continue;
    return concluded(
      result,
      timeout,
      skipped.map(({ namespace }) => namespace),
    );
  }
}

function isMoving({ status, failure }: StagedChange): boolean {
  return status !== undefined && !isOver(status.phase) && !failure;
}

/** Some namespaces may have opted out, but not all. */
function concluded(result: WaitResult, timeout: number, skipped: string[]): WaitResult {
  const workloads = failIfNowhereRunning(result.workloads);
  const failed = workloads.filter(({ outcome }) => outcome === 'failed');
  if (result.outcome === 'current' && failed.length > 0)
    return { outcome: 'failed', message: summarize(failed), workloads };
  const message = result.message.replace(/^Timed out after \S+/, `Timed out after ${formatDuration(timeout)}.`);
  const note =
    result.outcome === 'current' && skipped.length > 0
      ? `\nwarning: Not waited for, as skipped: ${enumerate(skipped)}.`
      : '';
  return { ...result, message: message + note };
}
