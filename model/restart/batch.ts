import { compareText } from '../collections.js';
import { ordinalOf, type Pod } from '../pod.js';
import type { Settings } from '../settings.js';
import { count, enumerate } from '../text.js';
import { isDown, type Survey } from './survey.js';
import type { Decision } from './verdict.js';

/** How many pods may be down at once: half, rounded down, unless the workload says otherwise, and at least one. */
export function batchSize(desired: number, limit: Settings['maxUnavailable']): number {
  const { amount, percent } = limit ?? { amount: 50, percent: true };
  return Math.max(1, percent ? Math.floor((desired * amount) / 100) : amount);
}

/**
 * One fixed order, highest ordinal first as StatefulSets go. Two attempts that overlap therefore pick
 * the same pods, and not one half each.
 */
export function inEvictionOrder(pods: readonly Pod[]): Pod[] {
  const rank = (pod: Pod): number => (pod.owner?.kind === 'StatefulSet' ? ordinalOf(pod) : 0);
  return pods.toSorted((a, b) => rank(b) - rank(a) || compareText(a.name, b.name));
}

/**
 * Stale pods that cost nothing to replace, since they serve no traffic. One that is Ready but short
 * of `minReadySeconds` counts as down, yet it does serve.
 */
export function brokenPods({ stale, stranded }: Survey): Pod[] {
  return inEvictionOrder(stale.filter((pod) => pod.readySince === undefined || stranded.includes(pod)));
}

/** An ordered StatefulSet would not bring this pod back, because one before it is stuck on a dead node. */
export function isBehindDeadNode({ workload, stranded }: Survey, pod: Pod): boolean {
  return workload.ordered && stranded.some((other) => ordinalOf(other) < ordinalOf(pod));
}

/** The broken pods, then as many serving ones as leave the workload at its floor. */
export function nextBatch(facts: Survey, desired: number): Pod[] {
  const size = batchSize(desired, facts.workload.settings.maxUnavailable);
  const broken = brokenPods(facts);
  const serving = inEvictionOrder(facts.stale).filter((pod) => !isDown(facts, pod));
  const spare = Math.min(size - broken.length, facts.available.size - (desired - size));
  return [...broken, ...serving.filter((pod) => !isBehindDeadNode(facts, pod)).slice(0, Math.max(0, spare))];
}

export function evict(facts: Survey, pods: Pod[]): Decision {
  const names = enumerate(pods.map(({ name }) => name));
  const message = `Replacing ${count(pods.length, 'pod')} ${describeCause(facts)}: ${names}.`;
  return { step: { do: 'evict', pods }, reason: 'Replacing', message };
}

export function describeCause({ causes }: Survey): string {
  const changes = causes.map(({ history, keys }) => `${history.source} (${enumerate(keys)})`);
  return changes.length > 0 ? `for a change to ${enumerate(changes)}` : 'on request';
}
