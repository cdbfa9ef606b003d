/** The API server's AdmissionReview, and our answer to it. Nothing here does I/O. */
import { z } from 'zod';
import { isRecord } from '../../model/collections.js';

export interface PodReview {
  namespace: string;
  pod: unknown;
  dryRun: boolean;
}

export interface PatchOperation {
  op: 'add' | 'replace';
  path: string;
  value: unknown;
}

/** Decides what a new pod gets. Once the signal has aborted, the pod has been let through unchanged. */
export type Mutate = (review: PodReview, signal: AbortSignal) => Promise<PatchOperation[]>;

/** A refusal never quotes the request, since a pod's variables may hold a password. */
export type Review =
  ({ type: 'pod'; uid: string } & PodReview) | { type: 'probe'; uid: string } | { type: 'refused'; cause: string };

/** The API server's own limit on a request, and twice what etcd stores by default. */
export const MAX_BYTES = 3 * 1024 * 1024;
/** A pod with its managed fields is about 15 levels deep. */
export const MAX_DEPTH = 64;

const ENVELOPE = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' } as const;

const reviewSchema = z.object({
  apiVersion: z.literal(ENVELOPE.apiVersion),
  kind: z.literal(ENVELOPE.kind),
  request: z.object({
    uid: z.string().min(1).max(128),
    kind: z.object({ group: z.literal('').optional(), kind: z.enum(['Pod', 'ConfigMap']) }),
    operation: z.literal('CREATE'),
    namespace: z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/),
    dryRun: z.boolean().default(false),
    object: z.custom<Record<string, unknown>>(isRecord),
  }),
});
const placeSchema = z.object({ metadata: z.object({ namespace: z.string().optional() }) });

export function parseReview(text: string): Review {
  if (isTooDeep(text)) return refused(`it is nested more than ${MAX_DEPTH} levels deep`);
  const { data, error } = reviewSchema.safeParse(parseJson(text));
  if (error) {
    const field = error.issues[0]?.path.join('.');
    return refused(field ? `its ${field} is missing or wrong` : 'it is not a JSON object');
  }
  const { uid, kind, namespace, dryRun, object } = data.request;
  const metadata = placeSchema.safeParse(object).data?.metadata;
  if (!metadata) return refused('its object has no valid metadata');
  if (metadata.namespace && metadata.namespace !== namespace)
    return refused('its object names another namespace than the request');
  if (kind.kind === 'Pod') return { type: 'pod', uid, namespace, pod: object, dryRun };
  return dryRun ? { type: 'probe', uid } : refused('it is for neither a pod nor a probe');
}

/** The webhook never denies. */
export function allow(uid: string, patch: PatchOperation[]): string {
  const change = patch.length > 0 && {
    patchType: 'JSONPatch',
    patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
  };
  return JSON.stringify({ ...ENVELOPE, response: { uid, allowed: true, ...change } });
}

function refused(cause: string): Review {
  return { type: 'refused', cause };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** It goes by the text, so that millions of brackets are never built into objects. */
function isTooDeep(text: string): boolean {
  let depth = 0;
  let isInString = false;
  for (let at = 0; at < text.length && depth <= MAX_DEPTH; at++) {
    const character = text[at];
    if (character === '"') isInString = !isInString;
    else if (isInString) at += character === '\\' ? 1 : 0;
    else if (character === '{' || character === '[') depth++;
    else if (character === '}' || character === ']') depth--;
  }
  return depth > MAX_DEPTH;
}
