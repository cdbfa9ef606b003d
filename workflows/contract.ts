/** All that the world outside a workflow may know of it: its type, id, input, signals and queries. */
import { defineQuery, defineSignal } from '@temporalio/workflow';
import type { ApplyPlan, StageRef } from '../activities/apply/index.js';
import type { ObjectResult } from '../model/apply/result.js';
import type { Member } from '../model/change/members.js';
import type { SourceId } from '../model/kube/reference.js';
import type { RefreshPlan, Running } from '../model/refresh/plan.js';
import type { RefreshRequest } from '../model/refresh/request.js';
import type { RecordBackup } from '../model/restart/record/record.js';
import type { Request } from '../model/restart/record/requests.js';
import type { ChangeRequest } from '../model/source/change-request.js';
import {
  CONTROLS,
  type Control,
  type Coverage,
  type Gate,
  type RequestOptions,
  type RestartRequest,
} from '../model/status/control.js';
import type { Status } from '../model/status/status.js';
import { fitId } from '../model/workflow-id.js';
import type { WorkloadRef } from '../model/workload/workload.js';

export const RESTART = 'restart';
export const REFRESH = 'refresh';
export const START_REFRESH = 'startRefresh';
export const PREVIEW_REFRESH = 'previewRefresh';
export const APPLY = 'apply';
export const CHECK_APPLY = 'checkApply';
export const PREVIEW_APPLY = 'previewApply';
export const CHANGE = 'change';
export const STAGED_CHANGE = 'stagedChange';
export const NOTIFY = 'notify';
/** It has no code: it stays open to tie a cluster's name to its identity. */
export const CLAIM = 'claim';

export function taskQueue(cluster: string): string {
  return `rollkeeper-${cluster}`;
}

/** `restart:default:shop:deployment:web`. The id is the lock: a target has one rollout at a time. */
export function workflowId(
  type: string,
  cluster: string,
  target: { namespace: string; kind: string; name: string },
): string {
  return fitId([type, cluster, target.namespace, target.kind.toLowerCase(), target.name].join(':'));
}

export function claimId(cluster: string): string {
  return `${CLAIM}:${cluster}`;
}

export { CONTROLS, type Control };

/** Something that the rollout depends on has changed. It carries nothing: the workflow rereads the cluster. */
export const lookAgainSignal = defineSignal('lookAgain');
/** Restart every pod that runs now, stale or not. */
export const restartSignal = defineSignal<[Omit<RestartRequest, 'control'>]>('restart');
/** These workloads were restarted by hand, as consumers of the change's source. */
export const joinSignal = defineSignal<[Member[]]>('join');
export const statusQuery = defineQuery<Status>('status');
/** Of an apply. */
export const objectsQuery = defineQuery<ObjectResult[]>('objects');

/**
 * A restart and a change, staged or not, are started with this memo. Raise the number whenever their procedure changes: a worker
 * replaces the runs that have a lower one, and so never has to replay them.
 */
export const PROCEDURE_MEMO = { procedure: 1 };

/** A closed workflow keeps its last status under this key of its memo, for listings. */
export const STATUS_MEMO = 'status';

/** The keyword attributes by which Temporal's UI and CLI find rollouts. */
export const SEARCH_ATTRIBUTES = {
  phase: { name: 'RollkeeperPhase', type: 'KEYWORD' },
  namespace: { name: 'RollkeeperNamespace', type: 'KEYWORD' },
  kind: { name: 'RollkeeperKind', type: 'KEYWORD' },
  cluster: { name: 'RollkeeperCluster', type: 'KEYWORD' },
} as const;

/** What a run last showed, which it hands to the next at continue-as-new. */
export interface Shown {
  status: Status;
  phaseSince: number;
  /** What the webhooks were last told of. */
  announced?: string;
}

/** A refresh or an apply has no record, and so hands on what people have asked of it too. */
export interface Carried extends Shown {
  cancelled: boolean;
  paused: boolean;
  rushed: boolean;
  skipped?: (Gate | 'freeze')[];
}

export interface RestartInput {
  cluster: string;
  workload: WorkloadRef;
  /** The revision that it was started for, or last showed. */
  revision?: string;
  carried?: Shown;
  /** Those that have yet to be stored. */
  requests?: Request[];
  /** The first run of the rollout, if that is an earlier one. */
  run?: string;
  backup?: RecordBackup;
}

export interface PendingChangeRequest extends ChangeRequest {
  /** By workflow id, the revisions that the members showed. */
  revisions?: Record<string, string | undefined>;
}

export interface ChangeInput {
  cluster: string;
  namespace: string;
  source: SourceId;
  /** When the change began. */
  since?: number;
  /** The edits that it last showed. */
  covers?: Coverage;
  carried?: Shown;
  requests?: PendingChangeRequest[];
  members?: Member[];
  /** The last bad edit that it told of. */
  told?: string;
}

export interface StagedChangeInput {
  cluster: string;
  /** Of its StagedChange. */
  name: string;
  source: SourceId;
  carried?: Shown;
}

/** How far a refresh has got. */
export interface RefreshCourse {
  startedAt: number;
  plan?: RefreshPlan;
  /** How many of the plan's groups have been refreshed. */
  done: number;
  running?: Running;
}

export interface RefreshInput {
  cluster: string;
  request: RefreshRequest;
  /** Who started it, and why. */
  asked?: RequestOptions;
  carried?: Carried;
  course?: RefreshCourse;
}

/** How far an apply has got. */
export interface ApplyCourse {
  startedAt: number;
  plan?: ApplyPlan;
  /** How many of the plan's results have come true, from the first on. */
  done: number;
  /** By their place in the plan, the results that came true out of turn. */
  early: Record<number, ObjectResult | undefined>;
  /** Set from just before the next object's delete until its create. */
  replacing?: { goneAt?: number };
  /** Of the wait for readiness, and then of the wait for pruned objects. */
  deadline?: number;
  isHealthy?: boolean;
}

export interface ApplyInput {
  cluster: string;
  stage: StageRef;
  /** Who started it, and why. */
  asked?: RequestOptions;
  carried?: Carried;
  course?: ApplyCourse;
}
