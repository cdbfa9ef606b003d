import { ignore, KubeError } from '../../../kube/errors.js';
import { observe } from '../../../kube/restart/observation.js';
import { saveRecord } from '../../../kube/restart/store.js';
import { newsAt } from '../../../model/restart/facts.js';
import { ABOUT_TO_BEGIN } from '../../../model/restart/gates/turns.js';
import { withPastRollout } from '../../../model/restart/record/past-rollouts.js';
import { NO_RUN, type RestartRecord } from '../../../model/restart/record/record.js';
import { stepWithoutWorkflow } from '../../../model/restart/stand-in.js';
import { rolloutState } from '../../../model/restart/state.js';
import type { NextStep, RolloutState } from '../../../model/restart/step.js';
import { afterStep } from '../../../model/restart/wait.js';
import { refOf, workloadKey, type WorkloadRef } from '../../../model/workload/workload.js';
import { workQueue, type ControllerContext } from '../context.js';
import type { WorkQueue } from '../queue.js';
import type { Admission } from './admission.js';
import { Turns } from './turns.js';

/** The first stage is released as soon as its change exists, and so has its workflows before this is up. */
const DELAY = 250;
/** These writes must leave the API server to the workloads that are rolling. */
const AT_ONCE = 2;

/** Keeps the records of the workloads that only wait for others, so that thousands of them cost no workflow. */
export class StandIn {
  private readonly queue: WorkQueue;
  private readonly due = new Map<string, WorkloadRef>();
  private readonly turns: Turns;

  /** `onTurn` is told of a workload that may now need a workflow, and `onRefused` of one whose record may not be written. */
  constructor(
    private readonly context: ControllerContext,
    private readonly admission: Admission,
    onTurn: (key: string) => void,
    private readonly onRefused: (ref: WorkloadRef) => Promise<void>,
  ) {
    this.turns = new Turns(context, onTurn);
    this.queue = workQueue(context, 'stand-in', AT_ONCE, (key) => this.write(key));
  }

  /** False when the workload needs a workflow. */
  async takesOver(state: RolloutState): Promise<boolean> {
    const step = this.stepOf(state);
    if (!step) return false;
    const { workload } = state;
    const key = workloadKey(workload);
    const admitted = (): RestartRecord => recordAfter(state, { ...step, ...ABOUT_TO_BEGIN, about: [] });
    if (step.action.do !== 'queue') this.admission.leaveQueue(key);
    else if (await this.writing(state, this.admission.request(state, admitted))) return true;
    if (state.stored.status?.reason === step.reason && newsAt(state) === Infinity) return true;
    this.due.set(key, refOf(workload, workload.namespace));
    this.queue.add(key, DELAY);
    return true;
  }

  private stepOf(state: RolloutState): NextStep | undefined {
    return stepWithoutWorkflow(state, () => this.turns.request(state.workload, state.policy.maxConcurrent));
  }

  /** After a conflict, the version that won brings the workload back. */
  private async write(key: string): Promise<void> {
    const { api, cache, timing } = this.context;
    const ref = this.due.get(key);
    const observed = ref && (await observe({ ...this.context, reader: cache }, ref));
    const state = observed && rolloutState(observed, { now: Date.now(), timing });
    const step = state && this.stepOf(state);
    if (step) await this.writing(state, saveRecord(api, state.stored, recordAfter(state, step)).catch(ignore(409)));
    if (this.due.get(key) === ref) this.due.delete(key);
  }

  private writing<T>({ workload }: RolloutState, write: Promise<T>): Promise<T> {
    return write.catch(async (error: unknown) => {
      if (error instanceof KubeError && !error.isTransient) await this.onRefused(refOf(workload, workload.namespace));
      throw error;
    });
  }
}

function recordAfter(state: RolloutState, step: NextStep): RestartRecord {
  return withPastRollout(state.stored, afterStep({ ...state, run: NO_RUN }, step).record);
}
