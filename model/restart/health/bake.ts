/** A bake watches healthy pods for a late fault, which halts the rollout like any other. */
import { describeTime } from '../../text.js';
import { howToSkip } from '../gates/skips.js';
import { healthOf, wait, type NextStep, type RolloutState } from '../step.js';
import { bakeOf, bakeOfStage, endOfBake } from './bake-time.js';
import { awaitChecks } from './checks.js';
import { halt, isSettled } from './replacements.js';

export function beginBake(state: RolloutState): NextStep | undefined {
  const time = bakeOf(state);
  return time > 0 ? baking(state, state.now + time) : undefined;
}

/** Nothing comes back once it is over. */
export function bake(state: RolloutState): NextStep | undefined {
  const { workload, checkpoint, upToDate, now } = state;
  // The pods of another template say nothing of this change.
  const { template, since = 0 } = checkpoint.bake ?? {};
  const isOvertaken = template !== workload.template && now >= since + Math.min(bakeOf(state), bakeOfStage(state));
  if (isOvertaken && upToDate.every((pod) => healthOf(state, pod).is !== 'Failing')) return undefined;

  const end = endOfBake(state);
  if (!isSettled(state)) return halt(state) ?? { ...baking(state, end), action: { do: 'watch' } };
  const checking = awaitChecks(state);
  if (checking?.reason === 'CheckInconclusive') return checking;
  return now < end || checking ? baking(state, end) : undefined;
}

function baking(state: RolloutState, end: number): NextStep {
  const until = new Date(end).toISOString();
  const message = `The pods are replaced, and are watched for a late fault until ${describeTime(end)}. ${howToSkip(state, 'bake')}`;
  return { ...wait('Baking', message), until };
}
