import { WorkflowExecutionAlreadyStartedError, type WorkflowOptions } from '@temporalio/client';
import { randomUUID } from 'node:crypto';
import type { Member } from '../../model/change/members.js';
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
  taskQueue,
  workflowId,
  type ChangeInput,
  type RefreshInput,
  type RestartInput,
  type StagedChangeInput,
} from '../../workflows/contract.js';
import { targetOfStagedChange, type Target } from '../target.js';
import { rootCause } from './connection.js';
import { Indexer } from './search-attributes.js';
import { parseStatus, type Info } from './stored-status.js';
import { Workflows } from './workflows.js';

/** Only one in a listing has `partOf` and `pods`. */
export interface Rollout extends Status, Listed {
  type: string;
}

/** How a start meets a restart or a change that runs already. */
type Joining = Pick<WorkflowOptions, 'workflowIdConflictPolicy'> & { signal: string; signalArgs: unknown[] };
const REPLACING: Joining = {
  signal: lookAgainSignal.name,
  signalArgs: [],
  workflowIdConflictPolicy: 'TERMINATE_EXISTING',
};

/** Starts the rollouts of one cluster, and reads their status. */
export class Rollouts extends Workflows {
  private readonly indexer = new Indexer(this.cluster);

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

  async status(id: string): Promise<Rollout | undefined> {
    const info = await this.describe(id);
    return info && this.statusOf(info);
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
}
