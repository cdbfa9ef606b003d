import type { Rollouts } from '../../../client/temporal/rollouts.js';
import { ignore } from '../../../kube/errors.js';
import { RECORDS } from '../../../kube/resources.js';
import { observe } from '../../../kube/restart/observation.js';
import { saveRecord } from '../../../kube/restart/store.js';
import { backoff, type Backoff } from '../../../model/backoff.js';
import { MINUTE, SECOND } from '../../../model/duration.js';
import { classifyPods, type Classification } from '../../../model/restart/classify.js';
import { factsOf, needsRollout, newsAt, oversleptAt, recoveryAt } from '../../../model/restart/facts.js';
import { isResumedInAllStages } from '../../../model/restart/gates/stages.js';
import { followsUpdate } from '../../../model/restart/others-updates.js';
import { isOpen, isUnstarted, queuedAtOf, recordName } from '../../../model/restart/record/record.js';
import { ownRequests } from '../../../model/restart/record/requests.js';
import type { RolloutState } from '../../../model/restart/step.js';
import { ownCanaries } from '../../../model/restart/strategies/canary.js';
import { workloadKey, type WorkloadRef } from '../../../model/workload/workload.js';
import { lookAgainSignal, RESTART } from '../../../workflows/contract.js';
import type { ChangeController } from '../change/controller.js';
import type { StagesController } from '../change/stages.js';
import type { ControllerContext } from '../context.js';
import type { Usage } from '../source/usage.js';
import { Admission } from './admission.js';
import { LostRecords } from './lost-records.js';
import { catchUpdates } from './others-updates.js';
import { StandIn } from './stand-in.js';
import { Tracker } from './tracker.js';
import { WakeLimiter } from './wake-limiter.js';

/** For a workflow that was woken, and has written nothing since. */
const WAKE_AGAIN: Backoff = { first: 5 * SECOND, longest: 15 * MINUTE };

const LOOK_AGAIN = { busy: 5 * SECOND, otherwise: MINUTE };

interface Wakeup {
  /** What the workflow was woken for. */
  news: string;
  retries: number;
  retryAt: number;
}

/** Gives each workload with stale pods a running workflow, admits it, and wakes it when there is news. */
export class WorkloadController {
  private readonly admission: Admission;
  private readonly limiter: WakeLimiter;
  private readonly lostRecords: LostRecords;
  private readonly standIn: StandIn;
  private readonly wakeups = new Map<string, Wakeup>();

  constructor(
    private readonly context: ControllerContext,
    usage: Usage,
    private readonly rollouts: Rollouts,
    private readonly changes: ChangeController,
    private readonly stages: StagesController,
  ) {
    const tracker: Tracker = new Tracker(
      context,
      usage,
      (ref, state) => this.reconcile(ref, state),
      (key) => this.admission.dismiss(key),
    );
    this.lostRecords = new LostRecords(context, (ref) => tracker.track(ref));
    this.admission = new Admission(context, (key) => tracker.wake(key));
    this.limiter = new WakeLimiter((key) => tracker.wake(key));
    // A workflow meets the same refusal, and shows it.
    this.standIn = new StandIn(
      context,
      this.admission,
      (key) => tracker.wake(key),
      (ref) => this.revive(ref),
    );
    catchUpdates(context);
  }

  /** Starts a workflow that is not running. It asks the API server first, as the cache may trail one that just ended. */
  async revive(ref: WorkloadRef): Promise<void> {
    const state = await this.readLive(ref);
    const isDue = state
      ? needsRollout(state)
      : isOpen(await this.context.api.get(RECORDS, ref.namespace, recordName(ref)));
    if (isDue) await this.rollouts.startRestart(ref, { revision: state?.revision });
  }

  private async reconcile(ref: WorkloadRef, state: RolloutState | undefined): Promise<number | undefined> {
    const key = workloadKey(ref);
    if (await this.lostRecords.restore(ref)) return Date.now() + SECOND;
    if (!state || !needsRollout({ ...state, record: state.stored }))
      return this.retire(ref, state).then(() => undefined);

    await this.stages.create(state);
    if (await this.standIn.takesOver(state)) {
      this.limiter.leave(ref.namespace, key);
      const { reason, until } = state.stored.status ?? {};
      return reason === 'Debouncing' && until && Date.parse(until) > state.now ? Date.parse(until) : undefined;
    }

    const due = isUnstarted(state.stored) ? state.now : Math.min(newsAt(state), oversleptAt(state));
    if (due > state.now || isUrgent(state)) this.limiter.leave(ref.namespace, key);

    if (queuedAtOf(state.stored) === undefined || state.stored.admitted) this.admission.leaveQueue(key);
    else if (await this.admit(state)) return state.now + SECOND;

    if (due > state.now) this.wakeups.delete(key);
    else if (!isUrgent(state) && !this.limiter.request(ref)) return state.now + MINUTE;
    const again = Math.min(due > state.now ? due : await this.wakeOnce(state), recoveryAt(state));
    // No watch tells of a custom kind, a claim or a Job.
    const { phase, wait } = state.stored.status ?? {};
    const isBusy = phase === 'Rolling' || wait?.about.includes('deploy');
    return Math.min(again, state.now + (isBusy ? LOOK_AGAIN.busy : LOOK_AGAIN.otherwise));
  }

  /** When the record cannot be written, the workflow is woken to meet the same error and show it. */
  private async admit(state: RolloutState): Promise<boolean> {
    try {
      return await this.admission.request(state);
    } catch (error) {
      await this.wakeOnce(state);
      throw error;
    }
  }

  /** Returns when to wake it again, should it not have answered by then. */
  private async wakeOnce(state: RolloutState): Promise<number> {
    const key = workloadKey(state.workload);
    const { resourceVersion, status } = state.stored;
    const news = `${resourceVersion} ${factsOf(state, status?.wait?.about ?? [])}`;
    const last = this.wakeups.get(key);
    if (last?.news === news && state.now < last.retryAt) return last.retryAt;
    await this.wake(state);
    const retries = last?.news === news ? last.retries + 1 : 0;
    const retryAt = Date.now() + backoff(retries, WAKE_AGAIN);
    this.wakeups.set(key, { news, retries, retryAt });
    return retryAt;
  }

  private async wake(state: RolloutState): Promise<void> {
    const { workload, stored, revision, causes, now } = state;
    const isNew = causes.length > 0 && (isOpen(stored) ? isUnstarted(stored) : stored.status?.revision !== revision);
    if (isNew) await this.rollouts.startRestart(workload, { revision });
    else if (!(await this.signal(workload))) await this.revive(workload);
    if (isNew) for (const { history } of causes) this.changes.start(workload.namespace, history.source, now);
  }

  /** The workload is gone, or has nothing to roll out. */
  private async retire(ref: WorkloadRef, state: RolloutState | undefined): Promise<void> {
    const key = workloadKey(ref);
    this.admission.dismiss(key);
    this.limiter.leave(ref.namespace, key);
    this.wakeups.delete(key);
    if (state) {
      if (hasOutlivedCancel(state)) await this.forgetCancel(ref);
    } else if (
      !(await this.signal(ref)) &&
      isOpen(this.context.cache.of(RECORDS).get(ref.namespace, recordName(ref)))
    ) {
      await this.revive(ref);
    }
  }

  /** An undo may leave no pod stale, and so start no rollout. The cancelled value is a new change if it comes again. */
  private async forgetCancel(ref: WorkloadRef): Promise<void> {
    const state = await this.readLive(ref);
    if (state && hasOutlivedCancel(state))
      await saveRecord(this.context.api, state.record, { ...state.record, cancelled: undefined }).catch(ignore(409));
  }

  private signal(ref: WorkloadRef): Promise<boolean> {
    return this.rollouts.signal(this.rollouts.idOf(RESTART, ref), lookAgainSignal.name);
  }

  private async readLive(ref: WorkloadRef): Promise<Classification | undefined> {
    const observed = await observe({ ...this.context, reader: this.context.live }, ref);
    return observed && classifyPods(observed, Date.now());
  }
}

/** It has taken pods or may now do so, a person waits for its answer, or others wait for its canary. */
function isUrgent(state: RolloutState): boolean {
  const { stored } = state;
  return (
    stored.admitted ||
    stored.active ||
    followsUpdate(state) ||
    ownRequests(stored).length > 0 ||
    ownCanaries(state).length > 0
  );
}

function hasOutlivedCancel(state: Classification): boolean {
  const { cancelled } = state.record;
  return cancelled !== undefined && (cancelled !== state.revision || isResumedInAllStages(state));
}
