import {
  continueAsNew,
  proxyLocalActivities,
  scheduleLocalActivity,
  setHandler,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import type { RestartActivities, RestartPlan, RestartRef } from '../../activities/restart/index.js';
import { backoff, type Backoff } from '../../model/backoff.js';
import { isRecord } from '../../model/collections.js';
import type { Request } from '../../model/restart/record/requests.js';
import { readOptions, type ControlRequest } from '../../model/status/control.js';
import type { Status } from '../../model/status/status.js';
import { restartSignal, type RestartInput } from '../contract.js';
import { isHistoryLong } from '../controls.js';
import { Inbox, SAFETY_TIMER } from '../inbox.js';
import { LOCAL } from '../options.js';
import { StatusView } from '../status-view.js';
import { summaryOf } from '../timeline.js';

/** The leader knows when a wait is up, and admits the rollout before it wakes it. The timer gives it this long. */
const LEADER_FIRST = 5000;
const RETRY: Record<'unavailable' | 'refused', Backoff> = {
  unavailable: { first: 500, longest: 10_000 },
  refused: { first: 2000, longest: 60_000 },
};

function titled(title: string): RestartActivities {
  return proxyLocalActivities<RestartActivities>({ ...LOCAL, summary: summaryOf(title) });
}

/** Temporal's UI shows a local activity by its type and not by its summary, so a batch has its title as both. */
function evictBatch({ title, batch }: RestartPlan, ref: RestartRef): Promise<RestartPlan> {
  const options = { ...LOCAL, startToCloseTimeout: '2m', summary: summaryOf(title) } as const;
  return scheduleLocalActivity(
    title,
    ['evictBatch', ref, batch] satisfies Parameters<RestartActivities['default']>,
    options,
  );
}

/** The steps of a restart. Its state is on the workload's record, and this keeps only what it last showed of that. */
export class RestartSteps {
  private readonly ref: RestartRef;
  private readonly view: StatusView;
  private readonly inbox: Inbox<Request>;
  /** The revision that a person can see, and that a cancel or a yolo is therefore for. */
  private revision?: string;
  private hasWritten = false;
  private retries = 0;

  constructor(private readonly input: RestartInput) {
    const { workload, carried, memory, requests = [] } = input;
    const target = `${workload.kind.toLowerCase()}/${workload.name}`;
    this.ref = { workload, run: workflowInfo().firstExecutionRunId, inherited: memory };
    this.revision = input.revision;
    this.view = new StatusView({ target, namespace: workload.namespace }, carried);
    // A run of 0.1.0 kept its pause to itself.
    const pause: Request[] = carried?.paused ? [{ control: 'pause' }] : [];
    this.inbox = new Inbox([...pause, ...requests], (request, payload) => this.onRequest(request, payload));
    setHandler(restartSignal, (payload: unknown) => this.onRestart(isRecord(payload) ? payload : {}));
  }

  get hasNews(): boolean {
    return this.inbox.hasNews;
  }

  /** Stores what people have asked for, and then finds the next step. */
  async planRestart(): Promise<RestartPlan> {
    if (isHistoryLong()) await this.continueAsNew();
    const requests = this.inbox.open();
    if (requests.length > 0) {
      const names = new Set(requests.map(({ control }) => control));
      const failure = await titled(`Store the request: ${[...names].join(', ')}`).storeRequests(this.ref, requests);
      if (failure) return this.publish(failure);
      this.inbox.acknowledge(requests);
    }
    return this.publish(await titled('Plan').planRestart(this.ref, this.hasWritten || requests.length > 0));
  }

  /** No batch begins while a request waits to be stored. */
  async evictBatch(plan: RestartPlan): Promise<RestartPlan> {
    if (this.inbox.pending.length > 0) return { next: 'replan', title: plan.title };
    return this.publish(await evictBatch(plan, this.ref));
  }

  /**
   * A step has its title before it runs, so a timer shows the value. That also ends the workflow task, and lets
   * signals in when Prometheus is so slow that a reading is always due.
   */
  async readCheck({ title, check = '' }: RestartPlan): Promise<RestartPlan> {
    const plan = await this.publish(await titled(title).readCheck(this.ref, check));
    if (plan.next === 'replan') await sleep(1, { summary: summaryOf(plan.title) });
    return plan;
  }

  waitForHealthy({ title }: RestartPlan): Promise<void> {
    return this.inbox.wait(title, SAFETY_TIMER.moving);
  }

  waitUntilAllowed({ title, status, blockedAfter }: RestartPlan): Promise<void> {
    const deadlines = [
      Date.now() + SAFETY_TIMER.waiting,
      status?.until === undefined ? undefined : Date.parse(status.until) + LEADER_FIRST,
      blockedAfter === undefined ? undefined : this.view.notificationDue(blockedAfter),
    ];
    return this.inbox.wait(title, Math.min(...deadlines.filter((time) => time !== undefined)) - Date.now());
  }

  waitWithBackoff({ title, status }: RestartPlan): Promise<void> {
    return this.inbox.wait(
      title,
      backoff(this.retries++, RETRY[status?.reason === 'Refused' ? 'refused' : 'unavailable']),
    );
  }

  finish(): Status {
    return this.view.close();
  }

  private async publish(plan: RestartPlan): Promise<RestartPlan> {
    const { next, status, blockedAfter } = plan;
    this.hasWritten = next === 'replan' || next === 'evict';
    if (!status) return plan;
    if (next !== 'retry') [this.retries, this.ref.inherited, this.ref.last] = [0, undefined, plan.backup];
    // Until a restart is stored, the revision that it makes is not known.
    if (!this.inbox.pending.some(({ control }) => control === 'restart'))
      this.revision = status.revision ?? this.revision;
    if (status.progress) this.view.explain(status);
    this.view.show(status, status.progress);
    if (blockedAfter !== undefined) await this.view.notifyWebhooks(this.input.cluster, blockedAfter);
    return plan;
  }

  /** A change passes on the revision that it showed, and the time at which it was asked. */
  private onRequest(request: ControlRequest, payload?: unknown): void {
    const { revision, at } = isRecord(payload) ? payload : {};
    this.inbox.add({
      ...request,
      revision: typeof revision === 'string' ? revision : this.revision,
      at: typeof at === 'number' && at > 0 && at < Date.now() ? at : Date.now(),
    });
  }

  private onRestart({ id, yolo, change, ...options }: Record<string, unknown>): void {
    // Only the last is kept: of two that were stored again after a crash, each would undo the other's id.
    this.inbox.acknowledge(this.inbox.pending.filter(({ control }) => control === 'restart'));
    this.inbox.add({
      ...readOptions(options),
      control: 'restart',
      id: typeof id === 'string' ? id : String(Date.now()),
      yolo: yolo === true,
      change: typeof change === 'string' ? change : undefined,
      at: Date.now(),
    });
    this.revision = undefined;
    this.view.show({ reason: 'Starting', message: 'A restart was requested.' });
  }

  private continueAsNew(): Promise<never> {
    const { cluster, workload } = this.input;
    const { revision, view, inbox, ref } = this;
    const next: RestartInput = {
      cluster,
      workload,
      revision,
      carried: view.shown,
      requests: inbox.pending,
      memory: ref.inherited,
    };
    return continueAsNew(next);
  }
}
