import { isRecord } from '../collections.js';
import { PlainError } from '../errors.js';
import { YamlFile } from './document.js';
import type { Fields } from './objects.js';
import type { Value } from './scalars.js';

const PARTS_PER_CHUNK = 4096;

/** Compact JSON as Go writes it: keys in the order of their UTF-8 bytes, HTML characters escaped, integers exact. */
export function goJson(value: Value): string {
  const chunks: string[] = [];
  writeGoJson(value, (chunk) => chunks.push(chunk));
  return chunks.join('');
}

/** In chunks, since a string for each small value would weigh many times as much as the whole text. */
export function writeGoJson(root: Value, write: (chunk: string) => void): void {
  const parts: string[] = [];
  const visit = (before: string, value: Value): void => {
    if (parts.length >= PARTS_PER_CHUNK) write(parts.splice(0).join(''));
    if (Array.isArray(value)) {
      parts.push(before, '[');
      value.forEach((item, index) => visit(index > 0 ? ',' : '', item));
      parts.push(']');
    } else if (typeof value === 'object' && value !== null) {
      parts.push(before, '{');
      sortedKeys(value).forEach((key, index) => visit(`${index > 0 ? ',' : ''}${quote(key)}:`, value[key] ?? null));
      parts.push('}');
    } else if (typeof value === 'string') parts.push(before, quote(value));
    else parts.push(before, typeof value === 'bigint' ? value.toString() : JSON.stringify(value));
  };
  visit('', root);
  write(parts.join(''));
}

/** JavaScript's own order is that of UTF-8, but for surrogates. */
function sortedKeys(fields: Fields): string[] {
  const keys = Object.keys(fields);
  return keys.some((key) => /[\ud800-\udfff]/.test(key))
    ? keys.sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)))
    : keys.sort();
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
