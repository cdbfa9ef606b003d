import { z } from 'zod';
import { parseDuration, SECOND } from '../duration.js';
import { describeIssues, messageOf, PlainError } from '../errors.js';
import { fingerprint } from '../fingerprint.js';
import { selectorSchema } from '../kube/labels.js';
import { GROUP, listOf, parsedBy } from '../kube/object.js';
import { parsePlainYaml } from '../manifest/plain-yaml.js';
import { mistakeIn } from './query.js';

export const CHECKS_ANNOTATION = `${GROUP}/checks`;

const checkSchema = z
  .strictObject({
    name: z.string().regex(/^\w[\w.-]{0,62}$/, 'expected up to 63 letters, digits, dots, dashes and underscores'),
    query: parsedBy(parseQuery),
    min: z.number().optional(),
    max: z.number().optional(),
    interval: parsedBy(parseInterval).default(30 * SECOND),
    failureLimit: z.int().min(1).max(100).default(3),
    /** These two limit it to some workloads. */
    namespaces: listOf(z.string()),
    selector: selectorSchema.prefault({}),
  })
  .refine(({ min, max }) => min !== undefined || max !== undefined, 'it needs a min or a max')
  .refine(({ min = -Infinity, max = Infinity }) => min <= max, 'its min is above its max')
  .transform((check) => {
    const { name, query, min, max } = check;
    // Readings are kept by this, so a corrected check starts over.
    return { ...check, id: fingerprint([name, query, min, max]) };
  });

/** A PromQL query whose value must stay within bounds on the new pods. */
export type Check = z.output<typeof checkSchema>;

export const checksSchema = z
  .array(checkSchema)
  .max(20)
  .refine((checks) => new Set(checks.map(({ name }) => name)).size === checks.length, 'two checks have one name');

/** From an annotation, in YAML or JSON. */
export function parseChecks(text: string): Check[] {
  const parsed = checksSchema.safeParse(parseYaml(text));
  if (!parsed.success) throw new PlainError(describeIssues(parsed.error).join('; '));
  return parsed.data;
}

export function describeBounds({ min, max }: Check): string {
  if (min === undefined) return `at most ${max}`;
  return max === undefined ? `at least ${min}` : `from ${min} to ${max}`;
}

function parseYaml(text: string): unknown {
  try {
    return parsePlainYaml(text, { prettyErrors: false });
  } catch (error) {
    throw new PlainError(`expected a list of checks in YAML or JSON: ${messageOf(error)}`);
  }
}

function parseQuery(text: string): string {
  const mistake = text.trim() === '' ? 'it is empty' : mistakeIn(text);
  if (mistake) throw new PlainError(mistake);
  return text;
}

function parseInterval(text: string): number {
  const interval = parseDuration(text);
  if (interval < SECOND) throw new PlainError('it must be at least 1s');
  return interval;
}
