import {
  CancellationScope,
  condition,
  defineSignal,
  isCancellation,
  ParentClosePolicy,
  setCurrentDetails,
  setHandler,
  startChild,
  upsertMemo,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { eventOf, type Notification } from '../../model/status/notification.js';
import { phaseOf, type Progress, type State, type Status } from '../../model/status/status.js';
import { escapeMarkdown } from '../../model/text.js';
import {
  CONTROLS,
  lookAgainSignal,
  NOTIFY,
  STATUS_MEMO,
  statusQuery,
  type Carried,
  type Control,
  type Shown,
} from '../contract.js';

const SHORTEST_NAP = 1000;
const LONGEST_NAP = 60_000;
/** In events. A worker that takes over replays them all first. */
const LONGEST_HISTORY = 1000;
const LONG_BLOCKED = 600_000;
const MOST_WARNINGS = 20;

/** The side of a rollout that people see and steer: its status, and the four signals. */
export class Controls {
  status: Status;
  cancelled: boolean;
  paused: boolean;
  rushed: boolean;
  /** A signal has come that the workflow has not yet acted on. */
  stirred = false;
  private phaseSince: number;
  /** What the webhooks were last told of, while that lasts. */
  private announced?: string;
  private running?: CancellationScope;

  constructor(
    subject: Pick<Status, 'target' | 'namespace'>,
    carried: (Shown & Partial<Carried>) | undefined,
    private readonly onControl?: (control: Control) => void,
  ) {
    const starting = {
      phase: 'Pending',
      reason: 'Starting',
      message: 'Starting.',
      progress: { done: 0, total: 0 },
    } as const;
    this.status = carried?.status ?? { ...subject, ...starting };
    this.cancelled = carried?.cancelled ?? false;
    this.phaseSince = carried?.phaseSince ?? Date.now();
    this.announced = carried?.announced;
    this.paused = carried?.paused ?? false;
    this.rushed = carried?.rushed ?? false;
    setHandler(statusQuery, () => this.status, { description: 'Phase, progress and reason' });
    setHandler(lookAgainSignal, () => this.stir());
    for (const control of CONTROLS) setHandler(defineSignal(control), () => this.obey(control));
  }

  /** Runs the body of a workflow, with Temporal's own Cancel turned into the `cancel` signal. */
  run(body: () => Promise<void>): Promise<Status> {
    CancellationScope.current().cancelRequested.catch(() => this.obey('cancel'));
    return CancellationScope.nonCancellable(async () => {
      await body();
      upsertMemo({ [STATUS_MEMO]: this.status });
      return this.status;
    });
  }

  obey(control: Control): void {
    if (control === 'cancel') this.cancelled = true;
    if (control === 'cancel' || control === 'yolo') this.rushed = control === 'yolo';
    this.paused = control === 'pause';
    this.onControl?.(control);
    this.stir();
    if (control !== 'resume') this.running?.cancel();
  }

  stir(): void {
    this.stirred = true;
  }

  /** Whether any signal has come since this was last asked. */
  takeSignals(): boolean {
    const { stirred } = this;
    this.stirred = false;
    return stirred;
  }

  /** The one place where the status changes. */
  show({ reason, message, until }: State, progress: Progress = this.status.progress, more = ''): void {
    const phase = phaseOf(reason);
    if (phase !== this.status.phase) this.phaseSince = Date.now();
    this.status = { ...this.status, phase, reason, message, progress, until };
    const heading = `**${phase}** (${reason}), ${progress.done} of ${progress.total} done`;
    const warnings = (this.status.warnings ?? []).map((warning) => `Warning: ${escapeMarkdown(warning)}`);
    setCurrentDetails([heading, escapeMarkdown(message), ...warnings, more].filter(Boolean).join('\n\n'));
  }

  warn(warnings: string[]): void {
    if (warnings.length > 0)
      this.status.warnings = [...(this.status.warnings ?? []), ...warnings].slice(-MOST_WARNINGS);
  }

  /**
   * Waits on a durable timer until a signal comes or the status's time is up. Signals do the waking;
   * the timer is a fallback, and doubles the wait.
   */
  async nap(longest = LONGEST_NAP): Promise<void> {
    const fallback = Math.min(Math.max(Date.now() - this.phaseSince, SHORTEST_NAP), longest);
    const { until } = this.status;
    await this.sleep(until === undefined ? fallback : Date.parse(until) - Date.now());
  }

  /** Waits this long, or until a signal comes. */
  async sleep(time: number): Promise<void> {
    await condition(() => this.stirred, Math.max(time, 1));
  }

  /** Runs work that `cancel`, `pause` and `yolo` cut short. Nothing comes back when one did. */
  async interruptibly<T>(work: () => Promise<T>): Promise<T | undefined> {
    this.running = new CancellationScope();
    try {
      return await this.running.run(work);
    } catch (error) {
      if (isCancellation(error) || this.running.consideredCancelled) return undefined;
      throw error;
    } finally {
      this.running = undefined;
    }
  }

  /** What to hand to a new run, when it is time for one. */
  handOver(isDue = isHistoryLong()): Carried | undefined {
    const { status, cancelled, paused, rushed, phaseSince, announced } = this;
    return isDue ? { status, cancelled, paused, rushed, phaseSince, announced } : undefined;
  }

  /** Has the webhooks told of the status, if it is news to them. It does not wait for that. */
  async announce(cluster: string, blockedAfter = LONG_BLOCKED): Promise<void> {
    const { target, namespace, phase, reason, message, progress } = this.status;
    const event = eventOf(this.status, Date.now() - this.phaseSince >= blockedAfter);
    const isNews = event !== undefined && event !== this.announced;
    // A look at a new edit comes between two holds for flapping, and does not make the second one news.
    if (phase !== 'Pending') this.announced = event;
    if (!isNews) return;
    const { workflowId, runId } = workflowInfo();
    const time = new Date().toISOString();
    const notification: Notification = {
      event,
      cluster,
      target,
      namespace,
      phase,
      reason,
      message,
      progress,
      workflowId,
      runId,
      time,
    };
    await startChild(NOTIFY, {
      workflowId: `${NOTIFY}:${cluster}:${uuid4()}`,
      args: [notification],
      parentClosePolicy: ParentClosePolicy.ABANDON,
      staticSummary: escapeMarkdown(`Tell the webhooks: ${target} ${event}`),
    });
  }
}

export function isHistoryLong(): boolean {
  const { continueAsNewSuggested, historyLength } = workflowInfo();
  return continueAsNewSuggested || historyLength > LONGEST_HISTORY;
}
