import type { Attempted } from '../stages/attempted.js';
import type { Flags } from './flags.js';
import { print, tell } from './print.js';

/** A line for each namespace. The command fails if any of them refused. */
export function printAttempts<T>(flags: Flags, attempts: Attempted<T>[], describe: (result: T) => string): void {
  const lineOf = (namespace: string, text: string): string => (namespace ? `${namespace}: ${text}` : text);
  print(flags, attempts, () =>
    attempts.flatMap(({ namespace, result }) => (result ? lineOf(namespace, describe(result)) : [])).join('\n'),
  );
  for (const { namespace, error } of attempts) {
    if (error === undefined) continue;
    tell(`error: ${lineOf(namespace, error)}`);
    process.exitCode = 1;
  }
}
