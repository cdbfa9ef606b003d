import { randomUUID } from 'node:crypto';
import {
  isGrpcDeadlineError,
  isGrpcServiceError,
  ServiceError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  type Client,
  type WorkflowExecutionInfo,
  type WorkflowOptions,
} from '@temporalio/client';
import { NamespaceNotFoundError } from '@temporalio/common';
import pMap from 'p-map';
import { z } from 'zod';
import type { Member } from '../model/change.js';
import { SECOND } from '../model/duration.js';
import { PlainError } from '../model/errors.js';
import { nameOf } from '../model/object.js';
import { splitSource, type SourceId } from '../model/reference.js';
import type { RefreshRequest } from '../model/refresh/request.js';
import { ALL_REASONS, isOver, PHASES, type Status } from '../model/status.js';
import { escapeMarkdown } from '../model/text.js';
import type { WorkloadRef } from '../model/workload.js';
import {
  APPLY,
  CHANGE,
  joinSignal,
  lookAgainSignal,
  REFRESH,
  RESTART,
  restartSignal,
  ROLLOUT_TYPES,
  STATUS_MEMO,
  statusQuery,
  taskQueue,
  workflowId,
  type ChangeInput,
  type RefreshInput,
  type RestartInput,
} from '../workflows/contract.js';
import { rootCause } from './temporal.js';

export interface Rollout extends Status {
  id: string;
  type: string;
  startedAt: string;
}

type Info = Omit<WorkflowExecutionInfo, 'raw'>;

export class NoWorkerError extends PlainError {}

/** A later release may know more phases and reasons than this client does. */
const word = <T extends string>(known: T[]): z.ZodType<T> =>
  z.enum(known).or(z.custom<T>((value) => typeof value === 'string'));

const statusSchema = z.looseObject({
  target: z.string(),
  namespace: z.string(),
  phase: word(PHASES),
  reason: word(ALL_REASONS),
  message: z.string(),
  progress: z.object({ done: z.number(), total: z.number() }),
  until: z.string().optional(),
  workloads: z.array(z.object({ target: z.string(), phase: word(PHASES), reason: word(ALL_REASONS) })).optional(),
  warnings: z.array(z.string()).optional(),
});

const DEADLINE = 7 * SECOND;
/** Besides a deadline, gRPC's codes for a query that no worker took: CANCELLED and FAILED_PRECONDITION. */
const UNANSWERED = [1, 9];
/** Of rollouts that have ended, a listing looks through this many of the latest. */
const MOST_ENDED = 1000;

/** The rollouts of one cluster, as Temporal knows them. Every call ends within seconds. */
export class Rollouts {
  constructor(
    readonly temporal: Client,
    readonly cluster: string,
  ) {}

  idOf(type: string, target: Parameters<typeof workflowId>[2]): string {
    return workflowId(type, this.cluster, target);
  }

  /** What every workflow is started with. */
  startOptions(id: string, summary: string): Pick<WorkflowOptions, 'workflowId' | 'taskQueue' | 'staticSummary'> {
    return { workflowId: id, taskQueue: taskQueue(this.cluster), staticSummary: escapeMarkdown(summary) };
  }

  /** Starts a workload's rollout, or joins the one that runs. With a request, every pod is restarted. */
  async startRestart(
    { apiVersion, kind, namespace, name }: WorkloadRef,
    request?: { id: string; yolo: boolean },
  ): Promise<string> {
    const input: RestartInput = { cluster: this.cluster, workload: { apiVersion, kind, namespace, name } };
    const options = this.startOptions(
      this.idOf(RESTART, input.workload),
      `Restart ${nameOf(input.workload)} in ${namespace}`,
    );
    const signal = request
      ? { signal: restartSignal.name, signalArgs: [request] }
      : { signal: lookAgainSignal.name, signalArgs: [] };
    await this.call(() => this.temporal.workflow.signalWithStart(RESTART, { ...options, ...signal, args: [input] }));
    return options.workflowId;
  }

  changeId(namespace: string, source: SourceId): string {
    return this.idOf(CHANGE, { namespace, ...splitSource(source) });
  }

  /** Starts the workflow that sums up a change, or adds these workloads to the one that runs. */
  async joinChange(namespace: string, source: SourceId, members: Member[]): Promise<void> {
    const input: ChangeInput = { cluster: this.cluster, namespace, source };
    const options = this.startOptions(this.changeId(namespace, source), `Roll out ${source} in ${namespace}`);
    const signal = {
      signal: joinSignal.name,
      signalArgs: [members.map(({ kind, name, revision }) => ({ kind, name, revision }))],
    };
    await this.call(() => this.temporal.workflow.signalWithStart(CHANGE, { ...options, ...signal, args: [input] }));
  }

  /** False when the target is being refreshed already. */
  startRefresh(request: RefreshRequest): Promise<boolean> {
    const input: RefreshInput = { cluster: this.cluster, request };
    return this.start(
      REFRESH,
      this.idOf(REFRESH, request.target),
      `Refresh the nodes of ${nameOf(request.target)}`,
      input,
    );
  }

  /** False when a workflow of this id is running already. */
  async start(type: string, id: string, summary: string, input: object): Promise<boolean> {
    try {
      await this.call(() => this.temporal.workflow.start(type, { ...this.startOptions(id, summary), args: [input] }));
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  }

  /** Has a worker answer a question, with its own rights and flags, by a workflow that changes nothing. */
  async ask<T>(type: string, input: object, limit: number): Promise<T> {
    await this.requireWorker();
    const options = this.startOptions(`${type}:${this.cluster}:${randomUUID()}`, 'A dry run');
    const handle = await this.call(() =>
      this.temporal.workflow.start(type, { ...options, args: [input], workflowExecutionTimeout: limit }),
    );
    // Temporal lists a worker for minutes after its death, but a dead one answers no query.
    await this.query(handle.workflowId, '__stack_trace');
    return (await handle.result().catch((error: unknown) => {
      throw new PlainError(`The worker did not finish the dry run: ${rootCause(error)}`);
    })) as T;
  }

  /** False when no such workflow is running. */
  async signal(id: string, name: string): Promise<boolean> {
    const sent = this.call(() => this.temporal.workflow.getHandle(id).signal(name));
    return (await sent.then(() => true, unlessNotFound)) ?? false;
  }

  async isRunning(id: string): Promise<boolean> {
    return (await this.describe(id))?.status.name === 'RUNNING';
  }

  async status(id: string): Promise<Rollout | undefined> {
    const info = await this.describe(id);
    return info && this.statusOf(info);
  }

  /** The latest rollout of each target, running ones first. The namespace '' stands for all. */
  async list(namespace: string): Promise<Rollout[]> {
    const latest = new Map<string, Info>();
    const types = ROLLOUT_TYPES.map((type) => `'${type}'`).join(', ');
    for (const [test, most] of [
      ['=', Infinity],
      ['!=', MOST_ENDED],
    ] as const) {
      const query = `TaskQueue = '${taskQueue(this.cluster)}' AND WorkflowType IN (${types}) AND ExecutionStatus ${test} 'Running'`;
      await this.call(async () => {
        let seen = 0;
        for await (const info of this.temporal.workflow.list({ query })) {
          const isWanted = [namespace, ''].includes(info.workflowId.split(':')[2] ?? '') || namespace === '';
          if (isWanted && !latest.has(info.workflowId) && info.status.name !== 'CONTINUED_AS_NEW')
            latest.set(info.workflowId, info);
          if (++seen >= most) break;
        }
      });
    }
    return pMap(latest.values(), (info) => this.statusOf(info), { concurrency: 16 });
  }

  /** Refuses when no worker has polled lately, before anything is started that would only sit there. */
  async requireWorker(): Promise<void> {
    if ((await this.lastPolls()).length === 0) throw this.noWorker();
  }

  /** When each worker that Temporal remembers last asked for work. */
  private async lastPolls(): Promise<number[]> {
    const request = { namespace: this.temporal.options.namespace, taskQueue: { name: taskQueue(this.cluster) } };
    const { pollers } = await this.call(() => this.temporal.workflowService.describeTaskQueue(request));
    return pollers.map(({ lastAccessTime }) => Number(lastAccessTime?.seconds ?? 0) * SECOND);
  }

  /** Runs a call to Temporal under a deadline, and says in plain words why it failed. */
  async call<T>(work: () => Promise<T>): Promise<T> {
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

  private describe(id: string): Promise<Info | undefined> {
    return this.call(() => this.temporal.workflow.getHandle(id).describe()).catch(unlessNotFound);
  }

  private async statusOf(info: Info): Promise<Rollout> {
    const { workflowId: id, type, startTime, status, memo } = info;
    const known = status.name === 'RUNNING' ? await this.query(id) : memo?.[STATUS_MEMO];
    const shown = statusSchema.safeParse(known).data ?? endedAbruptly(info);
    // These show their ending a moment before their id is free, and whoever sees it may ask for the next at once.
    if (status.name === 'RUNNING' && (type === REFRESH || type === APPLY) && isOver(shown.phase))
      await this.call(() => this.temporal.workflow.getHandle(id, info.runId).result()).catch(() => undefined);
    return { id, type, startedAt: startTime.toISOString(), ...shown };
  }

  async query(id: string, name = statusQuery.name, retries = 1): Promise<unknown> {
    const askedAt = Date.now();
    try {
      return await this.call(() => this.temporal.workflow.getHandle(id).query(name));
    } catch (error) {
      const cause = error instanceof PlainError ? error.cause : undefined;
      const grpc = cause instanceof ServiceError ? cause.cause : cause;
      const isUnanswered = isGrpcDeadlineError(grpc) || (isGrpcServiceError(grpc) && UNANSWERED.includes(grpc.code));
      if (!isUnanswered) throw error;
      // A worker that is there may still be taking this workflow over from one that died.
      const isThere = (await this.lastPolls()).some((time) => time >= askedAt);
      if (isThere && retries > 0) return this.query(id, name, retries - 1);
      throw isThere ? new PlainError('The worker is too busy to answer. Try again.') : this.noWorker();
    }
  }

  private noWorker(): NoWorkerError {
    return new NoWorkerError(`No worker is running for cluster "${this.cluster}". Start one with: rollkeeper worker`);
  }
}

function unlessNotFound(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError) return undefined;
  throw error;
}

function endedAbruptly({ workflowId: id, status }: Info): Status {
  const [, , namespace = '', kind = '', ...name] = id.split(':');
  const message = `Temporal says that the workflow is ${status.name.toLowerCase().replaceAll('_', ' ')}.`;
  return {
    target: `${kind}/${name.join(':')}`,
    namespace,
    phase: 'Failed',
    reason: 'WorkflowEnded',
    message,
    progress: { done: 0, total: 0 },
  };
}
