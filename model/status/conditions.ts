/** The conditions that `kubectl wait` and kstatus read. Helm 4 and Flux judge an object by kstatus. */
import { z } from 'zod';
import { listOf } from '../kube/object.js';
import { formatTime } from '../text.js';

const pastConditionSchema = z.object({ type: z.string(), status: z.string(), lastTransitionTime: z.string() });

/** What the next write needs to know of the last. */
export const reportedSchema = z
  .object({ observedGeneration: z.number().optional(), conditions: listOf(pastConditionSchema) })
  .catch({ conditions: [] });
export type Reported = z.output<typeof reportedSchema>;

export interface Standing {
  /** The types of condition that are true. */
  holds: readonly string[];
  reason: string;
  message: string;
}

export interface StandardStatus {
  observedGeneration: number;
  conditions: object[];
}

/** Only `Ready`, `Valid` and what is true carry the message, which can be long. */
export function standardStatus(
  types: readonly string[],
  { holds, reason, message }: Standing,
  { generation, past, now }: { generation: number; past?: Reported; now: number },
): StandardStatus {
  const conditions = types.map((type) => {
    const status = holds.includes(type) ? 'True' : 'False';
    const unchanged = past?.conditions.find((one) => one.type === type && one.status === status);
    return {
      type,
      status,
      reason,
      message: status === 'True' || type === 'Ready' || type === 'Valid' ? message : '',
      observedGeneration: generation,
      lastTransitionTime: unchanged?.lastTransitionTime ?? formatTime(now),
    };
  });
  return { observedGeneration: generation, conditions };
}
