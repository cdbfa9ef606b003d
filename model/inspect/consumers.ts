/** What the workloads that read a source say of it together, to `wait` and to the health that the worker reports. */
import { partition } from '../collections.js';
import type { ObservedSource } from '../restart/observation.js';
import { isProven } from '../restart/health/evidence.js';
import type { RolloutState } from '../restart/step.js';
import { describeCauses } from '../status/cause.js';
import type { Assessment } from './assessment.js';

export interface JudgedConsumer {
  state: RolloutState;
  assessment: Assessment;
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
