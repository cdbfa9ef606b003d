import {
  isGrpcDeadlineError,
  isGrpcServiceError,
  ServiceError,
  WorkflowNotFoundError,
  type Client,
} from '@temporalio/client';
import { NamespaceNotFoundError } from '@temporalio/common';
import { omit } from 'es-toolkit';
import { SECOND } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import { statusQuery, taskQueue } from '../../workflows/contract.js';
import { BusyWorkerError, NoWorkerError } from '../errors.js';
import { splitId } from '../target.js';
import { rootCause } from './connection.js';
import type { Info } from './stored-status.js';

const DEADLINE = 7 * SECOND;
const QUERY_RETRIES = 2;
/** An idle worker polls again this often. */
const LONG_POLL = 70 * SECOND;
/** Besides a deadline, gRPC's codes for a query that no worker took: CANCELLED and FAILED_PRECONDITION. */
const UNANSWERED = [1, 9];
/** Of rollouts that have ended, a listing looks through this many of the latest. */
const MOST_ENDED = 1000;

/** Lists, signals and queries the workflows of one cluster. Every call ends within seconds. */
export class Workflows {
  constructor(
    /** The worker replaces it when its credentials change. */
    public temporal: Client,
    readonly cluster: string,
    /** Every call waits for this, and fails with it. */
    private readonly precondition?: () => Promise<void>,
  ) {}

  /** False when no such workflow is running. */
  async signal(id: string, name: string, ...payload: object[]): Promise<boolean> {
    const sent = this.call(() => this.temporal.workflow.getHandle(id).signal(name, ...payload));
    return (await sent.then(() => true, unlessNotFound)) ?? false;
  }

  /** With `firstRun`, a later workflow of the same id does not count. */
  async isRunning(id: string, firstRun?: string): Promise<boolean> {
    const info = await this.call(() => this.temporal.workflow.getHandle(id).describe()).catch(unlessNotFound);
    // An older server leaves it out.
    const actual = info?.raw.workflowExecutionInfo?.firstRunId;
    return info?.status.name === 'RUNNING' && (!firstRun || !actual || actual === firstRun);
  }

  async listRunning(types: string[]): Promise<Info[]> {
    const names = types.map((type) => `'${type}'`).join(', ');
    const query = `TaskQueue = '${taskQueue(this.cluster)}' AND WorkflowType IN (${names}) AND ExecutionStatus = 'Running'`;
    const running: Info[] = [];
    await this.call(async () => {
      for await (const info of this.temporal.workflow.list({ query })) running.push(omit(info, ['raw']));
    });
    return running;
  }

  /** The latest workflow of each target, running ones first. The namespace '' stands for all. */
  async describeLatest(namespace: string, wanted: string[]): Promise<Info[]> {
    const latest = new Map<string, Info>();
    const types = wanted.map((type) => `'${type}'`).join(', ');
    for (const [test, most] of [
      ['=', Infinity],
      ['!=', MOST_ENDED],
    ] as const) {
      const query = `TaskQueue = '${taskQueue(this.cluster)}' AND WorkflowType IN (${types}) AND ExecutionStatus ${test} 'Running'`;
      await this.call(async () => {
        let seen = 0;
        for await (const info of this.temporal.workflow.list({ query })) {
          const isWanted = namespace === '' || [namespace, ''].includes(splitId(info.workflowId).namespace);
          if (isWanted && !latest.has(info.workflowId) && info.status.name !== 'CONTINUED_AS_NEW')
            latest.set(info.workflowId, info);
          if (++seen >= most) break;
        }
      });
    }
    return [...latest.values()];
  }

  /** Refuses when no worker has polled lately, before anything is started that would only sit there. */
  async requireWorker(): Promise<void> {
    if ((await this.lastPolls()).length === 0) throw this.noWorker();
  }

  /** When each worker that Temporal remembers last asked for work. */
  async lastPolls(): Promise<number[]> {
    const request = { namespace: this.temporal.options.namespace, taskQueue: { name: taskQueue(this.cluster) } };
    const { pollers } = await this.call(() => this.temporal.workflowService.describeTaskQueue(request));
    return pollers.map(({ lastAccessTime }) => Number(lastAccessTime?.seconds ?? 0) * SECOND);
  }

  /** Runs a call to Temporal under a deadline, and says in plain words why it failed. */
  async call<T>(work: () => Promise<T>): Promise<T> {
    await this.precondition?.();
    try {
      return await this.temporal.withDeadline(Date.now() + DEADLINE, work);
    } catch (error) {
      const { namespace } = this.temporal.options;
      if (error instanceof NamespaceNotFoundError)
        throw new PlainError(`Temporal has no namespace "${namespace}". Check TEMPORAL_NAMESPACE.`);
      if (error instanceof ServiceError || isGrpcServiceError(error))
        throw new PlainError(`Temporal: ${rootCause(error)}`, { cause: error });
      throw error;
    }
  }

  describe(id: string): Promise<Info | undefined> {
    return this.call(() => this.temporal.workflow.getHandle(id).describe()).catch(unlessNotFound);
  }

  /** A worker polls mostly on a queue of its own, which shows nowhere, so any poll since the first try vouches for it. */
  async query(id: string, name = statusQuery.name, retries = QUERY_RETRIES, askedAt = Date.now()): Promise<unknown> {
    try {
      return await this.call(() => this.temporal.workflow.getHandle(id).query(name));
    } catch (error) {
      const cause = error instanceof PlainError ? error.cause : undefined;
      const grpc = cause instanceof ServiceError ? cause.cause : cause;
      const isUnanswered = isGrpcDeadlineError(grpc) || (isGrpcServiceError(grpc) && UNANSWERED.includes(grpc.code));
      if (!isUnanswered) throw error;
      // A worker that is there may still be taking this workflow over from one that died.
      const polls = await this.lastPolls();
      const isThere = polls.some((time) => time >= askedAt) || (await this.isMidStep(id));
      // A worker that is short of CPU shows no new poll either, so one that polled lately gets a second chance.
      const mayBeStarved = retries === QUERY_RETRIES && polls.some((time) => time >= askedAt - LONG_POLL);
      if ((isThere || mayBeStarved) && retries > 0) return this.query(id, name, retries - 1, askedAt);
      throw isThere ? new BusyWorkerError('The worker is too busy to answer. Try again.') : this.noWorker();
    }
  }

  /** A query waits for the step that a worker is in the middle of. */
  private async isMidStep(id: string): Promise<boolean> {
    const described = await this.call(() => this.temporal.workflow.getHandle(id).describe()).catch(unlessNotFound);
    return Boolean(described?.raw.pendingWorkflowTask?.startedTime);
  }

  private noWorker(): NoWorkerError {
    return new NoWorkerError(`No worker is running for cluster "${this.cluster}". Start one with: rollkeeper worker`);
  }
}

function unlessNotFound(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError) return undefined;
  throw error;
}
