import {
  continueAsNew,
  proxyLocalActivities,
  scheduleLocalActivity,
  setHandler,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import type { RestartActivities, RestartPlan, RestartRef } from '../../activities/restart/index.js';
import { isRecord } from '../../model/collections.js';
import type { Request } from '../../model/restart/record/requests.js';
import {
  readCoverage,
  readRestart,
  type ControlRequest,
  type Coverage,
  type RestartRequest,
} from '../../model/status/control.js';
import type { Status } from '../../model/status/status.js';
import { restartSignal, type RestartInput } from '../contract.js';
import { isHistoryLong } from '../controls.js';
import { Inbox } from '../inbox.js';
import { LOCAL } from '../options.js';
import { StatusView } from '../status-view.js';
import { summaryOf } from '../timeline.js';

type Step<Name extends keyof RestartPlan> = NonNullable<RestartPlan[Name]>;

function titled(title: string): RestartActivities {
  return proxyLocalActivities<RestartActivities>({ ...LOCAL, summary: summaryOf(title) });
}

/** The steps of a restart. Its state is on the workload's record, and this keeps only what it last showed of that. */
export class RestartSteps {
  private readonly ref: RestartRef;
  private readonly view: StatusView;
  private readonly inbox: Inbox<Request>;
  /** The revision that a person can see, and that a cancel or a yolo is therefore for. */
  private revision?: string;
  private covers?: Coverage;
  private blockedAfter?: number;
  private hasWritten = false;

  constructor(private readonly input: RestartInput) {
    const { workload, carried, requests = [], run = workflowInfo().firstExecutionRunId } = input;
    const target = `${workload.kind.toLowerCase()}/${workload.name}`;
    this.ref = { workload, run, failures: 0, last: input.backup };
    this.revision = input.revision;
    this.view = new StatusView({ target, namespace: workload.namespace }, carried);
    this.inbox = new Inbox(requests);
    this.inbox.listen((request, payload) => this.onRequest(request, payload));
    setHandler(restartSignal, (payload: unknown) => this.onRestart(readRestart(payload, String(Date.now()))));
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
  async replaceBatch({ name, title }: Step<'batch'>): Promise<RestartPlan> {
    if (this.inbox.pending.length > 0) return {};
    const args = ['evictBatch', this.ref, name] satisfies Parameters<RestartActivities['default']>;
    // Temporal's UI shows a local activity by its type and not by its summary, so a batch has its title as both.
    const options = { ...LOCAL, startToCloseTimeout: '2m', summary: summaryOf(title) } as const;
    return this.publish(await scheduleLocalActivity<RestartPlan>(title, args, options));
  }

  /** After a fix, an undo, a cancel, a scale or a new template, the old pods take their places again. */
  async takeSurgeBack(): Promise<RestartPlan> {
    return this.publish(await titled('Take the extra pods back').putBack(this.ref));
  }

  async readCheck({ id, title }: Step<'check'>): Promise<RestartPlan> {
    const plan = await this.publish(await titled(title).readCheck(this.ref, id));
    // A step has its title before it runs, so a timer shows the value. That also lets signals in between readings.
    if (plan.reading) await sleep(1, { summary: summaryOf(plan.reading) });
    return plan;
  }

  /** It also ends when a block has lasted long enough for the webhooks to be told. */
  waitFor({ title, timeout = Infinity }: Step<'wait'>): Promise<void> {
    const due = this.blockedAfter === undefined ? undefined : this.view.notificationDue(this.blockedAfter);
    return this.inbox.wait(title, Math.min(timeout, (due ?? Infinity) - Date.now()));
  }

  finish(): Status {
    return this.view.close();
  }

  private async publish(plan: RestartPlan): Promise<RestartPlan> {
    const { status, blockedAfter, hasFailed } = plan;
    this.hasWritten = !status || !(plan.wait ?? plan.isDone);
    if (!status) return plan;
    this.blockedAfter = blockedAfter;
    this.ref.failures = hasFailed ? this.ref.failures + 1 : 0;
    if (!hasFailed) this.ref.last = plan.backup;
    this.covers = status.changes ?? this.covers;
    // Until a restart is stored, the revision that it makes is not known.
    if (!this.inbox.pending.some(({ control }) => control === 'restart'))
      this.revision = status.revision ?? this.revision;
    if (status.progress) this.view.explain(status);
    this.view.show(status, status.progress);
    if (blockedAfter !== undefined) await this.view.notifyWebhooks(this.input.cluster, blockedAfter);
    return plan;
  }

  /** A change passes on what it showed, and the time at which it was asked. */
  private onRequest(request: ControlRequest, payload?: unknown): void {
    const { revision, covers, at } = isRecord(payload) ? payload : {};
    this.inbox.add({
      ...request,
      revision: typeof revision === 'string' ? revision : this.revision,
      covers: readCoverage(covers) ?? this.covers,
      at: typeof at === 'number' && at > 0 && at < Date.now() ? at : Date.now(),
    });
  }

  private onRestart(request: RestartRequest): void {
    // Only the last is kept: of two that were stored again after a crash, each would undo the other's id.
    this.inbox.acknowledge(this.inbox.pending.filter(({ control }) => control === 'restart'));
    this.inbox.add({ ...request, covers: request.covers ?? this.covers, at: Date.now() });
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
      run: ref.run,
      backup: ref.last,
    };
    return continueAsNew(next);
  }
}
