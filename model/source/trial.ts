import { z } from 'zod';
import { listOf } from '../kube/object.js';

const canarySchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  /** The UID of the one pod that may be replaced. */
  pod: z.string(),
  /** How many pods the workload had, and which of the changed keys it reads. */
  pods: z.number(),
  keys: listOf(z.string()),
  /** Rewritten before each attempt on the pod, so that no other canary can be chosen meanwhile. */
  triedAt: z.string().optional(),
  failure: z.string().optional(),
});
export type Canary = z.output<typeof canarySchema>;

export function isCanary({ kind, name }: Canary, workload: { kind: string; name: string }): boolean {
  return kind === workload.kind && name === workload.name;
}

/** How far one change of a source has been tried on canaries. It is kept in the source's history. */
export const canaryStatusSchema = z.object({
  /** The history's count of changes at the time. A later change starts over. */
  change: z.number(),
  proven: listOf(z.string()),
  passed: z.boolean().default(false),
  canary: canarySchema.optional(),
});
export type CanaryStatus = z.output<typeof canaryStatusSchema>;

interface Tried {
  changes: number;
  trial?: CanaryStatus;
}

export function canaryStatusOf({ changes, trial }: Tried): CanaryStatus {
  return trial?.change === changes ? trial : { change: changes, proven: [], passed: false };
}

export function needsCanary(history: Tried & { pins: readonly unknown[] }): boolean {
  return history.pins.length > 0 && !canaryStatusOf(history).passed;
}
