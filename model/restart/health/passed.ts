/** A workload remembers the configs that it has run well on, so that going back to one needs no canary and no bake. */
import { SECOND } from '../../duration.js';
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
  // A rollout that was cancelled has not finished judging the pods that it made. Kubernetes rounds its times down.
  const last = record.history?.at(-1);
  const unjudgedFrom = last?.phase === 'Cancelled' ? Date.parse(last.startedAt) - SECOND : Infinity;
  const held = oldest && oldest.createdAt < unjudgedFrom && configHeldBy(state, oldest);
  if (!held || held === config) return record.passed;
  return [...(record.passed ?? []).filter((one) => one !== held), held].slice(-MOST_REMEMBERED);
}
