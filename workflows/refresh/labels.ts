import type { PlannedGroup } from '../../model/refresh/plan.js';
import type { Reason } from '../../model/status/status.js';
import type { RefreshCourse } from '../contract.js';

const WAITS: Partial<Record<Reason, string>> = {
  Starting: 'wait for another request to let go of',
  PauseRequested: 'paused before',
  OutsideWindow: 'wait for a window to refresh',
  Frozen: 'wait for the freeze to end before',
  Cooldown: 'wait out the cooldown of',
  OtherRefresh: 'wait for another refresh to end before',
  DeadNode: 'wait for the other masters to be Ready, for',
  AwaitingReplacements: 'wait for new nodes and their pods, for',
  Checking: 'check the pods that moved, for',
  CheckInconclusive: 'wait for readings of the checks, for',
  InvalidAnnotation: 'wait for a check to be corrected, for',
  EvictionDenied: 'wait for pods that may not leave',
  NodesFailed: 'keep the old nodes of',
  Refreshing: 'wait for AWS to refresh',
  Draining: 'wait for nodes to drain in',
  Cancelling: 'wait for AWS to cancel the refresh of',
  Refused: 'wait for the right to follow',
};

/** `Group 1 of 3: start the refresh of NAME`, for the action `start the refresh of`. */
export function groupLabel({ plan, done }: RefreshCourse, action: string): string {
  const { name = '', provider } = plan?.groups[done] ?? {};
  return `${provider === 'nodepool' ? 'Node' : 'Group'} ${done + 1} of ${plan?.groups.length ?? 0}: ${action} ${name}`;
}

export function describeStart({ name, provider }: PlannedGroup, id: string): string {
  if (provider === 'nodepool') return `Started to replace ${name}.`;
  return `Started the ${provider === 'nodegroup' ? 'update' : 'refresh'} ${id} of ${name}.`;
}

export function waitLabel(course: RefreshCourse, reason: Reason): string {
  const server = reason === 'AwsUnavailable' ? 'AWS' : 'the API server';
  if (!course.plan) return `Wait for ${server} to answer`;
  return groupLabel(course, WAITS[reason] ?? `wait for ${server} to answer about`);
}
