import { isRecord } from '../collections.js';
import { PlainError } from '../errors.js';
import { YamlFile } from './document.js';
import type { Fields } from './objects.js';
import type { Value } from './scalars.js';

/** Compact JSON as Go writes it: keys in the order of their UTF-8 bytes, HTML characters escaped, integers exact. */
export function goJson(value: Value): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'bigint') return value.toString();
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(goJson).join(',')}]`;
  const members = Object.entries(value).sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
  return `{${members.map(([key, member]) => `${quote(key)}:${goJson(member)}`).join(',')}}`;
}

function quote(text: string): string {
  return JSON.stringify(text).replace(
    /[<>&\u2028\u2029]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Reads a JSON object without rounding its integers. The slower reader is needed only where there are long ones. */
export function parseExactly(json: string): Fields {
  const [exact] = /[:,[]-?\d{16,}[,\]}]/.test(json) ? new YamlFile('an object', json).documents() : [];
  try {
    const value: unknown = exact?.value ?? JSON.parse(json);
    if (isRecord(value)) return value as Fields;
  } catch {
    // The parser's own message quotes its input, which may be a Secret.
  }
  throw new PlainError('an object is not valid JSON');
}
