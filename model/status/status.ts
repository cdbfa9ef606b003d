import type { Cause } from './cause.js';
import type { Gate, PastRequest } from './control.js';

/** Every state that a rollout can be in, by phase. The query, the CLI, Events and metrics all use these words. */
const REASONS = {
  Pending: ['Starting', 'Debouncing', 'Recording'],
  Rolling: [
    'Replacing',
    'AwaitingReplacements',
    'Checking',
    'Applying',
    'AwaitingReady',
    'Refreshing',
    'Draining',
    'Cancelling',
  ],
  Waiting: [
    'NativeRollout',
    'WorkloadUpdating',
    'DeployUnderWay',
    'ApiUnavailable',
    'AwsUnavailable',
    'Cooldown',
    'OtherRefresh',
    'OutsideWindow',
    'Frozen',
    'Finalizers',
    'AwaitingStage',
    'AwaitingCanary',
    'Baking',
    'AwaitingPredecessor',
    'Queued',
  ],
  Blocked: ['DisruptionBudget', 'OverlappingBudgets', 'EvictionDenied'],
  Held: [
    'InvalidPolicy',
    'InvalidAnnotation',
    'MissingSource',
    'MissingRight',
    'WorkloadPaused',
    'PendingTemplate',
    'Flapping',
    'DeadNode',
    'InvalidOrder',
    'KnownBad',
    'CheckInconclusive',
    'HistoryLost',
    'NoReplacement',
    'SourceReplaced',
    'SourceWithdrawn',
    'UpdateAborted',
    'NamespaceStuck',
  ],
  Paused: ['PauseRequested', 'StagePaused'],
  Halted: [
    'CrashLoop',
    'HealthTimeout',
    'CheckFailed',
    'MissingContainer',
    'Reverted',
    'Refused',
    'RestoreRefused',
    'CanaryFailed',
    'StageFailed',
    'RestartLoop',
    'NodesFailed',
  ],
  Completed: ['Restarted', 'Rushed', 'UpToDate', 'Excluded', 'Refreshed', 'Applied'],
  Cancelled: ['CancelRequested', 'WorkloadDeleted', 'Unproven', 'CancelledOutside', 'Superseded'],
  Failed: ['WorkflowEnded', 'Rejected', 'RefreshFailed', 'ApplyFailed', 'NotReady', 'RolledBack'],
} as const;

export type Phase = keyof typeof REASONS;
export type Reason = (typeof REASONS)[Phase][number];

export const PHASES = Object.keys(REASONS) as Phase[];
export const ALL_REASONS: Reason[] = Object.values(REASONS).flat();

export interface Progress {
  done: number;
  total: number;
}

/** Where a rollout stands, and why. */
export interface State {
  reason: Reason;
  message: string;
  /** When a wait will end by itself, in RFC 3339. */
  until?: string;
}

/** What the `status` query returns, and what a workflow returns when it ends. */
export interface Status extends State {
  /** As the CLI names it: `deployment/web`. */
  target: string;
  namespace: string;
  phase: Phase;
  progress: Progress;
  /** Of pod rollouts and changes: the edits behind it. */
  causes?: Cause[];
  /** What people have asked of it. */
  requests?: PastRequest[];
  /** What a person should know, although it stops nothing. */
  warnings?: string[];
  /** Of a change: its most urgent workloads. */
  workloads?: Part[];
  /** Of a part of a staged change: the stage that its namespace is in. */
  stage?: string;
  /** Of a staged change. */
  stages?: StageStatus[];
}

/** Only those of a staged change name their namespace and stage. */
export type Part = Pick<Status, 'target' | 'phase' | 'reason' | 'stage'> & { namespace?: string };

/** A stage in which no namespace has the edit has no phase. Its progress is in namespaces. */
export interface StageStatus extends Partial<Pick<Status, 'phase' | 'reason'>> {
  name: string;
  progress: Progress;
}

const PHASE_OF = new Map(PHASES.flatMap((phase) => REASONS[phase].map((reason): [Reason, Phase] => [reason, phase])));

export function phaseOf(reason: Reason): Phase {
  return PHASE_OF.get(reason) ?? 'Failed';
}

export function isOver(phase: Phase): boolean {
  return phase === 'Completed' || phase === 'Cancelled' || phase === 'Failed';
}

/** The rollout has stopped on account of its own pods. */
export function isHaltForHealth(reason: Reason): boolean {
  return ['CrashLoop', 'HealthTimeout', 'CheckFailed', 'MissingContainer', 'Reverted'].includes(reason);
}

/** The rollout stands still on account of its staged change. */
export function isStageWait(reason: Reason): boolean {
  return ['AwaitingStage', 'StagePaused', 'StageFailed'].includes(reason);
}

/** The rollout only repeats a failure that another has had. */
export function isEcho(reason: Reason): boolean {
  return reason === 'CanaryFailed' || reason === 'StageFailed';
}

/** An edit has failed in this workload. Its change tells of that, once for all its consumers. */
export function isBadEdit({ reason, causes = [] }: Pick<Status, 'reason' | 'causes'>): boolean {
  return isHaltForHealth(reason) && reason !== 'Reverted' && causes.length > 0;
}

/** Whether a person should know. */
export function isWorrying(phase: Phase): boolean {
  return phase === 'Blocked' || phase === 'Held' || phase === 'Halted' || phase === 'Failed';
}

/** The command that steers a rollout, for messages that name a way out. */
export function command(verb: string, target: string, namespace: string): string {
  return `rollkeeper ${verb} ${shellWord(target)}${namespace && ` -n ${namespace}`}`;
}

/** The name of an Auto Scaling group, or a tag, may hold any character. */
function shellWord(text: string): string {
  return /^[\w./:=,@+-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Advice never offers yolo for a gate, since that passes every other safeguard too. */
export function skipAdvice(gate: Gate, target: string, namespace: string): string {
  return `To pass that and keep the other safeguards: ${command(`skip ${gate}`, target, namespace)}`;
}
