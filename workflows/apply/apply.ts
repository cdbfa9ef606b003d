import { continueAsNew, setHandler } from '@temporalio/workflow';
import type { ApplyActivities, ApplyPlan, StageRef } from '../../activities/apply/index.js';
import {
  describeEach,
  describeObject,
  identityOf,
  resultOf,
  skipped,
  tally,
  type ObjectResult,
} from '../../model/apply/result.js';
import { formatDuration } from '../../model/duration.js';
import { command, isOver, phaseOf, type State, type Status } from '../../model/status/status.js';
import { count } from '../../model/text.js';
import { objectsQuery, type ApplyCourse, type ApplyInput } from '../contract.js';
import { Controls } from '../controls.js';
import { BRIEF, HEARTBEATING } from '../options.js';
import { labelledActivities } from '../timeline.js';
import { objectLabel, waitLabel, writeLabel } from './labels.js';

const step = labelledActivities<ApplyActivities>(HEARTBEATING);
const briefStep = labelledActivities<ApplyActivities>(BRIEF);

/** Objects to an activity. Signals take effect between activities. */
const BATCH = 50;
/** How long a replacement waits for the quota or the port that its original held. */
const RELEASE_TIMEOUT = 30_000;
const REPORT_EVERY = 5000;

/** Whether a worker is willing and able to read a stage. */
export async function checkApply(stage: StageRef): Promise<{ refusal?: string }> {
  const { state } = await step('Read the staged set').openStage(stage);
  return { refusal: state?.reason === 'Rejected' ? state.message : undefined };
}

/** What `apply` would do. */
export async function previewApply(stage: StageRef): Promise<ApplyPlan | { state: State }> {
  const plan = await step('Plan with a dry run').planApply(stage, false);
  await briefStep('Clear the stage').endApply(stage);
  return plan;
}

/** Applies a staged set of manifests, replacing what cannot be changed in place, and then prunes. */
export function apply(input: ApplyInput): Promise<Status> {
  const controls = new Controls({ target: `apply/${input.stage.set}`, namespace: '' }, input);
  const course: ApplyCourse = input.course ?? { startedAt: Date.now(), done: 0, early: {} };
  const application = new Application(input.stage, controls, course);
  setHandler(objectsQuery, () => application.results(), { description: 'What became of each object' });

  return controls.run(async () => {
    for (;;) {
      const carried = controls.handOver();
      if (carried) await continueAsNew<typeof apply>({ ...input, carried, course });
      controls.takeSignals();
      const state = await application.nextStep();
      if (!state) continue;
      const hasEnded = isOver(phaseOf(state.reason));
      if (hasEnded)
        await briefStep(`End as ${state.reason}`).endApply(input.stage, state, Date.now() - course.startedAt);
      application.show(state);
      await controls.notifyWebhooks(input.cluster);
      if (hasEnded) return;
      await controls.waitWithBackoff(
        waitLabel(course, state.reason),
        state.reason === 'Finalizers' ? 10_000 : undefined,
      );
    }
  });
}

/** Each step returns nothing to go straight on, or the state in which to wait or end. */
class Application {
  constructor(
    private readonly stage: StageRef,
    private readonly controls: Controls,
    private readonly course: ApplyCourse,
  ) {}

  /** What has been done. The rest is `skipped`, so far. */
  results(): ObjectResult[] {
    const { plan, done, early } = this.course;
    return plan?.results.map((one, index) => early[index] ?? (index < done ? one : skipped(one))) ?? [];
  }

  show(state: State): void {
    this.controls.show(state, { done: this.course.done, total: this.course.plan?.results.length ?? 0 });
  }

  async nextStep(): Promise<State | undefined> {
    const { plan, done, replacing, isHealthy } = this.course;
    // From the delete to the create, no signal is heard.
    if (plan && replacing) return this.replace(plan);
    const failures = plan?.results.filter(({ result }) => result === 'failed') ?? [];
    if (failures.length > 0)
      return { reason: 'ApplyFailed', message: `${describeEach(failures, 3)} In all: ${tally(this.results())}.` };
    const isFinished = plan && done === plan.results.length && (isHealthy || !(plan.wait || plan.prune));
    // A set whose objects have all gone still has its inventory.
    const owesPrune = plan?.members === 0 && plan.prune && this.course.deadline === undefined;
    if (isFinished && !owesPrune) return { reason: 'Applied', message: `${tally(this.results())}.` };
    if (this.controls.cancelled)
      return { reason: 'CancelRequested', message: `Cancelled: ${tally(this.results()) || 'nothing was written'}.` };
    if (this.controls.paused)
      return {
        reason: 'PauseRequested',
        message: `Paused by request. Go on with: ${command('resume', this.controls.status.target, '')}`,
      };

    const frozen = await this.findFreeze();
    if (frozen) return frozen;
    if (this.controls.status.reason === 'Frozen') this.show({ reason: 'Starting', message: 'Starting.' });
    if (!plan) return this.plan(false);
    if (plan.results.some(({ unverified }) => unverified)) return this.layFoundations(plan);
    if (done < plan.members) return this.write(plan);
    return isHealthy ? this.prune(plan) : this.awaitHealth(plan);
  }

  /** Before the plan, and again after a pause that came before the first write. */
  private findFreeze(): Promise<State | undefined> | undefined {
    const { plan, done, early } = this.course;
    const wasHeld = ['PauseRequested', 'Frozen'].includes(this.controls.status.reason);
    return !plan || (wasHeld && done === 0 && Object.keys(early).length === 0) ? this.controls.findFreeze() : undefined;
  }

  private async plan(strict: boolean): Promise<State | undefined> {
    const plan = await step('Plan with a dry run').planApply(this.stage, strict);
    if ('state' in plan) return plan.state;
    this.course.plan = plan;
    // A set that is being deleted has nothing to wait for.
    if (plan.members === 0) this.course.isHealthy = true;
    return undefined;
  }

  /** Writes the namespaces, CRDs and the like, which deletes nothing, and then has the whole set judged again. */
  private async layFoundations(plan: ApplyPlan): Promise<State | undefined> {
    const indices = toWrite(plan, 0, plan.foundations).filter(
      (index) => !this.course.early[index] && !plan.results[index]?.unverified,
    );
    const written = await step(`Write ${count(indices.length, 'object')} that others rest on`).writeObjects(
      this.stage,
      indices,
      true,
    );
    if ('state' in written) return written.state;
    for (const index of indices.filter((one) => one < (written.failedAt ?? Infinity)))
      this.course.early[index] = plan.results[index];
    if (written.failure) return this.fail(plan, written.failedAt ?? 0, written.failure);
    const ready = await step('Wait for the objects that others rest on').awaitReady(
      this.stage,
      plan.foundations,
      Date.now() + 30_000,
    );
    return 'state' in ready ? ready.state : this.plan(indices.length === 0);
  }

  private async write(plan: ApplyPlan): Promise<State | undefined> {
    const { course } = this;
    const next = plan.results.findIndex(({ result }, index) => index >= course.done && result === 'replaced');
    const end = Math.min(course.done + BATCH, plan.members, next === -1 ? Infinity : next);
    this.show({ reason: 'Applying', message: 'Applying the objects in order.' });
    const indices = toWrite(plan, course.done, end);
    const written = await step(writeLabel(course, end, indices.length)).writeObjects(
      this.stage,
      indices,
      course.done === 0,
    );
    if ('state' in written) return written.state;
    course.done = written.failedAt ?? end;
    if (written.failure) return this.fail(plan, course.done, written.failure);
    if (course.done === next && !this.controls.cancelled && !this.controls.paused) course.replacing = {};
    return undefined;
  }

  private async replace(plan: ApplyPlan): Promise<State | undefined> {
    const { course } = this;
    const goneAt = course.replacing?.goneAt;
    const planned = plan.results[course.done];
    if (goneAt === undefined) {
      if (planned && this.controls.status.reason === 'Applying')
        this.show({ reason: 'Applying', message: `Replacing ${describeObject(planned)}.` });
      const removal = await step(objectLabel(course, 'delete the old')).removeOriginal(this.stage, course.done);
      if ('state' in removal) return insist(removal.state);
      if ('overtaken' in removal) plan.results[course.done] = removal.overtaken;
      course.replacing = 'gone' in removal ? { goneAt: Date.now() } : undefined;
      return undefined;
    }
    const mayWait = Date.now() - goneAt < RELEASE_TIMEOUT;
    const creation = await step(objectLabel(course, 'create the new')).createReplacement(
      this.stage,
      course.done,
      mayWait,
    );
    if ('state' in creation) return insist(creation.state);
    course.replacing = undefined;
    if (creation.failure) return this.fail(plan, course.done, creation.failure);
    course.done++;
    return undefined;
  }

  private async awaitHealth(plan: ApplyPlan): Promise<State | undefined> {
    const { course, controls } = this;
    const deadline = (course.deadline ??= Date.now() + plan.timeout);
    const until = controls.status.reason === 'AwaitingReady' ? Math.min(Date.now() + REPORT_EVERY, deadline) : 0;
    const seen = await step(`Wait for ${count(plan.members, 'object')} to be ready`).awaitReady(
      this.stage,
      plan.members,
      until,
    );
    if ('state' in seen) return seen.state;
    const { unready } = seen;
    course.isHealthy = unready.length === 0;
    if (course.isHealthy) course.deadline = undefined;
    else if (Date.now() >= deadline || unready.some(({ isFinal }) => isFinal)) {
      const why = new Map(unready.map((one) => [identityOf(one), one.message]));
      plan.results = plan.results.map((one) =>
        why.has(identityOf(one)) ? { ...one, message: `Not ready: ${why.get(identityOf(one)) ?? ''}` } : one,
      );
      const lead = Date.now() >= deadline ? `Not ready after ${formatDuration(plan.timeout)}.` : 'Not ready.';
      return {
        reason: 'NotReady',
        message: `${lead} ${describeEach(unready, 50)}${plan.prune ? ' Nothing was pruned.' : ''}`,
      };
    } else this.show({ reason: 'AwaitingReady', message: describeEach(unready) });
    return undefined;
  }

  private async prune(plan: ApplyPlan): Promise<State | undefined> {
    const { course } = this;
    const isFirst = course.deadline === undefined;
    const deadline = (course.deadline ??= Date.now() + plan.timeout);
    const pruned = await step(`Prune ${count(plan.results.length - plan.members, 'object')}`).pruneObjects(this.stage);
    if ('state' in pruned) return pruned.state;
    const going = pruned.remaining.filter(({ result }) => result === 'pruned');
    const remaining = new Map(pruned.remaining.map((one) => [identityOf(one), one]));
    const isLate = Date.now() >= deadline;
    if (isLate) for (const one of going) one.result = 'failed';
    for (const [index, planned] of [...plan.results.entries()].slice(plan.members))
      course.early[index] = plan.results[index] =
        remaining.get(identityOf(planned)) ?? resultOf(planned, { result: 'pruned' });
    if (going.length === 0 || isLate) course.done = plan.results.length;
    else if (!isFirst)
      return { reason: 'Finalizers', message: `Waiting for pruned objects to go. ${describeEach(going)}` };
    return undefined;
  }

  private fail(plan: ApplyPlan, index: number, failure: ObjectResult): undefined {
    plan.results[index] = failure;
    return undefined;
  }
}

function toWrite({ results }: ApplyPlan, from: number, to: number): number[] {
  return results
    .slice(from, to)
    .flatMap(({ result }, offset) => (result === 'created' || result === 'configured' ? [from + offset] : []));
}

/** An object may be deleted already, so no refusal is a reason to give up. */
function insist(state: State): State {
  return state.reason === 'Rejected'
    ? { reason: 'Refused', message: `${state.message} The replacement goes on when that is fixed.` }
    : state;
}
