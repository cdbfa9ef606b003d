/** What a check has read on one revision of one workload. */
import { z } from 'zod';
import { describeBounds, type Check } from './check.js';

/** From the one that says most about a baseline to the one that says least. */
const outcomeSchema = z.enum(['outside', 'within', 'inconclusive']);

/** What a check reads without the change. */
const baselineSchema = z.object({ of: z.enum(['oldPods', 'before']), outcome: outcomeSchema, text: z.string() });
export type Baseline = z.output<typeof baselineSchema>;

const readingSchema = z.object({
  at: z.number(),
  outcome: outcomeSchema,
  /** The value, or why there is none. It is text since JSON has no infinity. */
  text: z.string(),
  /** Taken only beside a reading that is out of bounds. */
  baseline: baselineSchema.optional(),
});
export type Reading = z.output<typeof readingSchema>;

export const tallySchema = z.object({
  check: z.string(),
  within: z.number(),
  outside: z.number(),
  /** In a row, up to the last. */
  inconclusive: z.number(),
  last: readingSchema,
  /** The most telling of the readings' baselines. */
  baseline: baselineSchema.optional(),
});
export type Tally = z.output<typeof tallySchema>;

/** A value for each series that a query found, or why it has no answer. */
export type Answer = { values: number[] } | { problem: string };

/** Every series must be within bounds. The reading has the value that is furthest out, or nearest to that. */
export function readingOf({ min = -Infinity, max = Infinity }: Check, answer: Answer, at: number): Reading {
  if ('problem' in answer) return { at, outcome: 'inconclusive', text: answer.problem };
  const isOutside = (value: number): boolean => value < min || value > max;
  const excess = (value: number): number => Math.max(min - value, value - max);
  const numbers = answer.values.filter((value) => !Number.isNaN(value));
  const outside = numbers.filter(isOutside);
  const [worst] = (outside.length > 0 ? outside : numbers).toSorted((a, b) => excess(b) - excess(a));
  if (outside.length === 0 && numbers.length < answer.values.length)
    return { at, outcome: 'inconclusive', text: 'the query gives NaN' };
  if (worst === undefined) return { at, outcome: 'inconclusive', text: 'the query finds no data' };
  const rounded = Number(worst.toPrecision(4));
  const text = String(isOutside(rounded) === isOutside(worst) ? rounded : worst);
  return { at, outcome: isOutside(worst) ? 'outside' : 'within', text };
}

export function withReading({ id }: Check, before: Tally | undefined, last: Reading): Tally {
  const { within = 0, outside = 0, inconclusive = 0 } = before ?? {};
  return {
    check: id,
    within: within + Number(last.outcome === 'within'),
    outside: outside + Number(last.outcome === 'outside'),
    inconclusive: last.outcome === 'inconclusive' ? inconclusive + 1 : 0,
    last,
    baseline: outcomeSchema.options
      .map((outcome) => [before?.baseline, last.baseline].find((one) => one?.outcome === outcome))
      .find(Boolean),
  };
}

export function hasFailed({ failureLimit }: Check, tally: Tally | undefined): boolean {
  return tally !== undefined && tally.outside >= failureLimit;
}

/** A pass takes as many readings as a failure would, and the last of them. */
export function isSatisfied(check: Check, tally: Tally | undefined): boolean {
  return tally?.last.outcome === 'within' && tally.within >= check.failureLimit && !hasFailed(check, tally);
}

/** A new pod has no data until it has been scraped, so the first such readings worry nobody. */
export function staysInconclusive({ failureLimit }: Check, tally: Tally | undefined): boolean {
  return tally !== undefined && tally.inconclusive >= Math.max(failureLimit, 3);
}

export function describeTally(check: Check, tally: Tally | undefined): string {
  if (!tally) return `${check.name} has no reading yet`;
  const { within, outside, last } = tally;
  if (last.outcome === 'inconclusive') return `${check.name} is inconclusive: ${last.text}`;
  const read = `${check.name} read ${last.text}`;
  if (last.outcome === 'outside')
    return `${read}, not ${describeBounds(check)} (failure ${outside} of ${check.failureLimit})`;
  return `${read}, within bounds (${within}${within > check.failureLimit ? ' times' : ` of ${check.failureLimit}`})`;
}
