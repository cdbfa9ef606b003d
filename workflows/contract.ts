/** All that the world outside a workflow may know of it: its type, id, input, signals and queries. */
import { defineQuery, defineSignal } from '@temporalio/workflow';
import type { ApplyPlan, StageRef } from '../activities/apply/index.js';
import type { ObjectResult } from '../model/apply/result.js';
import type { Member } from '../model/change.js';
import type { RefreshPlan, Running } from '../model/refresh/plan.js';
import type { RefreshRequest } from '../model/refresh/request.js';
import type { Memory } from '../model/restart/verdict.js';
import type { Status } from '../model/status.js';
import type { WorkloadRef } from '../model/workload.js';

export const RESTART = 'restart';
export const REFRESH = 'refresh';
export const START_REFRESH = 'startRefresh';
export const PREVIEW_REFRESH = 'previewRefresh';
export const APPLY = 'apply';
export const CHECK_APPLY = 'checkApply';
export const PREVIEW_APPLY = 'previewApply';
export const CHANGE = 'change';
export const SLOTS = 'slots';
export const NOTIFY = 'notify';
/** The workflows that people list and steer. */
export const ROLLOUT_TYPES = [RESTART, CHANGE, REFRESH, APPLY];

export function taskQueue(cluster: string): string {
  return `rollkeeper-${cluster}`;
}

/** `restart:default:shop:deployment:web`. The id is the lock: a target has one rollout at a time. */
export function workflowId(
  type: string,
  cluster: string,
  target: { namespace: string; kind: string; name: string },
): string {
  return [type, cluster, target.namespace, target.kind.toLowerCase(), target.name].join(':');
}

/** These take no payload, so that the Temporal UI and CLI can send them. */
export const CONTROLS = ['cancel', 'yolo', 'pause', 'resume'] as const;
export type Control = (typeof CONTROLS)[number];

/** Something that the rollout depends on has changed. It carries nothing: the workflow rereads the cluster. */
export const lookAgainSignal = defineSignal('lookAgain');
/** Restart every pod that runs now, stale or not. */
export const restartSignal = defineSignal<[{ id: string; yolo: boolean }]>('restart');
/** A change has reached these workloads. */
export const joinSignal = defineSignal<[Member[]]>('join');
export const wantSlotSignal = defineSignal<[claim: SlotClaim, limit: number]>('wantSlot');
export const freeSlotSignal = defineSignal<[id: string]>('freeSlot');
export const slotGrantedSignal = defineSignal<[ticket: string]>('slotGranted');
export const statusQuery = defineQuery<Status>('status');
/** Of an apply. */
export const objectsQuery = defineQuery<ObjectResult[]>('objects');

/** A closed workflow keeps its last status under this key of its memo, for listings. */
export const STATUS_MEMO = 'status';

/** What the controls hand to the next run at continue-as-new. */
export interface Carried {
  status: Status;
  cancelled: boolean;
  paused: boolean;
  rushed: boolean;
  phaseSince: number;
  announced?: string;
}

export interface RestartInput {
  cluster: string;
  workload: WorkloadRef;
  carried?: Carried;
  memory?: Memory;
  claim?: SlotClaim;
}

export interface ChangeInput {
  cluster: string;
  namespace: string;
  source: string;
  carried?: Carried;
  members?: Member[];
}

/** A rollout's place among those that want a slot. The ticket tells a grant from one that was given up. */
export interface SlotClaim {
  id: string;
  firstRun: string;
  ticket: string;
  granted?: boolean;
}

export interface SlotsInput {
  limit: number;
  claims?: SlotClaim[];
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
  carried?: Carried;
  course?: ApplyCourse;
}
