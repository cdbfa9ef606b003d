/** A workload remembers the configs that it has run well on, so that going back to one needs no canary and no bake. */
import { isHaltForHealth, type Reason } from '../../status/status.js';
import { configHeldBy } from '../classify.js';
import { isOpen } from '../record/record.js';
import type { RolloutState } from '../step.js';

const MOST_REMEMBERED = 4;

/** What a healthy pod runs on when a rollout begins has passed. What the rollout halts on has not, whatever it did before. */
export function passedAfter(state: RolloutState, reason: Reason): string[] | undefined {
  const { stored, record, stale, available, config } = state;
  if (isHaltForHealth(reason)) return record.passed?.filter((one) => one !== config);
  const healthy = isOpen(stored) || state.causes.length === 0 ? [] : stale.filter((pod) => available.has(pod));
  const [oldest] = healthy.sort((a, b) => a.createdAt - b.createdAt);
  const held = oldest && configHeldBy(state, oldest);
  if (!held || held === config) return record.passed;
  return [...(record.passed ?? []).filter((one) => one !== held), held].slice(-MOST_REMEMBERED);
}
