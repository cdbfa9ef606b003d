import { z } from 'zod';
import { listOf, stringsSchema, type Strings } from './object.js';

const requirementSchema = z.object({
  key: z.string(),
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
  values: listOf(z.string()),
});
export type Requirement = z.output<typeof requirementSchema>;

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
    const found = value !== undefined && (operator.endsWith('In') ? values.includes(value) : true);
    return found === (operator === 'In' || operator === 'Exists');
  });
}

export function formatSelector(selector: Selector): string {
  return selector
    .map(({ key, operator, values }) => {
      if (operator === 'Exists') return key;
      if (operator === 'DoesNotExist') return `!${key}`;
      return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
    })
    .join(',');
}
