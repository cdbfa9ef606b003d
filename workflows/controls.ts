import { CancellationScope, condition, patched, setHandler, workflowInfo } from '@temporalio/workflow';
import type { FreezeActivities } from '../activities/freeze.js';
import {
  MOST_REQUESTS,
  type ControlRequest,
  type Gate,
  type PastRequest,
  type RequestOptions,
} from '../model/status/control.js';
import type { State, Status } from '../model/status/status.js';
import { formatTime } from '../model/text.js';
import { lookAgainSignal, type Carried } from './contract.js';
import { onRequests } from './inbox.js';
import { BRIEF } from './options.js';
import { isIndexed } from './search-attributes.js';
import { StatusView } from './status-view.js';
import { labelledActivities, summaryOf } from './timeline.js';

const briefStep = labelledActivities<FreezeActivities>(BRIEF);

const SHORTEST_WAIT = 1000;
const LONGEST_WAIT = 60_000;
/** In events. A worker that takes over replays them all first. */
const LONGEST_HISTORY = 1000;
const MOST_WARNINGS = 20;

/** The side of a refresh or an apply that people see and steer: its status, and people's requests. */
export class Controls extends StatusView {
  cancelled: boolean;
  paused: boolean;
  yolo: boolean;
  /** A signal has come that the workflow has not yet acted on. */
  hasSignals = false;
  private readonly skipped: Set<Gate | 'freeze'>;

  constructor(
    about: Pick<Status, 'target' | 'namespace'>,
    { carried, asked }: { carried?: Carried; asked?: RequestOptions },
  ) {
    super(about, carried);
    this.cancelled = carried?.cancelled ?? false;
    this.paused = carried?.paused ?? false;
    this.yolo = carried?.rushed ?? false;
    this.skipped = new Set(carried?.skipped);
    setHandler(lookAgainSignal, () => this.wake());
    if (asked && !carried) this.note({ control: 'start', ...asked });
    onRequests((request) => this.obey(request));
  }

  /** Runs the body of a workflow, which Temporal's own Cancel reaches only as the request `cancel`. */
  run(body: () => Promise<void>): Promise<Status> {
    return CancellationScope.nonCancellable(async () => {
      await body();
      return this.close();
    });
  }

  private obey(request: ControlRequest): void {
    const { control, gate } = request;
    if (control === 'cancel') this.cancelled = true;
    if (control === 'cancel' || control === 'yolo') this.yolo = control === 'yolo';
    if (gate) this.skipped.add(gate);
    else this.paused = control === 'pause';
    this.note(request);
    this.wake();
  }

  private note(request: Omit<PastRequest, 'at'>): void {
    if (request.overrideFreeze) this.skipped.add('freeze');
    const requests = [...(this.status.requests ?? []), { ...request, at: formatTime(Date.now()) }];
    this.explain({ requests: requests.slice(-MOST_REQUESTS) });
  }

  /** Yolo passes every gate. */
  passes(gate: Gate): boolean {
    return this.yolo || this.skipped.has(gate);
  }

  /** For a rollout that has yet to begin. */
  async findFreeze(): Promise<State | undefined> {
    if (this.skipped.has('freeze') || !patched('freeze')) return undefined;
    const { target, namespace } = this.status;
    return briefStep('Check for a freeze').checkFreeze({ target, namespace });
  }

  private wake(): void {
    this.hasSignals = true;
  }

  /** The step that follows acts on every signal so far. */
  takeSignals(): void {
    this.hasSignals = false;
  }

  warn(warnings: string[]): void {
    if (warnings.length > 0)
      this.status.warnings = [...(this.status.warnings ?? []), ...warnings].slice(-MOST_WARNINGS);
  }

  /**
   * Waits on a durable timer until a signal comes or the status's time is up. Signals do the waking;
   * the timer is a fallback, and doubles the wait.
   */
  async waitWithBackoff(label: string, longest = LONGEST_WAIT): Promise<void> {
    const fallback = Math.min(Math.max(Date.now() - this.phaseSince, SHORTEST_WAIT), longest);
    const { until, reason } = this.status;
    const left = until === undefined ? fallback : Date.parse(until) - Date.now();
    // A freeze can be lifted before its time.
    await this.wait(label, reason === 'Frozen' ? Math.min(left, fallback) : left);
  }

  /** Waits this long, or until a signal comes. */
  async wait(label: string, time: number): Promise<void> {
    await condition(() => this.hasSignals, Math.max(time, 1), { summary: summaryOf(label) });
  }

  /** What to hand to a new run, when it is time for one. */
  handOver(): Carried | undefined {
    const { shown, cancelled, paused, yolo } = this;
    return isHistoryLong() ? { ...shown, cancelled, paused, rushed: yolo, skipped: [...this.skipped] } : undefined;
  }

  /** During an upgrade, a worker of 0.1.0 may have begun a run that a newer client started with the attributes. */
  protected override index(): void {
    if (isIndexed() && patched('index-phase')) super.index();
  }
}

export function isHistoryLong(): boolean {
  const { continueAsNewSuggested, historyLength } = workflowInfo();
  return continueAsNewSuggested || historyLength > LONGEST_HISTORY;
}
