import { isFields, type Fields } from '../manifest/objects.js';
import type { Value } from '../manifest/scalars.js';
import { truncate } from '../text.js';
import { fieldsAt } from './set.js';

/** The API server's "no". */
export interface Refusal {
  code: number;
  message: string;
  causes: { field: string; message: string }[];
}

/** Anchored, since a message can quote the user's value, and that could say anything. */
const IMMUTABLE = [
  /^Invalid value: .*: ([\w. ]*\bis immutable|cannot change roleRef|may not change once set)\.?$/s,
  /^Forbidden: field is immutable/,
  /^Forbidden: (updates to statefulset spec for fields other than|pod updates may not change fields other than)/,
  /^Forbidden: updates to \w+ are forbidden/,
  /^Forbidden: [\w.]+ is immutable after creation/,
  /^Forbidden: may not be changed in an update/,
];

/** Whether immutability is all that the server objects to. A webhook often answers 400, with no list of causes. */
export function isImmutability({ code, message, causes }: Refusal, wordings: readonly string[]): boolean {
  if (code !== 422 && code !== 400) return false;
  const isWorded = (text: string): boolean => wordings.some((wording) => text.includes(wording));
  if (causes.length === 0) return isWorded(message);
  return causes.every((cause) => IMMUTABLE.some((known) => known.test(cause.message)) || isWorded(cause.message));
}

export function refusedFields({ causes }: Refusal): string[] {
  return [...new Set(causes.map(({ field }) => field).filter(Boolean))];
}

/**
 * The manifest without the nulls that the server objects to, if there are any. Only the server knows where a custom
 * resource takes null for a value. It drops the others from what kubectl sends, but refuses them in a server-side apply.
 */
export function withoutRefusedNulls(manifest: Fields, refusal: Refusal): Fields | undefined {
  const refused = new Set(refusedFields(refusal));
  let dropped = 0;
  const inValue = (value: Value, path: string): Value => {
    if (Array.isArray(value)) return value.map((item, index) => inValue(item, `${path}[${index}]`));
    return isFields(value) ? inFields(value, `${path}.`) : value;
  };
  const inFields = (fields: Fields, prefix: string): Fields => {
    const kept = Object.entries(fields).filter(([key, value]) => value !== null || !refused.has(prefix + key));
    dropped += Object.keys(fields).length - kept.length;
    return Object.fromEntries(kept.map(([key, value]) => [key, inValue(value, prefix + key)]));
  };
  const mended = inFields(manifest, '');
  return dropped > 0 ? mended : undefined;
}

/** The server's words, short of any value of these ConfigMaps or Secrets, and of any dump of a whole structure. */
export function wordsOf({ message, causes }: Refusal, ...objects: (Fields | undefined)[]): string {
  const parts =
    causes.length > 0
      ? causes.map((cause) => [cause.field, cause.message].filter(Boolean).join(': '))
      : // Server-side apply gives each fault of a manifest a line.
        message.replace(/ errors:\n +(?=\.)/, ' ').split(/\n +(?=\.)/);
  const values = objects.flatMap((object) => (object ? valuesOf(object) : []));
  const cleaned = parts.map((part) =>
    values
      .reduce((text, value) => text.replaceAll(value, '…'), part)
      .replace(/^patch: Invalid value: ".*[}\]]": /s, '')
      .replace(/Invalid value: [^"\d].*[}\]]: /s, '')
      .replace(/, got &value\..*/s, '')
      .replace(/\n.*/s, ''),
  );
  return `${truncate(cleaned.join('; '), 600).replace(/\.$/, '')}.`;
}

function valuesOf(object: Fields): string[] {
  if (object.kind !== 'ConfigMap' && object.kind !== 'Secret') return [];
  const texts = ['data', 'stringData', 'binaryData']
    .flatMap((key) => Object.values(fieldsAt(object, key)))
    .flatMap((value) => (typeof value === 'object' ? [] : String(value)))
    .flatMap((text) => [text, JSON.stringify(text).slice(1, -1), Buffer.from(text, 'base64').toString()]);
  // Anything shorter would also blot out parts of the server's own words.
  return texts.filter((text) => text.length >= 4).sort((a, b) => b.length - a.length);
}
