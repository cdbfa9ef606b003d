import {
  condition,
  continueAsNew,
  getExternalWorkflowHandle,
  proxyActivities,
  setCurrentDetails,
  setHandler,
} from '@temporalio/workflow';
import type { LegacyActivities } from '../../activities/legacy/index.js';
import { freeSlotSignal, slotGrantedSignal, wantSlotSignal, type SlotsInput } from '../contract.js';
import { isHistoryLong } from './controls.js';
import { BRIEF } from '../options.js';

const { findRunning } = proxyActivities<LegacyActivities>(BRIEF);

/** How soon the slot of a terminated workflow is taken back: quickly if another waits for it. */
const CHECK_EVERY = { contended: 5000, otherwise: 60_000 };

/** Hands out a cluster's slots, first come, first served. It ends when nobody holds or wants one. */
export async function slots({ claims: carried = [], limit: first }: SlotsInput): Promise<void> {
  const claims = new Map(carried.map((claim) => [claim.id, claim]));
  let limit = first;
  let stirred = false;
  setHandler(wantSlotSignal, (claim, latest) => {
    if (claims.get(claim.id)?.ticket !== claim.ticket) claims.set(claim.id, claim);
    [limit, stirred] = [latest, true];
  });
  setHandler(freeSlotSignal, (id) => {
    claims.delete(id);
    stirred = true;
  });

  for (let checkedAt = Date.now(); ;) {
    stirred = false;
    const waiting = [...claims.values()].filter(({ granted }) => !granted);
    const holding = claims.size - waiting.length;
    const next = waiting.slice(0, Math.max(0, limit - holding));
    for (const claim of next) claim.granted = true;
    setCurrentDetails(
      `${holding + next.length} of ${limit} slots are taken, and ${waiting.length - next.length} rollouts wait.`,
    );
    await Promise.all(
      next.map((claim) =>
        getExternalWorkflowHandle(claim.id)
          .signal(slotGrantedSignal, claim.ticket)
          .catch(() => (stirred = claims.get(claim.id) === claim && claims.delete(claim.id))),
      ),
    );
    if (claims.size === 0) return;
    if (isHistoryLong()) await continueAsNew<typeof slots>({ limit, claims: [...claims.values()] });

    const due = checkedAt + (waiting.length > next.length ? CHECK_EVERY.contended : CHECK_EVERY.otherwise);
    if (Date.now() < due && (await condition(() => stirred, due - Date.now()))) continue;
    const holders = [...claims.values()].filter(({ granted }) => granted);
    const running = await findRunning(holders);
    for (const claim of holders)
      if (!running.includes(claim.id) && claims.get(claim.id) === claim) claims.delete(claim.id);
    checkedAt = Date.now();
  }
}
