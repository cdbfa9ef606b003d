import {
  isGrpcDeadlineError,
  isGrpcServiceError,
  ServiceError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  type Client,
  type WorkflowOptions,
} from '@temporalio/client';
import { NamespaceNotFoundError } from '@temporalio/common';
import { omit } from 'es-toolkit';
import { randomUUID } from 'node:crypto';
import type { Member } from '../../model/change/members.js';
import { SECOND } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import type { Listed } from '../../model/inspect/overview.js';
import { nameOf } from '../../model/kube/object.js';
import { splitSource, type SourceId } from '../../model/kube/reference.js';
import type { RefreshRequest } from '../../model/refresh/request.js';
import type { StagedChange } from '../../model/source/staged-change.js';
import type { RequestOptions, RestartRequest } from '../../model/status/control.js';
import { isOver, type Status } from '../../model/status/status.js';
import { escapeMarkdown } from '../../model/text.js';
import type { WorkloadRef } from '../../model/workload/workload.js';
import {
  APPLY,
  CHANGE,
  joinSignal,
  lookAgainSignal,
  PROCEDURE_MEMO,
  REFRESH,
  RESTART,
  restartSignal,
  STAGED_CHANGE,
  STATUS_MEMO,
  statusQuery,
  taskQueue,
  workflowId,
  type ChangeInput,
  type RefreshInput,
  type RestartInput,
  type StagedChangeInput,
} from '../../workflows/contract.js';
import { BusyWorkerError, NoWorkerError } from '../errors.js';
import { splitId, targetOfStagedChange, type Target } from '../target.js';
import { rootCause } from './connection.js';
import { Indexer } from './search-attributes.js';
import { parseStatus, type Info } from './stored-status.js';

/** Only one in a listing has `partOf` and `pods`. */
export interface Rollout extends Status, Listed {
  type: string;
}

const DEADLINE = 7 * SECOND;
const QUERY_RETRIES = 2;
/** An idle worker polls again this often. */
const LONG_POLL = 70 * SECOND;
/** Besides a deadline, gRPC's codes for a query that no worker took: CANCELLED and FAILED_PRECONDITION. */
const UNANSWERED = [1, 9];
/** Of rollouts that have ended, a listing looks through this many of the latest. */
const MOST_ENDED = 1000;

/** How a start meets a restart or a change that runs already. */
type Joining = Pick<WorkflowOptions, 'workflowIdConflictPolicy'> & { signal: string; signalArgs: unknown[] };
const REPLACING: Joining = {
  signal: lookAgainSignal.name,
  signalArgs: [],
  workflowIdConflictPolicy: 'TERMINATE_EXISTING',
};

/** The rollouts of one cluster, as Temporal knows them. Every call ends within seconds. */
export class Rollouts {
  private readonly indexer: Indexer;

  constructor(
    /** The worker replaces it when its credentials change. */
    public temporal: Client,
    readonly cluster: string,
    /** Every call waits for this, and fails with it. */
    private readonly precondition?: () => Promise<void>,
  ) {
    this.indexer = new Indexer(cluster);
  }

  idOf(type: string, target: Target): string {
    return workflowId(type, this.cluster, target);
  }

  /** What every workflow is started with. */
  startOptions(id: string, summary: string): Pick<WorkflowOptions, 'workflowId' | 'taskQueue' | 'staticSummary'> {
    return { workflowId: id, taskQueue: taskQueue(this.cluster), staticSummary: escapeMarkdown(summary) };
  }

  /** Starts a workload's rollout, or joins the one that runs. With a request, every pod is restarted. */
  startRestart(
    { apiVersion, kind, namespace, name }: WorkloadRef,
    { request, revision }: { request?: Omit<RestartRequest, 'control'>; revision?: string },
  ): Promise<string> {
    const input: RestartInput = { cluster: this.cluster, workload: { apiVersion, kind, namespace, name }, revision };
    const signal = request
      ? { signal: restartSignal.name, signalArgs: [request] }
      : { signal: lookAgainSignal.name, signalArgs: [] };
    return this.launchRestart(input, signal);
  }

  /** Ends the run of a restart and starts another, in one step. */
  async replaceRestart(input: Omit<RestartInput, 'cluster'>): Promise<void> {
    await this.launchRestart({ ...input, cluster: this.cluster }, REPLACING);
  }

  private launchRestart(input: RestartInput, signal: Joining): Promise<string> {
    const { workload } = input;
    return this.launch(RESTART, workload, `Restart ${nameOf(workload)} in ${workload.namespace}`, input, signal);
  }

  changeId(namespace: string, source: SourceId): string {
    return this.idOf(CHANGE, { namespace, ...splitSource(source) });
  }

  /** Starts the workflow that sums up a change, or adds these workloads to the one that runs. */
  async joinChange(namespace: string, source: SourceId, members: Member[], since?: number): Promise<void> {
    const signalArgs = [members.map(({ kind, name }) => ({ kind, name }))];
    await this.launchChange(
      { cluster: this.cluster, namespace, source, since },
      { signal: joinSignal.name, signalArgs },
    );
  }

  async replaceChange(input: Omit<ChangeInput, 'cluster'>): Promise<void> {
    await this.launchChange({ ...input, cluster: this.cluster }, REPLACING);
  }

  private launchChange(input: ChangeInput, signal: Joining): Promise<string> {
    const { namespace, source } = input;
    return this.launch(
      CHANGE,
      { namespace, ...splitSource(source) },
      `Roll out ${source} in ${namespace}`,
      input,
      signal,
    );
  }

  /** Starts its workflow, or wakes the one that runs. */
  async wakeStagedChange(change: StagedChange): Promise<void> {
    const { name, source } = change;
    const input: StagedChangeInput = { cluster: this.cluster, name, source };
    const signal = { signal: lookAgainSignal.name, signalArgs: [] };
    await this.launch(STAGED_CHANGE, targetOfStagedChange(change), `Roll out ${source} in stages`, input, signal);
  }

  /** False when the target is being refreshed already. */
  startRefresh(request: RefreshRequest, asked?: RequestOptions): Promise<boolean> {
    const input: RefreshInput = { cluster: this.cluster, request, asked };
    return this.start(REFRESH, request.target, `Refresh the nodes of ${nameOf(request.target)}`, input);
  }

  /** False when the target has a running rollout of this type already. */
  async start(type: string, target: Target, summary: string, input: object): Promise<boolean> {
    try {
      await this.launch(type, target, summary, input);
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  }

  /** Starts any rollout, and returns its id. With a signal, one that runs already gets just that. */
  async launch(type: string, target: Target, summary: string, input: object, signal?: Joining): Promise<string> {
    const id = this.idOf(type, target);
    await this.indexer.start(target, (typedSearchAttributes) => {
      const options = { ...this.startOptions(id, summary), args: [input], typedSearchAttributes };
      return this.call<unknown>(() => {
        const { workflow } = this.temporal;
        return signal
          ? workflow.signalWithStart(type, { ...options, ...signal, memo: PROCEDURE_MEMO })
          : workflow.start(type, options);
      });
    });
    return id;
  }

  /** Has a worker answer a question, with its own rights and flags, by a workflow that changes nothing. */
  async ask<T>(type: string, input: object, limit: number): Promise<T> {
    await this.requireWorker();
    const options = this.startOptions(`${type}:${this.cluster}:${randomUUID()}`, 'A dry run');
    const handle = await this.call(() =>
      this.temporal.workflow.start(type, { ...options, args: [input], workflowExecutionTimeout: limit }),
    );
    // Temporal lists a worker for minutes after its death, but a dead one answers no query.
    await this.query(handle.workflowId, '__temporal_workflow_metadata');
    return (await handle.result().catch((error: unknown) => {
      throw new PlainError(`The worker did not finish the dry run: ${rootCause(error)}`);
    })) as T;
  }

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

  async status(id: string): Promise<Rollout | undefined> {
    const info = await this.describe(id);
    return info && this.statusOf(info);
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

  /** A query that meets a workflow as it closes can go unanswered. Its memo has the status then. */
  async statusOf(info: Info): Promise<Rollout> {
    try {
      return await this.readStatus(info);
    } catch (error) {
      const latest = await this.describe(info.workflowId);
      if (!latest || latest.status.name === 'RUNNING') throw error;
      return this.readStatus(latest);
    }
  }

  private async readStatus(info: Info): Promise<Rollout> {
    const { workflowId: id, type, startTime, status, memo } = info;
    const known = status.name === 'RUNNING' ? await this.query(id) : memo?.[STATUS_MEMO];
    const shown = parseStatus(known, info);
    // These show their ending a moment before their id is free, and whoever sees it may ask for the next at once.
    if (status.name === 'RUNNING' && (type === REFRESH || type === APPLY) && isOver(shown.phase))
      await this.call(() => this.temporal.workflow.getHandle(id, info.runId).result()).catch(() => undefined);
    return { id, type, startedAt: startTime.toISOString(), ...shown };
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
