import type { Tally } from '../checks/readings.js';
import { SECOND } from '../duration.js';
import type { Strings } from '../kube/object.js';
import type { WorkloadRef } from '../workload/workload.js';
import type { Joining } from './joining.js';
import type { Preferences } from './rules.js';

/** A lifecycle hook may time out after 30 s without a heartbeat. */
export const DRAIN_POLL = 10 * SECOND;

/** Where to call AWS, and as whom. The role's ARN is in a Secret, so only the Secret's name is passed around. */
export interface Account {
  region?: string;
  credentialSecret?: { namespace: string; name: string };
}

/** What is sent to EKS for a managed node group. */
export interface NodegroupUpdate {
  version?: string;
  releaseVersion?: string;
  launchTemplate?: { id: string; version: string };
}

/** What is replaced in one go: an Auto Scaling group, a managed node group or one NodeClaim. */
export interface PlannedGroup {
  name: string;
  /** Absent for an Auto Scaling group. */
  provider?: 'nodegroup' | 'nodepool';
  /** A node group's EKS cluster, or a NodeClaim's NodePool. */
  partOf?: string;
  /** For a control-plane group, the tag that finds the other masters. */
  masterOf?: Strings;
  instances: number;
  /** The hook behind which its nodes are drained, if they are. */
  drainHook?: string;
  /** What is sent for this group. A plan of 0.1.0 has only its common ones. */
  preferences?: Preferences;
  update?: NodegroupUpdate;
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

/** A refresh's workflow, and its first run. */
export interface Holder {
  id: string;
  run: string;
}

/** What one group's steps need of the plan. */
export interface GroupTask extends Pick<RefreshPlan, 'account' | 'drainTimeout' | 'joinTimeout'> {
  group: PlannedGroup;
  preferences: Preferences;
  /** A start that 0.2.0 began has none. */
  holder?: Holder;
  /** For a provider that must be told so at the start. */
  pastBudgets?: boolean;
}

export function taskFor(
  { account, preferences, drainTimeout, joinTimeout }: RefreshPlan,
  group: PlannedGroup,
): GroupTask {
  return { account, preferences: group.preferences ?? preferences, drainTimeout, joinTimeout, group };
}

/** What no two requests may work on at once: a group, the node groups of an EKS cluster, or a NodePool. */
export function scopeOf({ provider, partOf = '', name }: Pick<PlannedGroup, 'provider' | 'partOf' | 'name'>): string {
  return provider ? `${provider}:${partOf}` : `asg:${name}`;
}

/** By instance, when its drain began, or RELEASED. */
export type Drains = Record<string, number>;
export const RELEASED = 0;

/** Of one workload, how many serving pods had to leave an old node, and from when. */
export interface Moved {
  workload: WorkloadRef;
  pods: number;
  since: number;
  /** How many its owner had then. That stands for the size of a kind that does not state one. */
  size: number;
}

/** What one look at the pods of new nodes hands to the next. */
export interface NodeTrial {
  /** By the old node that they left, the pods that have yet to pass. */
  moved: Record<string, Moved[]>;
  /** When the last of those had gone from there. */
  drainedAt?: number;
  /** By pod and node, since when it has been seen not to be healthy. */
  awaitedSince: Record<string, number>;
  /** By workload, the readings of its checks. */
  tallies: Record<string, Tally[]>;
  /** The new nodes that have passed, and the old ones whose pods have. */
  passed: string[];
  /** A moved pod has passed on a new node. Until then, old nodes go one at a time. */
  isProven?: boolean;
  /** The DaemonSets that did not run on the old nodes either. */
  excused: string[];
  /** The UIDs of the pods that had no node at the start, as after an earlier failure. They are judged on a new one. */
  stranded?: string[];
  failure?: string;
  /** The new nodes that are cordoned for it, and its time. */
  blamed?: { nodes: string[]; at: number };
}

/** A refresh that we started. */
export interface Running {
  id: string;
  /** Of a NodeClaim. */
  startedAt?: number;
  drains: Drains;
  /** These two only for a group of this cluster's nodes. */
  joining?: Joining;
  trial?: NodeTrial;
  /** After a failure, the instances that are kept behind the hook until a person gives them up. */
  spared?: string[];
}
