/** Every state that a rollout can be in, by phase. The query, the CLI, Events and metrics all use these words. */
const REASONS = {
  Pending: ['Starting', 'Debouncing', 'Recording'],
  Rolling: ['Replacing', 'AwaitingReplacements', 'Applying', 'AwaitingReady', 'Refreshing', 'Draining', 'Cancelling'],
  Waiting: [
    'NativeRollout',
    'ApiUnavailable',
    'AwsUnavailable',
    'Cooldown',
    'OtherRefresh',
    'OutsideWindow',
    'Finalizers',
    'AwaitingCanary',
    'AwaitingPredecessor',
    'Queued',
  ],
  Blocked: ['DisruptionBudget', 'OverlappingBudgets'],
  Held: [
    'InvalidPolicy',
    'InvalidAnnotation',
    'MissingSource',
    'WorkloadPaused',
    'PendingTemplate',
    'Flapping',
    'DeadNode',
    'InvalidOrder',
  ],
  Paused: ['PauseRequested'],
  Halted: ['CrashLoop', 'HealthTimeout', 'Reverted', 'Refused', 'RestoreRefused', 'CanaryFailed'],
  Completed: ['Restarted', 'Rushed', 'UpToDate', 'Excluded', 'Refreshed', 'Applied'],
  Cancelled: ['CancelRequested', 'WorkloadDeleted', 'CancelledOutside'],
  Failed: ['WorkflowEnded', 'Rejected', 'RefreshFailed', 'ApplyFailed', 'NotReady'],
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
  /** What a person should know, although it stops nothing. */
  warnings?: string[];
  /** Of a change: its most urgent workloads. */
  workloads?: Part[];
}

export type Part = Pick<Status, 'target' | 'phase' | 'reason'>;

const PHASE_OF = new Map(PHASES.flatMap((phase) => REASONS[phase].map((reason): [Reason, Phase] => [reason, phase])));

export function phaseOf(reason: Reason): Phase {
  return PHASE_OF.get(reason) ?? 'Failed';
}

export function isOver(phase: Phase): boolean {
  return phase === 'Completed' || phase === 'Cancelled' || phase === 'Failed';
}

/** Whether a person should know. */
export function isWorrying(phase: Phase): boolean {
  return phase === 'Blocked' || phase === 'Held' || phase === 'Halted' || phase === 'Failed';
}

/** The command that steers a rollout, for messages that name a way out. */
export function command(verb: string, target: string, namespace: string): string {
  return `rollkeeper ${verb} ${target}${namespace && ` -n ${namespace}`}`;
}
