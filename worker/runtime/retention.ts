/** How long ended workflows stay in a Temporal that comes with Rollkeeper. */
import { isGrpcServiceError } from '@temporalio/client';
import Long from 'long';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Rollouts } from '../../client/temporal/rollouts.js';
import { backoff } from '../../model/backoff.js';
import { DAY, MINUTE, SECOND } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import { taskQueue } from '../../workflows/contract.js';

export const DEFAULT_RETENTION = 30 * DAY;

/** The rest is for running workflows, the write-ahead log, and what ends between two looks. */
const SHARE_OF_ENDED = 0.75;
const LOOK_EVERY = 15 * MINUTE;
const RETRY = { first: 10 * SECOND, longest: LOOK_EVERY };
/** gRPC's NOT_FOUND. */
const GONE = [5];

interface Run {
  workflowId?: string | null;
  runId?: string | null;
}

/** Temporal's development server has no flag for how long ended workflows are kept, and keeps them for a day. */
export async function setRetention(rollouts: Rollouts, retention: number): Promise<void> {
  const { workflowService, options } = rollouts.temporal;
  const config = { workflowExecutionRetentionTtl: { seconds: Long.fromNumber(retention / SECOND) } };
  await rollouts.call(() => workflowService.updateNamespace({ namespace: options.namespace, config }));
}

/** A full volume stops every rollout, and no retention is short enough for every cluster. Runs until the signal aborts. */
export async function keepWithin(storage: number, rollouts: Rollouts, log: Logger, signal: AbortSignal): Promise<void> {
  for (let failures = 0; !signal.aborted;) {
    try {
      const deleted = await deleteBeyond(rollouts, storage * SHARE_OF_ENDED, signal);
      if (deleted > 0)
        log.warn(`Deleted the ${deleted} oldest ended workflows early, to stay within --temporal-storage`);
      failures = 0;
    } catch (error) {
      log.warn(`Cannot keep Temporal within --temporal-storage: ${messageOf(error)}`);
      failures++;
    }
    const pause = failures > 0 ? backoff(failures - 1, RETRY) : LOOK_EVERY;
    await sleep(pause, undefined, { signal }).catch(() => undefined);
  }
}

async function deleteBeyond(rollouts: Rollouts, room: number, signal: AbortSignal): Promise<number> {
  const { workflowService, options } = rollouts.temporal;
  let deleted = 0;
  for await (const { run, size } of endedRuns(rollouts)) {
    if (signal.aborted) break;
    if ((room -= size) >= 0) continue;
    const request = { namespace: options.namespace, workflowExecution: run };
    await rollouts.call(() => workflowService.deleteWorkflowExecution(request).catch(unlessGone));
    deleted++;
  }
  return deleted;
}

/** The latest to have ended come first. Each page is a call of its own, since all of them would outlast its deadline. */
async function* endedRuns(rollouts: Rollouts): AsyncGenerator<{ run: Run; size: number }> {
  const { workflowService, options } = rollouts.temporal;
  const query = `TaskQueue = '${taskQueue(rollouts.cluster)}' AND ExecutionStatus != 'Running'`;
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { namespace: options.namespace, query, nextPageToken };
    const page = await rollouts.call(() => workflowService.listWorkflowExecutions(request));
    for (const { execution, historySizeBytes } of page.executions)
      // With no run id, Temporal would delete the latest run, which may be running.
      if (execution?.runId) yield { run: execution, size: sizeOnDisk(Number(historySizeBytes ?? 0)) };
    ({ nextPageToken } = page);
  } while (nextPageToken.length > 0);
}

/** Temporal tells only a history's size. Its state, its timers and its indexes take more than that again. */
function sizeOnDisk(history: number): number {
  return 2 * history + 16 * 1024;
}

/** Another worker, or the retention, was first. */
function unlessGone(error: unknown): void {
  if (!isGrpcServiceError(error) || !GONE.includes(error.code)) throw error;
}
