import type { ControlRequest, RestartRequest } from '../../model/status/control.js';
import type { WorkloadRef } from '../../model/workload/workload.js';
import type { Rollout } from '../temporal/rollouts.js';

/** A way to see and steer rollouts, which it knows by their workflow ids. */
export interface Channel {
  /** The namespace '' stands for all. */
  list(namespace: string): Promise<Rollout[]>;
  status(id: string): Promise<Rollout | undefined>;
  /** Where a status is dear: something cheap that changes whenever a running rollout's status may have. */
  version?(id: string): Promise<string | undefined>;
  restart(workloads: WorkloadRef[], request: Omit<RestartRequest, 'control'>): Promise<void>;
  /** False when no such rollout is running. */
  signal(id: string, request: ControlRequest): Promise<boolean>;
}
