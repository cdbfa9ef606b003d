import {
  ParentClosePolicy,
  setCurrentDetails,
  setHandler,
  startChild,
  upsertMemo,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { describeCauses } from '../model/status/cause.js';
import { eventOf, type Notification } from '../model/status/notification.js';
import { phaseOf, type Progress, type State, type Status } from '../model/status/status.js';
import { escapeMarkdown } from '../model/text.js';
import { NOTIFY, STATUS_MEMO, statusQuery, type Shown } from './contract.js';
import { indexPhase } from './search-attributes.js';
import { summaryOf } from './timeline.js';

const LONG_BLOCKED = 600_000;
const STARTING = {
  phase: 'Pending',
  reason: 'Starting',
  message: 'Starting.',
  progress: { done: 0, total: 0 },
} as const;

/** Shows a rollout's status in the query, the UI, the search attributes and the memo, and tells webhooks of it. */
export class StatusView {
  status: Status;
  protected phaseSince: number;
  /** What the webhooks were last told of, while that lasts. */
  private notified?: string;

  constructor(subject: Pick<Status, 'target' | 'namespace'>, shown: Shown | undefined) {
    this.status = shown?.status ?? { ...subject, ...STARTING };
    this.phaseSince = shown?.phaseSince ?? Date.now();
    this.notified = shown?.announced;
    setHandler(statusQuery, () => this.status, { description: 'Phase, progress and reason' });
  }

  /** What to hand to the next run. */
  get shown(): Shown {
    return { status: this.status, phaseSince: this.phaseSince, announced: this.notified };
  }

  /** Takes effect with the next `show`. */
  explain({ causes, requests, stage }: Pick<Status, 'causes' | 'requests' | 'stage'>): void {
    this.status = { ...this.status, causes, requests, stage };
  }

  show({ reason, message, until }: State, progress: Progress = this.status.progress, more = ''): void {
    const phase = phaseOf(reason);
    if (phase !== this.status.phase) this.phaseSince = Date.now();
    this.status = { ...this.status, phase, reason, message, progress, until };
    this.index();
    const heading = `**${phase}** (${reason}), ${progress.done} of ${progress.total} done`;
    const warnings = (this.status.warnings ?? []).map((warning) => `Warning: ${escapeMarkdown(warning)}`);
    const cause = escapeMarkdown(describeCauses(this.status.causes));
    setCurrentDetails([heading, escapeMarkdown(message), cause, ...warnings, more].filter(Boolean).join('\n\n'));
  }

  /** Keeps the last status for listings, and returns it as the workflow's result. */
  close(): Status {
    upsertMemo({ [STATUS_MEMO]: this.status });
    return this.status;
  }

  /** When this status will have lasted long enough to be told of, if it has not yet. */
  notificationDue(blockedAfter: number): number | undefined {
    const event = eventOf(this.status, true);
    return event === undefined || event === this.notified ? undefined : this.phaseSince + blockedAfter;
  }

  /** Has the webhooks told of the status, if it is news to them. It does not wait for that. */
  async notifyWebhooks(cluster: string, blockedAfter = LONG_BLOCKED): Promise<void> {
    const event = eventOf(this.status, Date.now() - this.phaseSince >= blockedAfter);
    const isNews = event !== undefined && event !== this.notified;
    // A new edit comes between two holds for flapping, and does not make the second one news.
    if (this.status.phase !== 'Pending') this.notified = event;
    if (isNews) await this.notify(cluster, event);
  }

  notify(cluster: string, event: Notification['event']): Promise<void> {
    return notifyOf(cluster, event, this.status, workflowInfo());
  }

  protected index(): void {
    indexPhase(this.status.phase);
  }
}

/** Starts the workflow that posts to the webhooks, and does not wait for it. */
export async function notifyOf(
  cluster: string,
  event: Notification['event'],
  { target, namespace, phase, reason, message, progress, causes, stage }: Status,
  { workflowId, runId }: Pick<Notification, 'workflowId' | 'runId'>,
): Promise<void> {
  const about = { cluster, target, namespace, workflowId, runId };
  const notification: Notification = {
    event,
    ...about,
    phase,
    reason,
    message,
    progress,
    causes,
    stage,
    time: new Date().toISOString(),
  };
  await startChild(NOTIFY, {
    workflowId: `${NOTIFY}:${cluster}:${uuid4()}`,
    args: [notification],
    parentClosePolicy: ParentClosePolicy.ABANDON,
    staticSummary: summaryOf(`Tell the webhooks: ${target} ${event}`),
  });
}
