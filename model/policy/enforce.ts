/** Under `enforce`, an annotation may make a field of the policy stricter, and never weaker. */
import type { Check } from '../checks/check.js';
import { batchSize, HALF, type Amount } from '../kube/amount.js';
import { GROUP } from '../kube/object.js';
import { ROLLBACK_MODES, type RollbackMode } from './rollback.js';
import { STRATEGIES, type Strategy } from './settings.js';
import { reachesOutside, type Schedule } from './windows.js';

/** The values that annotations ask for, by the field that each stands in for. */
export interface Asked {
  canary: boolean;
  canarySoak: number;
  bake: number;
  checks: Check[];
  rollback: RollbackMode;
  strategy: Strategy;
  maxUnavailable: Amount & { replicas: number };
  windows: Schedule;
}
export type Field = keyof Asked;

export interface Enforcing extends Omit<Asked, 'maxUnavailable' | 'windows'> {
  enforced: Field[];
  maxUnavailable: Amount[];
  windows: Schedule[];
}

const WEAKENS: { [F in Field]: (asked: Asked[F], policy: Enforcing, now: number) => boolean } = {
  canary: (asked, { canary }) => canary && !asked,
  canarySoak: (asked, { canarySoak }) => asked < canarySoak,
  bake: (asked, { bake }) => asked < bake,
  checks: (asked, { checks }) => asked.some(({ name }) => checks.some((check) => check.name === name)),
  rollback: (asked, { rollback }) => ROLLBACK_MODES.indexOf(asked) < ROLLBACK_MODES.indexOf(rollback),
  strategy: (asked, { strategy }) => STRATEGIES.indexOf(asked) > STRATEGIES.indexOf(strategy),
  maxUnavailable: (asked, policy) => batchSize(asked.replicas, asked) > batchOfPolicy(policy, asked.replicas),
  windows: (asked, { windows }, now) => reachesOutside(asked, windows, now),
};
export const FIELDS = Object.keys(WEAKENS) as Field[];

export function batchOfPolicy({ maxUnavailable }: Pick<Enforcing, 'maxUnavailable'>, replicas: number): number {
  return Math.min(...(maxUnavailable.length > 0 ? maxUnavailable : [HALF]).map((one) => batchSize(replicas, one)));
}

/** The enforced field that this value would weaken, if any. A native update keeps to no limit but the workload's own. */
function weakened<F extends Field>(policy: Enforcing, field: F, asked: Asked[F], now: number): Field | undefined {
  if (policy.enforced.includes(field) && WEAKENS[field](asked, policy, now)) return field;
  const escapesLimit = field === 'strategy' && asked === 'rollout' && policy.strategy !== 'rollout';
  return escapesLimit && policy.enforced.includes('maxUnavailable') ? 'maxUnavailable' : undefined;
}

/** What an annotation asks for, unless the policy overrules it. Checks and windows are then added to the policy's. */
export function allowed<F extends Exclude<Field, 'checks' | 'windows'>>(
  policy: Enforcing,
  field: F,
  asked: Asked[F] | undefined,
): Asked[F] | undefined {
  return asked === undefined || weakened(policy, field, asked, 0) ? undefined : asked;
}

/** A sentence on each annotation that the policy overrules. */
export function describeOverruled(policy: Enforcing, asked: Partial<Asked>, now: number): string[] {
  return FIELDS.flatMap((field) => {
    const value = asked[field];
    const enforced = value === undefined ? undefined : weakened(policy, field, value, now);
    if (!enforced) return [];
    const annotation = `${GROUP}/${field.replace(/[A-Z]/, (letter) => `-${letter.toLowerCase()}`)}`;
    const effect = field === 'checks' || field === 'windows' ? "The policy's apply as well" : 'It has no effect';
    return `${annotation} would weaken ${enforced}, which an AutoApplyConfig enforces. ${effect}.`;
  });
}
