import { MINUTE, SECOND } from '../duration.js';
import type { Pod } from '../kube/pod.js';
import type { Reason, State } from '../status/status.js';
import type { Classification } from './classify.js';
import type { Analysis } from './health/analysis.js';
import { podHealth, type PodHealth, type Standard } from './health/pod-health.js';
import type { Soak } from './health/soak.js';
import type { Checkpoint } from './record/checkpoint.js';
import type { RestartRecord, Topic } from './record/record.js';

/** The worker's flags, which a workload's annotations can override. */
export interface Timing {
  debounce: number;
  healthTimeout: number;
  minReady: number;
  flapWindow: number;
}

export const DEFAULT_TIMING: Timing = {
  debounce: 3 * SECOND,
  healthTimeout: 10 * MINUTE,
  minReady: 10 * SECOND,
  flapWindow: 10 * MINUTE,
};

/** Everything that a rule may consider. */
export interface RolloutState extends Classification {
  now: number;
  timing: Timing;
  /** The record as it was read. `record` has also taken up the requests that were waiting. */
  stored: RestartRecord;
  /** The first run of the workflow that asks, if one does. */
  run?: string;
  checkpoint: Checkpoint;
  soak: Soak;
  analysis: Analysis;
  /** What `healthOf` holds a pod to. */
  standard: Standard;
  /** The pods that are Healthy. */
  available: ReadonlySet<Pod>;
  /** Yolo was asked for this revision in particular. */
  yolo: boolean;
}

export type Action =
  | { do: 'evict'; pods: Pod[] }
  | { do: 'delete'; pods: Pod[] }
  /** They serve on, and their ReplicaSet starts as many new ones. */
  | { do: 'release'; pods: Pod[] }
  | { do: 'annotate'; value: string | undefined }
  /** Pods are on their way, and the health timeout runs. */
  | { do: 'watch' }
  /** It would disrupt pods, once the leader has admitted it. */
  | { do: 'queue' }
  /** This may take hours: sleep until something changes. */
  | { do: 'wait' }
  | { do: 'finish' };

export interface NextStep extends State {
  action: Action;
  /** A gate gives these two. Any other step is about the workload's pods. */
  title?: string;
  about?: readonly Topic[];
}

/** Why a gate is closed, and until when if that is known. */
export type Obstacle = string | Pick<State, 'message' | 'until'>;

export function healthTimeout({ workload, timing }: Pick<RolloutState, 'workload' | 'timing'>): number {
  return workload.settings.healthTimeout ?? timing.healthTimeout;
}

export function healthOf({ standard }: RolloutState, pod: Pod): PodHealth {
  return podHealth(standard, pod);
}

export function isDown({ available }: Pick<RolloutState, 'available'>, pod: Pod): boolean {
  return !available.has(pod);
}

export function disrupts(
  action: Action,
): action is Extract<Action, { do: 'evict' | 'delete' | 'release' | 'annotate' }> {
  return 'pods' in action || action.do === 'annotate';
}

export function podsOf(action: Action): Pod[] {
  return 'pods' in action ? action.pods : [];
}

export function wait(reason: Reason, message: string): NextStep {
  return { action: { do: 'wait' }, reason, message };
}

export function finish(reason: Reason, message: string): NextStep {
  return { action: { do: 'finish' }, reason, message };
}
