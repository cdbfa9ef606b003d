import { z } from 'zod';
import { compareText } from '../collections.js';
import { objectName } from '../fingerprint.js';
import { API_VERSION, listOf, metadataSchema, stringsSchema, timeSchema } from '../kube/object.js';
import { isSourceId, sourceIdSchema, type Read, type SourceId } from '../kube/reference.js';
import type { Coverage } from '../status/control.js';
import { formatTime } from '../text.js';
import { changeRequestSchema, type ChangeRequest } from './change-request.js';
import { revisionLogSchema, type RevisionLog } from './revisions.js';
import { seenBy, type Content } from './source.js';
import { canaryStatusSchema, type CanaryStatus } from './trial.js';
import { versionsSchema, type Versions } from './versions.js';

/** Changes when digests made before can no longer be compared with those made now. */
export const DIGEST_FORMAT = 1;

/** Pods that started on an earlier revision, which is kept as its difference from the current one. */
export interface Pin {
  pods: ReadonlySet<string>;
  /** The digest that each differing key had then; '' when it was absent. */
  keys: Content;
}

/** The last change of a key. */
export interface Edit {
  /** The number of that change. */
  change: number;
  at: number;
  /** The digest that it had until then, and since when. */
  was: string;
  since?: number;
  /** The field manager that made it. */
  writer?: string;
}

export interface History {
  namespace: string;
  name: string;
  resourceVersion?: string;
  source: SourceId;
  format: number;
  keyId: string;
  /** What pods are to run. It is the source's, unless that is withdrawn, and absent while the source does not exist. */
  content?: Content;
  /** The source's resourceVersion when it last had this content, or '' while it is absent. Readers have no digest key. */
  sourceVersion?: string;
  /** The field manager that made the last change. */
  writer?: string;
  /** The operator that owns the source, for when that is gone or may not be read. */
  operator?: string;
  /** The source was immutable when it was last seen. */
  immutable?: boolean;
  /** When an immutable source was deleted or made anew. Nodes may go on serving what it held. */
  replacedAt?: number;
  pins: Pin[];
  /** Of a SecretProviderClass: all the versions that each pod was last seen to mount. */
  mounts?: Pin[];
  edits: ReadonlyMap<string, Edit>;
  /** Counts the changes recorded. */
  changes: number;
  /** The keys of the last change, digested without regard to the order of their lines. */
  unordered: Content;
  /** Whether the last change did no more than shuffle lines. */
  reordered: boolean;
  trial?: CanaryStatus;
  requests?: ChangeRequest[];
  /** Only while rollback or versioned config is on. */
  revisionLog?: RevisionLog;
  versions?: Versions;
}

const contentSchema = stringsSchema.transform((map): Content => new Map(Object.entries(map)));

const editSchema = z.object({
  key: z.string(),
  change: z.number().optional(),
  at: timeSchema,
  was: z.string(),
  since: timeSchema.optional(),
  writer: z.string().optional(),
});

const pinSchema = z.object({ pods: listOf(z.string()).transform((uids) => new Set(uids)), keys: contentSchema });

const specSchema = z.object({
  source: sourceIdSchema,
  format: z.number(),
  keyId: z.string(),
  content: contentSchema.optional(),
  sourceVersion: z.string().optional(),
  writer: z.string().optional(),
  operator: z.string().optional(),
  immutable: z.boolean().optional(),
  replacedAt: z.number().optional(),
  pins: listOf(pinSchema),
  mounts: z.array(pinSchema).optional(),
  edits: listOf(editSchema),
  changes: z.number().default(0),
  unordered: contentSchema.prefault({}),
  reordered: z.boolean().default(false),
  trial: canaryStatusSchema.optional().catch(undefined),
  requests: z.array(changeRequestSchema).optional().catch(undefined),
  revisionLog: revisionLogSchema.optional().catch(undefined),
  versions: versionsSchema.optional().catch(undefined),
});

/** A history that cannot be read counts as one of an unknown format, and so becomes a new baseline. */
export const historySchema = z
  .object({ metadata: metadataSchema, spec: z.unknown().optional() })
  .transform(({ metadata: { namespace, name, resourceVersion }, spec }): History => {
    const spelt = name.replace('-', '/');
    const source = isSourceId(spelt) ? spelt : `configmap/${name}`;
    const fields = specSchema.safeParse(spec).data ?? specSchema.parse({ source, format: 0, keyId: '' });
    // An edit that 0.2.0 recorded has no number, and may have been the last.
    const edits = new Map(fields.edits.map(({ key, change = fields.changes, ...edit }) => [key, { change, ...edit }]));
    return { ...fields, edits, namespace, name, resourceVersion };
  });

export function historyName(source: SourceId): string {
  return objectName(source.replace('/', '-'));
}

export function baseline(namespace: string, source: SourceId, keyId: string, content: Content | undefined): History {
  const blank = { pins: [], edits: new Map(), changes: 0, unordered: new Map(), reordered: false };
  return { namespace, name: historyName(source), source, format: DIGEST_FORMAT, keyId, content, ...blank };
}

/** The same history always gives the same bytes. */
export function historyManifest({ namespace, name, resourceVersion, ...spec }: History): object {
  const sorted = (content: Content): object => Object.fromEntries([...content].sort(([a], [b]) => compareText(a, b)));
  const stored = ({ pods, keys }: Pin): object => ({ pods: [...pods].sort(), keys: sorted(keys) });
  return {
    apiVersion: API_VERSION,
    kind: 'ConfigHistory',
    metadata: { namespace, name, resourceVersion },
    spec: {
      ...spec,
      content: spec.content && sorted(spec.content),
      unordered: sorted(spec.unordered),
      pins: spec.pins.map(stored),
      mounts: spec.mounts?.map(stored),
      edits: [...spec.edits]
        .sort(([a], [b]) => compareText(a, b))
        .map(([key, { change, at, was, since, writer }]) => ({
          key,
          change,
          at: formatTime(at),
          was,
          since: since === undefined ? undefined : formatTime(since),
          writer,
        })),
    },
  };
}

/** A digest that matches no value, for a pod that may have read either of two. No later edit makes it current. */
export function inDoubt(...digests: (string | undefined)[]): string {
  return digests.some((digest) => digest?.startsWith('b')) ? 'b?' : 't?';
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

/** When any key last changed, or 0 if that is not known. */
export function lastEditOf({ edits }: History): number {
  return [...edits.values()].reduce((last, { at }) => Math.max(last, at), 0);
}

export function pinnedPods(history: History): string[] {
  return history.pins.flatMap(({ pods }) => [...pods]);
}

export function pinnedCount({ pins }: History): number {
  return pins.reduce((sum, { pods }) => sum + pods.size, 0);
}

export function isPinned({ pins }: History, uid: string): boolean {
  return pins.some(({ pods }) => pods.has(uid));
}

export function withoutPods(history: History, gone: ReadonlySet<string>): History {
  const pins = history.pins.map(({ pods, keys }) => ({
    keys,
    pods: new Set([...pods].filter((uid) => !gone.has(uid))),
  }));
  return { ...history, pins: pins.filter(({ pods }) => pods.size > 0) };
}

export function changesOf(sources: readonly { history: History | undefined }[]): Coverage {
  return Object.fromEntries(sources.flatMap(({ history }) => (history ? [[history.source, history.changes]] : [])));
}

/** What these statuses show between them. One that does not name this history covers it up to its `changedAt`. */
export function coverageOf(
  history: History | undefined,
  shown: { changes?: Coverage; changedAt?: number }[],
): Coverage {
  const entries = shown.flatMap(({ changes = {}, changedAt = 0 }) => {
    const isDated = history && !(history.source in changes) && lastEditOf(history) <= changedAt;
    return Object.entries(isDated ? { ...changes, [history.source]: history.changes } : changes);
  });
  return Object.fromEntries(entries.sort(([, a], [, b]) => a - b));
}
