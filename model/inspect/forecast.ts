import { omit } from 'es-toolkit';
import { covering } from '../kube/budget.js';
import { nameOf } from '../kube/object.js';
import { releasedPods } from '../restart/classify.js';
import { GATE_RULES, stopAtGate } from '../restart/gates/table.js';
import type { RolloutState } from '../restart/step.js';
import { inEvictionOrder, nextBatch } from '../restart/strategies/batch.js';
import { needsFirstPod } from '../restart/strategies/extra-pods.js';
import { floorOf, largestBatch } from '../restart/strategies/limits.js';
import { usesNativeUpdate } from '../restart/strategies/strategy.js';
import { canSurge, surgesEveryBatch, surgeSize } from '../restart/strategies/surge.js';
import type { Reason } from '../status/status.js';
import { warningsFor } from './warnings.js';

/** These depend on how the rollout goes. */
const UNFORESEEN: Reason[] = [
  'Debouncing',
  'DeployUnderWay',
  'Flapping',
  'RestartLoop',
  'CheckFailed',
  'StageFailed',
  'StagePaused',
  'AwaitingStage',
  'AwaitingCanary',
  'CanaryFailed',
];
const FORESEEN = GATE_RULES.filter(({ reason }) => !UNFORESEEN.includes(reason)).map((rule) =>
  omit(rule, ['meanwhile']),
);

/** What a rollout would do to one workload, if all its replacements came up healthy. */
export interface Forecast {
  workload: string;
  namespace: string;
  pods: string[];
  causes: { source: string; keys: string[] }[];
  strategy: 'evict' | 'surge' | 'rollout' | 'yolo';
  /** How it tries the config on one pod before any other, if it does. */
  firstPod?: 'extra' | 'evicted';
  /** How many pods go at a time. Empty under `rollout`, where the workload's own limits apply. */
  batches: number[];
  /** The budgets that allow no eviction at present. */
  blockedBy: string[];
  heldBecause?: string;
  excluded: { pod: string; why: string }[];
  warnings: string[];
}

export function forecast(state: RolloutState): Forecast {
  const { workload, stale, policy, yolo, causes, skipped, budgets } = state;
  const strategy =
    yolo || policy.yolo ? 'yolo' : usesNativeUpdate(state) ? 'rollout' : surgesEveryBatch(state) ? 'surge' : 'evict';
  const isFirstDue = strategy !== 'yolo' && releasedPods(state).length === 0 && needsFirstPod(state);
  const binding = strategy === 'evict' ? covering(budgets, stale) : [];
  const most = Math.min(...binding.map(({ allowed }) => allowed || Infinity));
  return {
    workload: nameOf(workload),
    namespace: workload.namespace,
    pods: inEvictionOrder(stale).map(({ name }) => name),
    causes: causes.map(({ history, keys }) => ({ source: history.source, keys })),
    strategy,
    firstPod: isFirstDue ? (canSurge(state) ? 'extra' : 'evicted') : undefined,
    batches: batches(state, strategy, isFirstDue ? 1 : undefined, most),
    blockedBy: binding.filter(({ allowed }) => allowed === 0).map(({ name }) => name),
    heldBecause: stale.length > 0 ? stopAtGate(state, FORESEEN)?.message : undefined,
    excluded: [...skipped].map(([pod, why]) => ({ pod: pod.name, why })),
    warnings: warningsFor(state),
  };
}

function batches(
  state: RolloutState,
  strategy: Forecast['strategy'],
  first: number | undefined,
  most: number,
): number[] {
  const { stale, checkpoint } = state;
  if (strategy === 'rollout' || stale.length === 0) return [];
  if (strategy === 'yolo') return [stale.length];
  // Pods that are missing, and that the rollout will not wait for, count against every batch.
  const spare = checkpoint.desired - checkpoint.shortfall - floorOf(state);
  const size = strategy === 'surge' ? surgeSize(state) : Math.max(1, Math.min(largestBatch(state), spare, most));
  const sizes: number[] = [];
  let next = first ?? (strategy === 'surge' ? size : Math.min(nextBatch(state).length || size, most));
  for (let left = stale.length; left > 0; left -= next, next = size) sizes.push(Math.min(next, left));
  return sizes;
}
