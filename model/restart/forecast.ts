import { covering, type Budget } from '../budget.js';
import { nameOf } from '../object.js';
import { batchSize, inEvictionOrder, nextBatch } from './batch.js';
import { awaitPredecessor, awaitWindow } from './gates.js';
import { hold } from './holds.js';
import { usesStamp } from './stamping.js';
import type { Situation } from './verdict.js';

/** What a rollout would do to one workload, if all its replacements came up healthy. */
export interface Forecast {
  workload: string;
  namespace: string;
  pods: string[];
  causes: { source: string; keys: string[] }[];
  strategy: 'evict' | 'rollout' | 'yolo';
  /** How many pods go at a time. Empty under `rollout`, where the workload's own limits apply. */
  batches: number[];
  /** The budgets that allow no eviction at present. */
  blockedBy: string[];
  heldBecause?: string;
  excluded: { pod: string; why: string }[];
}

export function forecast(situation: Situation, budgets: readonly Budget[]): Forecast {
  const { workload, stale, policy, rushed, causes, spared } = situation;
  const strategy = rushed || policy.yolo ? 'yolo' : usesStamp(situation) ? 'rollout' : 'evict';
  const binding = strategy === 'evict' ? covering(budgets, stale) : [];
  const most = Math.min(...binding.map(({ allowed }) => allowed || Infinity));
  return {
    workload: nameOf(workload),
    namespace: workload.namespace,
    pods: inEvictionOrder(stale).map(({ name }) => name),
    causes: causes.map(({ history, keys }) => ({ source: history.source, keys })),
    strategy,
    batches:
      strategy === 'evict' ? batches(situation, most) : strategy === 'yolo' && stale.length > 0 ? [stale.length] : [],
    blockedBy: binding.filter(({ allowed }) => allowed === 0).map(({ name }) => name),
    heldBecause: stale.length > 0 ? whyWaiting(situation, strategy === 'yolo') : undefined,
    excluded: [...spared].map(([pod, why]) => ({ pod: pod.name, why })),
  };
}

function whyWaiting(situation: Situation, isYolo: boolean): string | undefined {
  const held = hold({ ...situation, rushed: true });
  return (held ?? (isYolo ? undefined : (awaitPredecessor(situation) ?? awaitWindow(situation))))?.message;
}

function batches(situation: Situation, most: number): number[] {
  const { workload, memory, stale } = situation;
  const size = Math.min(batchSize(memory.desired, workload.settings.maxUnavailable), most);
  const sizes: number[] = [];
  let next = Math.min(nextBatch(situation, memory.desired).length || size, most);
  for (let left = stale.length; left > 0; left -= next, next = size) sizes.push(Math.min(next, left));
  return sizes;
}
