import type { Strings } from '../object.js';
import type { Preferences } from './rules.js';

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
  /** What it would have to wait for at the time of planning. */
  cooldownUntil?: string;
  busyWith?: string;
}

/** What a request comes to. The groups are in the order in which they are refreshed. */
export interface RefreshPlan {
  account: Account;
  groups: PlannedGroup[];
  preferences: Preferences;
  drainTimeout: number;
  pollInterval: number;
  warnings: string[];
}

/** What one group's steps need of the plan. */
export interface GroupTask extends Pick<RefreshPlan, 'account' | 'preferences' | 'drainTimeout'> {
  group: PlannedGroup;
}

/** A refresh that we started. */
export interface Running {
  id: string;
  /** By instance, when its drain began, or 0 once it has been released. */
  drains: Record<string, number>;
}
