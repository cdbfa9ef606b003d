import { createHash } from 'node:crypto';

/** A short, stable name for a JSON value. Not for secrets: it is unkeyed. */
export function fingerprint(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
}

/** Turns any text into a valid object name, unchanged where it is one already and otherwise free of collisions. */
export function objectName(text: string): string {
  if (text.length <= 253 && /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/.test(text)) return text;
  const stem = text.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  return `${stem.slice(0, 200)}-${fingerprint(text)}`.replace(/^-+/, '');
}
