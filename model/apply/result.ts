import { groupBy } from '../collections.js';
import { enumerate } from '../text.js';

export interface Identity {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
}

/** What became of one object, or in a plan, what would. */
export interface ObjectResult extends Identity {
  result: 'created' | 'configured' | 'unchanged' | 'replaced' | 'pruned' | 'skipped' | 'failed';
  /** The fields that change, or that the server refused. Never their values. */
  fields?: string[];
  message?: string;
  /** The server could not judge it yet, since it rests on another object of the set. */
  unverified?: boolean;
  /** Kubernetes replaces the pods of this workload as a result. */
  rollsPods?: boolean;
}

/** The version is left out: one object is served under several. */
export function identityOf({ apiVersion, kind, namespace, name }: Identity): string {
  return [apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/'))), kind, namespace, name].join('/');
}

export function resultOf(
  { apiVersion, kind, namespace, name }: Identity,
  outcome: Omit<ObjectResult, keyof Identity>,
): ObjectResult {
  return { apiVersion, kind, namespace, name, ...outcome };
}

/** What was planned for an object, and not done. */
export function skipped(planned: ObjectResult): ObjectResult {
  const { result } = planned;
  if (result === 'failed' || result === 'skipped' || result === 'unchanged') return planned;
  return resultOf(planned, { result: 'skipped', message: `It would have been ${result}.` });
}

export function describeObject({ kind, namespace, name }: Identity): string {
  return `${kind.toLowerCase()}/${name}${namespace && ` in ${namespace}`}`;
}

export function tally(results: readonly ObjectResult[]): string {
  return [...groupBy(results, ({ result }) => result)].map(([result, { length }]) => `${length} ${result}`).join(', ');
}

export function describeEach(results: readonly (Identity & { message?: string })[], most = 5): string {
  return enumerate(
    results.map((one) => `${describeObject(one)}: ${one.message ?? ''}`),
    most,
    ' ',
  );
}

/** A Temporal payload holds 2 MiB. Past half of that, details are dropped, those of failures last. */
export function fitPayload(results: ObjectResult[]): ObjectResult[] {
  let room = 2 ** 20 - JSON.stringify(results.map((one) => resultOf(one, { result: one.result }))).length;
  const fitting = new Set(
    results
      .toSorted((a, b) => Number(b.result === 'failed') - Number(a.result === 'failed'))
      .filter(({ fields, message }) => (room -= JSON.stringify([fields, message]).length) > 0),
  );
  return results.map((one) =>
    fitting.has(one) ? one : resultOf(one, { result: one.result, unverified: one.unverified }),
  );
}
