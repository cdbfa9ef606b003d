import { z } from 'zod';

/** A number of pods, or a percentage of those desired. */
export interface Amount {
  amount: number;
  percent: boolean;
}

/** Kubernetes' IntOrString. */
export const amountSchema = z
  .union([z.int(), z.string().regex(/^\d+%?$/)])
  .transform((value): Amount => ({ amount: Number.parseInt(String(value)), percent: String(value).endsWith('%') }));

export function podsIn({ amount, percent }: Amount, desired: number, round = Math.floor): number {
  return percent ? round((desired * amount) / 100) : amount;
}

export const HALF: Amount = { amount: 50, percent: true };

/** Rounded down, and at least one. */
export function batchSize(replicas: number, limit = HALF): number {
  return Math.max(1, podsIn(limit, replicas));
}
