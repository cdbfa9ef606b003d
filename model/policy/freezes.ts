import { z } from 'zod';
import { parsedBy } from '../kube/object.js';
import { PlainError } from '../errors.js';
import { command, type State } from '../status/status.js';
import { describeTime, truncate } from '../text.js';

/** A time with no offset would be read in the worker's zone, which is seldom the writer's. */
export function parseTime(text: string): number {
  if (z.iso.datetime({ offset: true }).safeParse(text).success) return Date.parse(text);
  throw new PlainError(
    `${JSON.stringify(text)} is not a time such as 2027-01-04T08:00:00Z or 2027-01-04T09:00:00+01:00`,
  );
}

export const freezeSchema = z
  .strictObject({ from: parsedBy(parseTime).default(0), until: parsedBy(parseTime), reason: z.string().optional() })
  .refine(({ from, until }) => from < until, 'it ends before it begins');
export type Freeze = z.output<typeof freezeSchema>;

/** The freeze in force, if there is one. It lasts until the end of those that follow it without a gap. */
export function freezeAt(freezes: readonly Freeze[], now: number): Freeze | undefined {
  const current = freezes.find(({ from, until }) => from <= now && now < until);
  if (!current) return undefined;
  const until = freezes
    .toSorted((a, b) => a.from - b.from)
    .reduce((end, next) => (next.from <= end ? Math.max(end, next.until) : end), current.until);
  return { ...current, until };
}

export function describeFreeze({ until, reason }: Freeze): string {
  return `until ${describeTime(until)}${reason ? `: ${JSON.stringify(truncate(reason, 200))}` : ''}`;
}

export function whyFrozen(
  freezes: readonly Freeze[],
  now: number,
  { target, namespace }: { target: string; namespace: string },
): State | undefined {
  const freeze = freezeAt(freezes, now);
  if (!freeze) return undefined;
  const wayOut = `If this cannot wait: ${command('resume', target, namespace)} --override-freeze`;
  const until = new Date(freeze.until).toISOString();
  return { reason: 'Frozen', message: `The cluster is frozen ${describeFreeze(freeze)}. ${wayOut}`, until };
}
