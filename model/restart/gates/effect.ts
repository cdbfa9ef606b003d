import { nameOfRequest, type ControlRequest } from '../../status/control.js';
import { phaseOf, type Reason, type Status } from '../../status/status.js';
import { GATE_RULES, type Pass } from './table.js';

/** The gates that come only once the pods are chosen. */
const LATE: Partial<Record<Pass, Reason[]>> = {
  budget: ['DisruptionBudget', 'OverlappingBudgets', 'Draining'],
  queue: ['Queued'],
  bake: ['Baking'],
};
const RESUMABLE: Reason[] = ['PauseRequested', 'Flapping', 'RestartLoop'];
function liftedBy(pass: Pass): Reason[] {
  const rules = GATE_RULES.filter(({ passedBy }) => passedBy?.includes(pass));
  return [...rules.map(({ reason }) => reason), ...(LATE[pass] ?? [])];
}

function outlastsYolo(reason: Reason): boolean {
  const isGate = GATE_RULES.some((rule) => rule.reason === reason);
  return isGate && phaseOf(reason) !== 'Pending' && !liftedBy('yolo').includes(reason);
}

/** Why this request will not move a rollout that stands so, if it will not. */
export function whyNoEffect(status: Status, request: ControlRequest): string | undefined {
  const { control, gate, overrideFreeze } = request;
  const reasons = (status.workloads ?? [status]).map(({ reason }) => reason);
  const isAny = (wanted: Reason[]): boolean => reasons.some((reason) => wanted.includes(reason));
  const stands = `${status.target} is ${status.phase} (${status.reason})`;
  if (overrideFreeze && isAny(['Frozen'])) return undefined;
  if (control === 'pause' && reasons.every((reason) => reason === 'PauseRequested'))
    return `${status.target} was paused already.`;
  if (control === 'pause' && /^(asg|tag|nodegroup|aws\w+)\//.test(status.target) && status.phase === 'Rolling')
    return `${stands}, and a pause holds only before the next group. The group that has begun goes on, unless you cancel.`;
  if (control === 'resume' && isAny(['StagePaused']))
    return `${stands}, which only a resume of its source with -A and no -l lifts.`;
  if (control === 'resume' && !isAny(RESUMABLE)) return `${stands} and not paused, so resume does nothing.`;
  if (control === 'yolo' && reasons.every(outlastsYolo))
    return `${stands}, which yolo does not lift. It takes effect when that ends, unless the config changes first.`;
  if (gate && !isAny(liftedBy(gate)))
    return `${stands}, so ${nameOfRequest(request)} does nothing now. It holds for the rest of this rollout.`;
  return undefined;
}
