import { ignore } from '../../../kube/errors.js';
import { observe } from '../../../kube/restart/observation.js';
import { saveRecord } from '../../../kube/restart/store.js';
import { newsAt } from '../../../model/restart/facts.js';
import { withPastRollout } from '../../../model/restart/record/past-rollouts.js';
import { NO_RUN } from '../../../model/restart/record/record.js';
import { stepWithoutWorkflow } from '../../../model/restart/stand-in.js';
import { rolloutState } from '../../../model/restart/state.js';
import type { NextStep, RolloutState } from '../../../model/restart/step.js';
import { afterStep } from '../../../model/restart/wait.js';
import { refOf, workloadKey, type WorkloadRef } from '../../../model/workload/workload.js';
import { workQueue, type ControllerContext } from '../context.js';
import type { WorkQueue } from '../queue.js';
import { Turns } from './turns.js';

/** The first stage is released as soon as its change exists, and so has its workflows before this is up. */
const DELAY = 250;
/** These writes must leave the API server to the stage that is rolling. */
const AT_ONCE = 2;

/** Keeps the records of the workloads that wait for their stage, so that hundreds of them cost no workflow. */
export class StandIn {
  private readonly queue: WorkQueue;
  private readonly due = new Map<string, WorkloadRef>();
  private readonly turns: Turns;

  /** `onTurn` is told of a workload that may now need a workflow. */
  constructor(
    private readonly context: ControllerContext,
    onTurn: (key: string) => void,
  ) {
    this.turns = new Turns(context, onTurn);
    this.queue = workQueue(context, 'stand-in', AT_ONCE, (key) => this.write(key));
  }

  /** False when the workload needs a workflow. */
  takesOver(state: RolloutState): boolean {
    if (!this.stepOf(state)) return false;
    if (newsAt(state) === Infinity) return true;
    const { workload } = state;
    this.due.set(workloadKey(workload), refOf(workload, workload.namespace));
    this.queue.add(workloadKey(workload), DELAY);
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
    const state = observed && rolloutState(observed, { now: Date.now(), timing, run: NO_RUN });
    const step = state && this.stepOf(state);
    if (step)
      await saveRecord(api, state.stored, withPastRollout(state.stored, afterStep(state, step).record)).catch(
        ignore(409),
      );
    if (this.due.get(key) === ref) this.due.delete(key);
  }
}
