import { z } from 'zod';
import { compareText } from './collections.js';
import { objectName } from './fingerprint.js';
import { API_VERSION, listOf, metadataSchema, stringsSchema } from './object.js';
import { isSourceId, type Read, type SourceId } from './reference.js';
import { seenBy, type Content } from './source.js';
import { trialSchema, type Trial } from './trial.js';

/** Changes when digests made before can no longer be compared with those made now. */
export const DIGEST_FORMAT = 1;

/** Pods that started on an earlier revision, which is kept as its difference from the current one. */
export interface Pin {
  pods: ReadonlySet<string>;
  /** The digest that each differing key had then; '' when it was absent. */
  keys: Content;
}

export interface History {
  namespace: string;
  name: string;
  resourceVersion?: string;
  source: SourceId;
  format: number;
  keyId: string;
  /** Absent while the source does not exist. */
  content?: Content;
  pins: Pin[];
  /** Counts the changes recorded. */
  changes: number;
  /** The keys of the last change, digested without regard to the order of their lines. */
  unordered: Content;
  /** Whether the last change did no more than shuffle lines. */
  reordered: boolean;
  trial?: Trial;
}

const contentSchema = stringsSchema.transform((map): Content => new Map(Object.entries(map)));

const specSchema = z.object({
  source: z.custom<SourceId>((value) => typeof value === 'string' && isSourceId(value)),
  format: z.number(),
  keyId: z.string(),
  content: contentSchema.optional(),
  pins: listOf(z.object({ pods: listOf(z.string()).transform((uids) => new Set(uids)), keys: contentSchema })),
  changes: z.number().default(0),
  unordered: contentSchema.prefault({}),
  reordered: z.boolean().default(false),
  trial: trialSchema.optional().catch(undefined),
});

/** A history that cannot be read counts as one of an unknown format, and so becomes a new baseline. */
export const historySchema = z
  .object({ metadata: metadataSchema, spec: z.unknown().optional() })
  .transform(({ metadata: { namespace, name, resourceVersion }, spec }): History => {
    const source: SourceId = name.startsWith('secret-') ? `secret/${name.slice(7)}` : `configmap/${name.slice(10)}`;
    const fields = specSchema.safeParse(spec).data ?? specSchema.parse({ source, format: 0, keyId: '' });
    return { ...fields, namespace, name, resourceVersion };
  });

export function historyName(source: SourceId): string {
  return objectName(source.replace('/', '-'));
}

export function baseline(namespace: string, source: SourceId, keyId: string, content: Content | undefined): History {
  const blank = { pins: [], changes: 0, unordered: new Map(), reordered: false };
  return { namespace, name: historyName(source), source, format: DIGEST_FORMAT, keyId, content, ...blank };
}

/** The same history always gives the same bytes. */
export function historyManifest({ namespace, name, resourceVersion, ...spec }: History): object {
  const sorted = (content: Content): object => Object.fromEntries([...content].sort(([a], [b]) => compareText(a, b)));
  return {
    apiVersion: API_VERSION,
    kind: 'ConfigHistory',
    metadata: { namespace, name, resourceVersion },
    spec: {
      ...spec,
      content: spec.content && sorted(spec.content),
      unordered: sorted(spec.unordered),
      pins: spec.pins.map(({ pods, keys }) => ({ pods: [...pods].sort(), keys: sorted(keys) })),
    },
  };
}

/** The keys in which `then` differs from `now`, as far as these reads can tell. */
export function noticed(reads: readonly Read[], then: Content, now: Content | undefined): string[] {
  return [...then]
    .filter(([key, digest]) => reads.some((read) => seenBy(read, key, digest) !== seenBy(read, key, now?.get(key))))
    .map(([key]) => key);
}

/** The keys of this source that have changed under a pod. A pod with no pin is current. */
export function staleKeys(history: History, uid: string, reads: readonly Read[]): string[] {
  const pin = history.pins.find(({ pods }) => pods.has(uid));
  if (!pin || history.format !== DIGEST_FORMAT) return [];
  const ofSource = reads.filter(({ source }) => source === history.source);
  return noticed(ofSource, pin.keys, history.content);
}

export function pinnedPods(history: History): string[] {
  return history.pins.flatMap(({ pods }) => [...pods]);
}

export function withoutPods(history: History, gone: ReadonlySet<string>): History {
  const pins = history.pins.map(({ pods, keys }) => ({
    keys,
    pods: new Set([...pods].filter((uid) => !gone.has(uid))),
  }));
  return { ...history, pins: pins.filter(({ pods }) => pods.size > 0) };
}
