/** A workload's side of a canary. The change's workflow chooses and judges it. */
import { canaryFor } from '../../policy/canary.js';
import type { History } from '../../source/history.js';
import { canaryStatusOf, isCanary } from '../../source/trial.js';
import { isGoingBack, type Classification, type SourceChange } from '../classify.js';
import { isSkipped } from '../gates/skips.js';

/** The changes behind this rollout that are tried on one pod first. Content that has passed before is not. */
export function triedFirst(state: Classification): SourceChange[] {
  if (isSkipped(state, 'canary') || isGoingBack(state)) return [];
  return state.causes.filter(({ history }) => canaryFor(state, history.source).enabled);
}

/** Those of them that no canary has proven yet. */
export function unproven(state: Classification): History[] {
  return triedFirst(state)
    .map(({ history }) => history)
    .filter((history) => !canaryStatusOf(history).passed);
}

/** The unproven changes whose canary this workload is. */
export function ownCanaries(state: Classification): History[] {
  return unproven(state).filter((history) => {
    const { canary } = canaryStatusOf(history);
    return canary && isCanary(canary, state.workload);
  });
}
