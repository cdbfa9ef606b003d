import { describeObject } from '../../model/apply/result.js';
import type { Reason } from '../../model/status/status.js';
import type { ApplyCourse } from '../contract.js';

/** `Object 2 of 5: delete ConfigMap shop/app`, for the action `delete`. */
export function objectLabel({ plan, done }: ApplyCourse, action: string): string {
  const planned = plan?.results[done];
  return `Object ${done + 1} of ${plan?.members ?? 0}: ${action} ${planned ? describeObject(planned) : ''}`;
}

/** Of the write that takes the apply up to the object at `end`, and has this many to change on the way. */
export function writeLabel(course: ApplyCourse, end: number, changes: number): string {
  const { plan, done } = course;
  if (end === done) return objectLabel(course, 'prepare to replace');
  if (end === done + 1) return objectLabel(course, changes > 0 ? 'write' : 'keep');
  return `Objects ${done + 1} to ${end} of ${plan?.members ?? 0}: write ${changes}, keep ${end - done - changes}`;
}

export function waitLabel(course: ApplyCourse, reason: Reason): string {
  if (reason === 'PauseRequested') return 'Paused';
  if (reason === 'Frozen') return 'Wait for the freeze to end';
  if (reason === 'ApiUnavailable') return 'Wait for the API server to answer';
  if (!course.replacing) return 'Wait for pruned objects to go';
  return objectLabel(course, reason === 'Finalizers' ? 'wait for the finalizers of' : 'wait to try again with');
}
