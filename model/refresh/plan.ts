import { SECOND } from '../duration.js';
import type { Strings } from '../kube/object.js';
import type { Drains } from './drain.js';
import type { Joining } from './joining.js';
import type { Preferences } from './rules.js';

/** A lifecycle hook may time out after 30 s without a heartbeat. */
export const DRAIN_POLL = 10 * SECOND;

/** Where to call AWS, and as whom. The role's ARN is in a Secret, so only the Secret's name is passed around. */
export interface Account {
  region?: string;
  credentialSecret?: { namespace: string; name: string };
}

export interface PlannedGroup {
  name: string;
  /** For a control-plane group, the tag that finds the other masters. */
  masterOf?: Strings;
  instances: number;
  /** The hook behind which its nodes are drained, if it has the one that was asked for. */
  drainHook?: string;
  /** What is sent for this group. A plan of 0.1.0 has only its common ones. */
  preferences?: Preferences;
  /** What it would have to wait for at the time of planning. */
  cooldownUntil?: string;
  busyWith?: string;
}

/** What a request comes to. The groups are in the order in which they are refreshed. */
export interface RefreshPlan {
  account: Account;
  groups: PlannedGroup[];
  /** For a group with no instance maintenance policy. */
  preferences: Required<Pick<Preferences, 'MinHealthyPercentage'>> & Preferences;
  drainTimeout: number;
  /** The default is the worker's. */
  joinTimeout?: number;
  pollInterval: number;
  warnings: string[];
}

/** What one group's steps need of the plan. */
export interface GroupTask extends Pick<RefreshPlan, 'account' | 'drainTimeout' | 'joinTimeout'> {
  group: PlannedGroup;
  preferences: Preferences;
}

export function taskFor(
  { account, preferences, drainTimeout, joinTimeout }: RefreshPlan,
  group: PlannedGroup,
): GroupTask {
  return { account, preferences: group.preferences ?? preferences, drainTimeout, joinTimeout, group };
}

/** A refresh that we started. */
export interface Running {
  id: string;
  drains: Drains;
  /** Only for a group of this cluster's nodes. */
  joining?: Joining;
}
