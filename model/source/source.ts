import { createHmac } from 'node:crypto';
import { z } from 'zod';
import { deployOrderOf } from '../kube/deploy-order.js';
import { metadataSchema, ourAnnotations, stringsSchema, type Strings } from '../kube/object.js';
import { operatorOfSource } from '../kube/operator.js';
import type { Read, SourceId, SourceKind } from '../kube/reference.js';
import { isHealthEntry, managedFieldsSchema, reportOn, withoutReport, type HealthReport } from './health-report.js';

/**
 * Each key of a source with the digest of its value. A digest starts with `t` when an environment variable
 * can carry the value, and with `b` for binaryData, which only volumes read.
 */
export type Content = ReadonlyMap<string, string>;

/** A ConfigMap or Secret without its values. */
export interface Source {
  namespace: string;
  name: string;
  id: SourceId;
  uid: string;
  resourceVersion: string;
  annotations: Strings;
  operator?: string;
  /** It goes when some other object does. */
  isOwned: boolean;
  immutable: boolean;
  deployOrder?: number;
  /** Names the key that the digests were made with. */
  keyId: string;
  content: Content;
  /** The second of its last write by the server's clock, if the server kept it. */
  writtenAt?: number;
  /** The same, of those who have written its values. */
  valuesWrittenAt?: number;
  createdAt?: number;
  /** Our verdict. No other field shows a trace of it, so that nothing takes it for news. */
  report?: HealthReport;
}

const rawSchema = z.object({
  metadata: metadataSchema.extend({ managedFields: managedFieldsSchema }),
  immutable: z.boolean().nullish(),
  data: stringsSchema.nullish(),
  binaryData: stringsSchema.nullish(),
  stringData: stringsSchema.nullish(),
});

/** Digests are keyed, so that whoever reads one cannot test guesses of a password against it. */
export class Digester {
  readonly keyId: string;

  constructor(private readonly key: Uint8Array) {
    this.keyId = this.digest('key id', '');
  }

  parse(kind: SourceKind, raw: unknown): Source {
    const object = rawSchema.parse(raw);
    const { namespace, name, uid, resourceVersion, annotations, managedFields, creationTimestamp } = object.metadata;
    const writes = managedFields.flatMap((entry) =>
      entry.time && !isHealthEntry(entry) ? { at: Date.parse(entry.time), fields: entry.fieldsV1 } : [],
    );
    const times = writes.map(({ at }) => at);
    const valueTimes = writes.filter(({ fields }) => ownsValues(fields)).map(({ at }) => at);
    return {
      namespace,
      name,
      id: `${kind}/${name}`,
      uid,
      resourceVersion,
      annotations: withoutReport(ourAnnotations(annotations)),
      operator: operatorOfSource(object.metadata.ownerReferences),
      isOwned: object.metadata.ownerReferences.length > 0,
      immutable: object.immutable ?? false,
      deployOrder: deployOrderOf(annotations),
      keyId: this.keyId,
      content: new Map(values(kind, object).map(([key, form, value]) => [key, form + this.digest(key, value)])),
      writtenAt: times.length > 0 ? Math.max(...times) : undefined,
      valuesWrittenAt: valueTimes.length > 0 ? Math.max(...valueTimes) : undefined,
      createdAt: creationTimestamp ?? undefined,
      report: reportOn(object.metadata),
    };
  }

  /** For the versions of secrets, which some stores make from the value. */
  contentOf(values: Strings): Content {
    return new Map(Object.entries(values).map(([key, value]) => [key, `t${this.digest(key, value)}`]));
  }

  /** Digests that ignore the order of lines, to recognise a producer that only shuffles them. */
  unordered(kind: SourceKind, raw: unknown, keys: ReadonlySet<string>): Content {
    const sorted = (value: Buffer | string): string => value.toString().split(/\r?\n/).sort().join('\n');
    return new Map(
      values(kind, rawSchema.parse(raw))
        .filter(([key]) => keys.has(key))
        .map(([key, , value]) => [key, this.digest(key, sorted(value))]),
    );
  }

  /** Vouches for a JSON value. JSON has no NUL and every digest's input has one, so no source can be made to yield it. */
  seal(value: unknown): string {
    return createHmac('sha256', this.key).update(JSON.stringify(value)).digest().toString('hex', 0, 12);
  }

  private digest(key: string, value: Buffer | string): string {
    return createHmac('sha256', this.key).update(`${key}\0`).update(value).digest().toString('base64url', 0, 12);
  }
}

function ownsValues(fields: object = {}): boolean {
  return ['f:data', 'f:binaryData', 'f:stringData'].some((field) => field in fields);
}

type Value = [key: string, form: 't' | 'b', value: Buffer | string];

function values(kind: SourceKind, { data, binaryData, stringData }: z.output<typeof rawSchema>): Value[] {
  const each = (map: Strings | null | undefined, form: 't' | 'b', encoded: boolean): Value[] =>
    Object.entries(map ?? {}).map(([key, value]) => [key, form, encoded ? Buffer.from(value, 'base64') : value]);
  return [...each(data, 't', kind === 'secret'), ...each(binaryData, 'b', true), ...each(stringData, 't', false)];
}

export function changedKeys(before: Content, after: Content): string[] {
  return [...new Set([...before.keys(), ...after.keys()])].filter((key) => before.get(key) !== after.get(key)).sort();
}

/** What this read makes of a key: '' when the key is absent or out of its sight. */
export function seenBy(read: Read, key: string, digest = ''): string {
  if (read.keys && !read.keys.includes(key)) return '';
  return read.via === 'env' && digest.startsWith('b') ? '' : digest.slice(1);
}

/** Names what would keep a pod with this read from starting. No content means no source. */
export function lacking(read: Read, content: Content | undefined): string[] {
  if (!read.needs) return [];
  if (!content) return [read.source];
  const isMissing = (key: string): boolean => seenBy({ ...read, keys: undefined }, key, content.get(key)) === '';
  return read.needs.filter(isMissing).map((key) => `key ${key} of ${read.source}`);
}

/** No content means no source, which is not the same as an empty one. */
export function sameContent(a: Content | undefined, b: Content | undefined): boolean {
  return a && b ? a.size === b.size && [...a].every(([key, digest]) => b.get(key) === digest) : a === b;
}
