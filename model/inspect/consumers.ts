/** What the workloads that read a source say of it together, to `wait` and to the health that the worker reports. */
import { partition } from '../collections.js';
import { MINUTE } from '../duration.js';
import type { Pod } from '../kube/pod.js';
import type { SourceId } from '../kube/reference.js';
import { isServing } from '../restart/classify.js';
import type { ObservedSource } from '../restart/observation.js';
import { isProven, wasDownBefore } from '../restart/health/evidence.js';
import { isBroken } from '../restart/health/pod-health.js';
import { healthOf, type RolloutState } from '../restart/step.js';
import { describeCauses } from '../status/cause.js';
import type { Reason } from '../status/status.js';
import type { Assessment } from './assessment.js';

export interface JudgedConsumer {
  state: RolloutState;
  assessment: Assessment;
}

/** How long a pod of a workload that was down is given to get Ready on an edit. One that is sick anyway costs a deploy this. */
const BENEFIT_OF_DOUBT = MINUTE;
const PASSING_WAITS: Reason[] = ['AwaitingCanary', 'Queued', 'ApiUnavailable'];

/** It was down before the edit, which may have been meant as its fix. So that has to have been tried, or be held up. */
export function isDownRegardless(state: RolloutState, source: SourceId): boolean {
  const { stored, upToDate, now } = state;
  const { status } = stored;
  const isMoving = status && (['Pending', 'Rolling'].includes(status.phase) || PASSING_WAITS.includes(status.reason));
  const isUnhelped = (pod: Pod): boolean =>
    isBroken(healthOf(state, pod), pod) || (!isServing(state, pod) && now > pod.createdAt + BENEFIT_OF_DOUBT);
  return wasDownBefore(state, source) && (!isMoving || upToDate.some(isUnhelped));
}

/** A bystander's trouble, if it has any, does not come from this source. It is let off once others show that the source works. */
export function excuseBystanders(
  { id, history }: ObservedSource,
  judged: JudgedConsumer[],
  isBystander: (state: RolloutState) => boolean,
): JudgedConsumer[] {
  const [bystanders, concerned] = partition(judged, ({ state }) => isBystander(state));
  const states = judged.map(({ state }) => state);
  const isVouchedFor =
    isProven(states, id, history?.edits.keys() ?? []) ||
    concerned.some(({ assessment }) => assessment.outcome === 'pending');
  const excuse = (assessment: Assessment): Assessment =>
    isVouchedFor && assessment.outcome !== 'current'
      ? {
          outcome: 'current',
          skipped: true,
          excused: true,
          message: `It is not waited for, since ${id} is not what troubles it. ${assessment.message}`,
        }
      : assessment;
  return [...concerned, ...bystanders.map(({ state, assessment }) => ({ state, assessment: excuse(assessment) }))];
}

export function withCause(assessment: Assessment, { stored: { status }, revision }: RolloutState): Assessment {
  const causes = assessment.outcome === 'failed' && status?.revision === revision ? status.causes : [];
  return { ...assessment, message: `${describeCauses(causes)} ${assessment.message}`.trim() };
}
