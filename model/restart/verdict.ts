import { MINUTE, SECOND } from '../duration.js';
import type { Pod } from '../pod.js';
import type { Progress, Reason, State } from '../status.js';
import type { Survey } from './survey.js';

/** The worker's flags, which a workload's annotations can override. */
export interface Timing {
  debounce: number;
  healthTimeout: number;
  flapWindow: number;
}

export const DEFAULT_TIMING: Timing = { debounce: 3 * SECOND, healthTimeout: 10 * MINUTE, flapWindow: 10 * MINUTE };

/** The little that one look hands to the next. It travels through Temporal, so it is plain JSON and names no pod. */
export interface Memory {
  startedAt: number;
  revision: string;
  revisionSeenAt: number;
  /** When the first edit that is still being debounced was seen. */
  gatheringSince?: number;
  /** How many pods this revision made stale. */
  total: number;
  desired: number;
  /** Pods that were already missing when the rollout began, and that it therefore does not wait for. */
  shortfall: number;
  /** While waiting for health: the most fresh pods seen available, and when that last rose. */
  health?: { best: number; at: number };
  halted: boolean;
}

/** Everything that a rule may consider. */
export interface Situation extends Survey {
  now: number;
  timing: Timing;
  memory: Memory;
  /** Yolo was asked for this rollout in particular, by flag or signal. */
  rushed: boolean;
}

export type Step =
  | { do: 'evict'; pods: Pod[] }
  | { do: 'delete'; pods: Pod[] }
  | { do: 'stamp'; value: string | undefined }
  /** Pods are on their way: follow them closely. */
  | { do: 'watch' }
  /** This may take hours: sleep until something changes. */
  | { do: 'wait' }
  | { do: 'finish' };

export interface Decision extends State {
  step: Step;
}

export interface Verdict extends Decision {
  progress: Progress;
  memory: Memory;
}

export function disrupts(step: Step): step is Extract<Step, { do: 'evict' | 'delete' | 'stamp' }> {
  return step.do === 'evict' || step.do === 'delete' || step.do === 'stamp';
}

export function wait(reason: Reason, message: string, until?: number): Decision {
  return {
    step: { do: 'wait' },
    reason,
    message,
    until: until === undefined ? undefined : new Date(until).toISOString(),
  };
}

export function finish(reason: Reason, message: string): Decision {
  return { step: { do: 'finish' }, reason, message };
}
