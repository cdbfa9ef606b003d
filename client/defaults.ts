import { UsageError } from '../model/errors.js';

export const DEFAULT_CLUSTER = 'default';
export const DEFAULT_SYSTEM_NAMESPACE = 'rollkeeper-system';

/** For names that become part of workflow ids, queries and object names. */
export function parseLabel(text: string): string {
  if (/^[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$/.test(text)) return text;
  throw new UsageError(
    `${JSON.stringify(text)} is not a name of up to 63 letters, digits, dots, dashes and underscores.`,
  );
}
