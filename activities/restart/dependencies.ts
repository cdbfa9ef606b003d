import type { ClusterContext } from '../../kube/restart/context.js';
import type { PrometheusFlags } from './prometheus.js';
import type { Meter } from '../meter.js';

/** What the restart activities are built from. */
export interface Dependencies extends ClusterContext {
  meter: Meter;
  flags: PrometheusFlags;
}
