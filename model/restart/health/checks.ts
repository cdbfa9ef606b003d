/** The steps that checks add to a rollout. */
import { describeBounds } from '../../checks/check.js';
import { describeTally, staysInconclusive } from '../../checks/readings.js';
import { formatDuration } from '../../duration.js';
import { count, enumerate } from '../../text.js';
import { wait, type NextStep, type Obstacle, type RolloutState } from '../step.js';
import { aboveFloor, evict, inEvictionOrder } from '../strategies/batch.js';
import { isLikelyRefused } from '../strategies/denials.js';
import { usesNativeUpdate } from '../strategies/strategy.js';
import { awaitsChecks, doubtOfCheck, failedCheck, soakOf } from './readings.js';
import { isSettled } from './replacements.js';

export function invalidChecks({ analysis }: RolloutState): Obstacle | undefined {
  return analysis.problems.length > 0 ? enumerate(analysis.problems, 3, ' ') : undefined;
}

/** Such as "the check errors, which read 0.3 and must be at most 0.05". */
export function describeFailedCheck(state: RolloutState): string | undefined {
  const { check, tally } = failedCheck(state) ?? {};
  return (
    check && tally && `the check ${check.name}, which read ${tally.last.text} and must be ${describeBounds(check)}`
  );
}

/** A failure stands for as long as the revision and the check do. */
export function whyCheckFailed(state: RolloutState): string | undefined {
  const { tally } = failedCheck(state) ?? {};
  if (!tally) return undefined;
  const { newPods } = state.analysis;
  const doubt = doubtOfCheck(state);
  const sentences = [
    `New pods failed ${describeFailedCheck(state)}.`,
    `It was out of bounds in ${count(tally.outside, 'reading')}${newPods.length > 0 ? `, on ${namesOfNewPods(state)}` : ''}.`,
    doubt && `The change may not be the cause, as ${doubt}.`,
    'It goes on when the config or the check changes, and a restart tries again.',
  ];
  return sentences.filter(Boolean).join(' ');
}

/** The wait that is left when the new pods are healthy by every other measure. */
export function awaitChecks(state: RolloutState): NextStep | undefined {
  const { open, newPods } = state.analysis;
  if (newPods.length === 0 || !isSettled(state) || !awaitsChecks(state)) return undefined;
  const stuck = open.filter(({ check, tally }) => staysInconclusive(check, tally));
  const findings = (stuck.length > 0 ? stuck : open).map(({ check, tally }) => describeTally(check, tally));
  if (stuck.length > 0)
    return wait(
      'CheckInconclusive',
      `The check ${enumerate(findings, 3, '; ')}. It goes on when there are readings, or the check is corrected or removed.`,
    );
  const soak = soakOf(state);
  const note = soak > 0 ? ` As the canary, it is checked for at least ${formatDuration(soak)}.` : '';
  return wait('Checking', `Checking ${namesOfNewPods(state)}: ${enumerate(findings, 3, '; ')}.${note}`);
}

/** After a fix or an undo these go before any other, and wait for no reading. They serve, so the floor holds. */
export function replaceFailedPods(state: RolloutState): NextStep | undefined {
  const failed = state.analysis.failedPods.filter((pod) => state.stale.includes(pod) && !isLikelyRefused(state, pod));
  if (failed.length === 0 || usesNativeUpdate(state) || !isSettled(state) || failedCheck(state)) return undefined;
  const batch = aboveFloor(state, inEvictionOrder(failed));
  return batch.length > 0 ? evict(state, batch) : undefined;
}

function namesOfNewPods({ analysis }: RolloutState): string {
  return enumerate(analysis.newPods.map(({ name }) => name).sort(), 3);
}
