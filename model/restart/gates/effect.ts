import { nameOfRequest, type ControlRequest, type Gate } from '../../status/control.js';
import type { Reason, Status } from '../../status/status.js';

const PASSED_BY: Record<Gate, Reason[]> = {
  budget: ['DisruptionBudget', 'OverlappingBudgets', 'Draining'],
  window: ['OutsideWindow'],
  canary: ['AwaitingCanary', 'CanaryFailed'],
  order: ['AwaitingPredecessor', 'InvalidOrder'],
  queue: ['Queued'],
};
const RESUMABLE: Reason[] = ['PauseRequested', 'Flapping', 'RestartLoop'];
const HELD_FROM_YOLO: Reason[] = [
  'InvalidPolicy',
  'InvalidAnnotation',
  'MissingSource',
  'SourceReplaced',
  'MissingRight',
  'WorkloadPaused',
  'PendingTemplate',
  'Frozen',
];

/** Why this request will not move a rollout that stands so, if it will not. */
export function whyNoEffect(status: Status, request: ControlRequest): string | undefined {
  const { control, gate, overrideFreeze } = request;
  const reasons = (status.workloads ?? [status]).map(({ reason }) => reason);
  const isAny = (wanted: Reason[]): boolean => reasons.some((reason) => wanted.includes(reason));
  const stands = `${status.target} is ${status.phase} (${status.reason})`;
  if (overrideFreeze && isAny(['Frozen'])) return undefined;
  if (control === 'pause' && reasons.every((reason) => reason === 'PauseRequested'))
    return `${status.target} was paused already.`;
  if (control === 'resume' && !isAny(RESUMABLE)) return `${stands} and not paused, so resume does nothing.`;
  if (control === 'yolo' && reasons.every((reason) => HELD_FROM_YOLO.includes(reason)))
    return `${stands}, which yolo does not lift. It takes effect when that ends, unless the config changes first.`;
  if (gate && !isAny(PASSED_BY[gate]))
    return `${stands}, so ${nameOfRequest(request)} does nothing now. It holds for the rest of this rollout.`;
  return undefined;
}
