import {
  CancellationScope,
  condition,
  defineSignal,
  isCancellation,
  setCurrentDetails,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { phaseOf, type Progress, type State, type Status } from '../model/status.js';
import { escapeMarkdown } from '../model/text.js';
import { CONTROLS, lookAgainSignal, STATUS_MEMO, statusQuery, type Carried, type Control } from './contract.js';

const SHORTEST_NAP = 1000;
const LONGEST_NAP = 60_000;
/** In events. A worker that takes over replays them all first. */
const LONGEST_HISTORY = 1000;
const MOST_WARNINGS = 20;

/** The side of a rollout that people see and steer: its status, and the four signals. */
export class Controls {
  status: Status;
  cancelled: boolean;
  paused: boolean;
  rushed: boolean;
  /** A signal has come that the workflow has not yet acted on. */
  stirred = false;
  private phaseSince = Date.now();
  private running?: CancellationScope;

  constructor(
    subject: Pick<Status, 'target' | 'namespace'>,
    carried: Carried | undefined,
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
   * the timer is a fallback, and grows with the wait.
   */
  async nap(longest = LONGEST_NAP): Promise<void> {
    const fallback = Math.min(Math.max((Date.now() - this.phaseSince) / 4, SHORTEST_NAP), longest);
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
  handOver(): Carried | undefined {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    if (!continueAsNewSuggested && historyLength <= LONGEST_HISTORY) return undefined;
    return { status: this.status, cancelled: this.cancelled, paused: this.paused, rushed: this.rushed };
  }
}
