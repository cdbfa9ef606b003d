import {
  continueAsNew,
  getExternalWorkflowHandle,
  proxyLocalActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { BadEdit, CanaryWait, ChangeActivities, ChangeRef, ChangeSummary } from '../../activities/change/index.js';
import { backoff, type Backoff } from '../../model/backoff.js';
import type { FollowedMember, Member } from '../../model/change/members.js';
import type { ControlRequest, Coverage } from '../../model/status/control.js';
import { workflowPath } from '../../model/status/notification.js';
import type { State, Status } from '../../model/status/status.js';
import { count, escapeMarkdown } from '../../model/text.js';
import { joinSignal, RESTART, workflowId, type ChangeInput, type PendingChangeRequest } from '../contract.js';
import { isHistoryLong } from '../controls.js';
import { Inbox } from '../inbox.js';
import { LOCAL } from '../options.js';
import { notifyOf, StatusView } from '../status-view.js';
import { undoChange } from './undo.js';

function titled(summary: string): ChangeActivities {
  return proxyLocalActivities<ChangeActivities>({ ...LOCAL, summary });
}

/** Temporal limits how many signals a workflow may have under way. */
const SIGNALS_AT_ONCE = 100;
const RETRY: Backoff = { first: 1000, longest: 60_000 };

/** The steps of a change. */
export class ChangeSteps {
  private readonly ref: ChangeRef;
  private readonly view: StatusView;
  private readonly inbox: Inbox<PendingChangeRequest>;
  private members: FollowedMember[];
  private joining: Member[] = [];
  /** What a person can see, and what a cancel or a yolo is therefore for. */
  private covers?: Coverage;
  private requests: PendingChangeRequest[] = [];
  private hasStored = false;
  private retries = 0;
  /** Why the undo that is due has not been made. */
  private obstacle?: string;
  /** The last bad edit that was told of. */
  private told?: string;

  constructor(private readonly input: ChangeInput) {
    const { namespace, source, carried, since = Date.now(), members = [], requests = [] } = input;
    this.ref = { namespace, source, since };
    this.covers = input.covers;
    this.told = input.told;
    this.members = members.map((member) => ({ ...member, id: this.idOf(member) }));
    this.view = new StatusView({ target: source, namespace }, carried);
    this.inbox = new Inbox(requests);
    this.inbox.listen((request) => this.onRequest(request));

    setHandler(joinSignal, (joining) => {
      if (Array.isArray(joining)) this.joining.push(...joining);
      this.inbox.wake();
    });
  }

  async summarize(): Promise<ChangeSummary> {
    const joined = this.joining.splice(0).map(({ kind, name }) => ({ kind, name, id: this.idOf({ kind, name }) }));
    this.members = [...new Map([...this.members, ...joined].map((member) => [member.id, member])).values()];
    this.requests = this.inbox.open();
    const { ref, covers, members, requests, told } = this;
    if (isHistoryLong())
      await continueAsNew({ ...this.input, ...ref, covers, members, requests, told, carried: this.view.shown });

    const summary = await titled('Sum up the workloads').summarizeChange(ref, members);
    [this.members, this.covers] = [summary.members, summary.covers];
    return summary;
  }

  /** Consumers take a request from the source's history, however late they join. Those that joined by hand get a signal. */
  async passOnRequests(summary: ChangeSummary): Promise<State | undefined> {
    const { requests } = this;
    if (requests.length === 0) return undefined;
    const stored = requests.map(({ covers = summary.covers, ...request }) => ({
      ...request,
      covers,
      revisions: undefined,
    }));
    const failure = await titled('Store the request').storeChangeRequests(this.ref, stored);
    if (failure) return failure;
    this.hasStored = true;
    const running = this.members.filter(({ ending }) => !ending);
    for (const request of requests) await signalAll(running, request);
    this.inbox.acknowledge(requests);
    return undefined;
  }

  /** Nothing comes back once the rest are released. */
  tryOnCanary(trial: NonNullable<ChangeSummary['trial']>): Promise<CanaryWait | undefined> {
    return titled(trial === 'unchosen' ? 'Choose the canary' : 'Judge the canary').tryOnCanary(this.ref);
  }

  /** In the name of the first workload that failed on it. */
  async tellOf(edit: BadEdit): Promise<void> {
    if (edit.id === this.told) return;
    this.told = edit.id;
    const hasWebhooks = await titled('Tell of the bad edit').reportBadEdit(this.ref, edit);
    const about = edit.workload ? { workflowId: this.idOf(edit.workload), runId: edit.run ?? '' } : workflowInfo();
    if (hasWebhooks) await notifyOf(this.input.cluster, 'halted', edit.status, about);
  }

  /** An undo that the API server refuses is tried again, and told of once. */
  async undo(summary: ChangeSummary): Promise<void> {
    this.show(summary);
    const report = await undoChange(this.ref.namespace, this.ref.source);
    if (!report) return;
    const { isUndone, hasWebhooks, message } = report;
    // No staged change tells of a refusal.
    const status = { ...this.view.status, message, stage: isUndone ? this.view.status.stage : undefined };
    if (hasWebhooks && message !== this.obstacle)
      await notifyOf(this.input.cluster, isUndone ? 'undone' : 'halted', status, workflowInfo());
    this.obstacle = isUndone ? undefined : message;
  }

  waitForWorkloads(summary: ChangeSummary, canary: CanaryWait | undefined, failure: State | undefined): Promise<void> {
    const { status, hasUnbegun, isUndoDue } = summary;
    this.show({ ...summary, status: { ...status, ...failure } });
    // Nothing tells of the end of these.
    const isRetry = failure !== undefined || hasUnbegun || isUndoDue || canary?.hasFailed;
    this.retries = isRetry ? this.retries + 1 : 0;
    const retry = isRetry ? backoff(this.retries - 1, RETRY) : status.phase === 'Rolling' ? RETRY.longest : Infinity;
    const title = canary?.title ?? `Waiting for ${count(status.progress.total - status.progress.done, 'workload')}`;
    return this.inbox.wait(title, Math.min(retry, canary?.timeout ?? Infinity));
  }

  /** False when a signal has come, which may be of a further edit. */
  async close(): Promise<boolean> {
    if (!this.inbox.hasNews) await titled('Close the change').closeChange(this.ref, this.hasStored);
    return !this.inbox.hasNews;
  }

  finish(summary: ChangeSummary): Status {
    this.show(summary);
    return this.view.close();
  }

  private show({ status, isUndoDue }: ChangeSummary): void {
    const { progress, workloads: parts = [], warnings = [] } = status;
    const links = parts.map(({ target, phase, reason }) => {
      const [kind = '', name = ''] = target.split('/');
      const path = workflowPath(workflowInfo().namespace, this.idOf({ kind, name }));
      return `- [${escapeMarkdown(target)}](${path}): ${phase} (${reason})`;
    });
    const notes = isUndoDue && this.obstacle ? [this.obstacle] : warnings;
    this.view.status.workloads = parts;
    this.view.status.warnings = notes.length > 0 ? notes : undefined;
    this.view.explain(status);
    this.view.show(status, progress, links.join('\n'));
  }

  private onRequest(request: ControlRequest): void {
    const revisions = Object.fromEntries(this.members.map(({ id, revision }) => [id, revision]));
    this.inbox.add({ ...request, at: Date.now(), covers: this.covers, revisions });
  }

  private idOf({ kind, name }: Member): string {
    return workflowId(RESTART, this.input.cluster, { namespace: this.input.namespace, kind, name });
  }
}

async function signalAll(members: FollowedMember[], { revisions, ...request }: PendingChangeRequest): Promise<void> {
  for (let from = 0; from < members.length; from += SIGNALS_AT_ONCE) {
    // One that has ended needs no signal.
    await Promise.allSettled(
      members
        .slice(from, from + SIGNALS_AT_ONCE)
        .map(({ id }) =>
          getExternalWorkflowHandle(id).signal(request.control, { ...request, revision: revisions?.[id] }),
        ),
    );
  }
}
