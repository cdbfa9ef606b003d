import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import {
  condition,
  getExternalWorkflowHandle,
  ParentClosePolicy,
  patched,
  setHandler,
  startChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { freeSlotSignal, slotGrantedSignal, SLOTS, wantSlotSignal, type SlotClaim } from '../contract.js';
import type { Controls } from './controls.js';
import type { slots } from './slots.js';

/** A slot that comes within this time is not worth a status of its own. */
const PROMPTLY = 2000;

/** One rollout's side of the concurrency cap. */
export class Slot {
  private readonly keeper: string;

  constructor(
    cluster: string,
    private readonly controls: Controls,
    public claim?: SlotClaim,
  ) {
    this.keeper = `${SLOTS}:${cluster}`;
    setHandler(slotGrantedSignal, (ticket) => {
      if (this.claim?.ticket !== ticket) return;
      this.claim.granted = true;
      if (controls.status.reason === 'Queued') controls.stir();
    });
  }

  get isQueued(): boolean {
    return this.claim !== undefined && !this.claim.granted;
  }

  /** Takes a place in the queue, or keeps the one it has. True once it holds a slot. */
  async take(limit: number): Promise<boolean> {
    if (this.claim?.granted) return true;
    const { workflowId: id, firstExecutionRunId: firstRun } = workflowInfo();
    const isNew = !this.claim;
    const claim = (this.claim ??= { id, firstRun, ticket: uuid4() });
    // A run that is about to hand over needs no slot, and that bounds the attempts.
    while (!(await this.send(claim, limit))) if (patched('leave-legacy')) return false;
    if (isNew) await condition(() => !this.isQueued || this.controls.stirred, PROMPTLY);
    return !this.isQueued;
  }

  async free(): Promise<void> {
    const { claim } = this;
    this.claim = undefined;
    if (claim)
      await getExternalWorkflowHandle(this.keeper)
        .signal(freeSlotSignal, claim.id)
        .catch(() => undefined);
  }

  /** Signals the keeper, or starts it. False when another rollout started it first. */
  private async send(claim: SlotClaim, limit: number): Promise<boolean> {
    const sent = getExternalWorkflowHandle(this.keeper).signal(wantSlotSignal, claim, limit);
    if (
      await sent.then(
        () => true,
        () => false,
      )
    )
      return true;
    try {
      await startChild<typeof slots>(SLOTS, {
        workflowId: this.keeper,
        args: [{ limit, claims: [claim] }],
        parentClosePolicy: ParentClosePolicy.ABANDON,
        staticSummary: 'Keeps to maxConcurrentRollouts',
      });
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  }
}
