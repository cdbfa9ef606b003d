import { z } from 'zod';
import { PlainError } from '../errors.js';
import { listOf, stringsSchema, type Strings } from './object.js';

const requirementSchema = z
  .object({
    key: z.string(),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: listOf(z.string()),
  })
  .refine(
    ({ operator, values }) => operator.endsWith('In') === values.length > 0,
    'In and NotIn need values, and Exists and DoesNotExist take none',
  );
export interface Requirement {
  key: string;
  operator: z.output<typeof requirementSchema>['operator'] | '>' | '<';
  values: string[];
}

/** Every requirement must hold, so the empty selector matches everything. */
export type Selector = readonly Requirement[];

export function equalTo(labels: Strings): Selector {
  return Object.entries(labels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
}

export const selectorSchema = z
  .strictObject({ matchLabels: stringsSchema.default({}), matchExpressions: listOf(requirementSchema) })
  .transform(({ matchLabels, matchExpressions }): Selector => [...equalTo(matchLabels), ...matchExpressions]);

export function selects(selector: Selector, labels: Strings = {}): boolean {
  return selector.every(({ key, operator, values }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === '>' || operator === '<')
      return (
        /^-?\d+$/.test(value ?? '') && Math.sign(Number(value) - Number(values[0])) === (operator === '>' ? 1 : -1)
      );
    const found = value !== undefined && (operator.endsWith('In') ? values.includes(value) : true);
    return found === (operator === 'In' || operator === 'Exists');
  });
}

export function formatSelector(selector: Selector): string {
  return selector
    .map(({ key, operator, values }) => {
      if (operator === 'Exists') return key;
      if (operator === 'DoesNotExist') return `!${key}`;
      if (operator === '>' || operator === '<') return `${key}${operator}${values.join()}`;
      return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
    })
    .join(',');
}

const MOST_CHARACTERS = 4096;
const KEY = String.raw`(?:[a-z0-9][-.a-z0-9]*/)?[A-Za-z0-9][-.\w]*`;
const VALUE = /^(?:[A-Za-z0-9][-.\w]*)?$/;
const TERM = new RegExp(String.raw`^(?:! *(${KEY})|(${KEY})(?: *(==?|!=|>|<)(.*)| +(in|notin) *\((.*)\))?)$`);

/** Reads what `kubectl -l` takes: `a=b`, `a!=b`, `a in (b,c)`, `a notin (b)`, `a`, `!a` and `a>1`, joined by commas. */
export function parseSelector(text: string): Selector {
  if (text.length > MOST_CHARACTERS) throw new PlainError(`a selector may have at most ${MOST_CHARACTERS} characters`);
  return text.trim() === '' ? [] : text.split(/,(?![^(]*\))/).map((term) => parseRequirement(term.trim()));
}

function parseRequirement(term: string): Requirement {
  const [, absent, key, sign, value, word, list] = TERM.exec(term) ?? [];
  if (absent !== undefined) return { key: absent, operator: 'DoesNotExist', values: [] };
  const values = (value === undefined ? (list?.split(',') ?? []) : [value]).map((one) => one.trim());
  const isComparison = sign === '>' || sign === '<';
  if (key === undefined || !values.every((one) => (isComparison ? /^\d+$/ : VALUE).test(one)))
    throw new PlainError(`${JSON.stringify(term)} is not a requirement such as app=web, tier in (a,b) or !canary`);
  if (isComparison) return { key, operator: sign, values };
  return { key, operator: sign === '!=' || word === 'notin' ? 'NotIn' : (sign ?? word) ? 'In' : 'Exists', values };
}
