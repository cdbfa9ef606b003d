import { z } from 'zod';
import { PlainError } from '../errors.js';
import { rankOf } from '../kube/kind-order.js';
import { GROUP, LAST_APPLIED, nameOf } from '../kube/object.js';
import { goJson } from '../manifest/json.js';
import { isFields, placeOf, type Fields, type Manifest } from '../manifest/objects.js';
import { identityOf } from './result.js';

/** On every object that a set applies: `NAMESPACE/NAME` of the set. */
export const SET_ANNOTATION = `${GROUP}/set`;
const MOST_OBJECTS = 5000;

export const setNameSchema = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'a name has up to 63 lower-case letters, digits and dashes');

const memberSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  /** Passed over if the kind turns out to have none. */
  namespace: z.string(),
  name: z.string(),
  /** The body to send, as text, so that no field is dropped and no number rounded. It names no namespace. */
  json: z.string(),
});
export type SetMember = z.output<typeof memberSchema>;

/** All that decides what an apply does is staged with it, so that reaching Temporal is no way to change any of it. */
export const stagedSetSchema = z
  .object({
    format: z.literal(1),
    name: setNameSchema,
    /** In the namespace where the set is staged. */
    serviceAccount: z.string().optional(),
    dryRun: z.boolean(),
    force: z.boolean(),
    prune: z.boolean(),
    wait: z.boolean(),
    timeout: z.number().positive(),
    /** How the user's webhooks say that a field is immutable. */
    wordings: z.array(z.string().min(1)),
    /** Kinds that count as ready as soon as they are written. */
    skipWait: z.array(z.string()).default([]),
    /** The set is removed. It then has no members, and all that it had is pruned. */
    isDeletion: z.boolean().default(false),
    members: z.array(memberSchema).max(MOST_OBJECTS),
  })
  .refine(({ members, isDeletion }) => isDeletion === (members.length === 0));
export type StagedSet = z.output<typeof stagedSetSchema>;

/** In the order in which they are applied. `owner` is the value of the set's annotation. */
export function membersOf(manifests: readonly Manifest[], namespace: string, owner: string): SetMember[] {
  if (manifests.length > MOST_OBJECTS) throw new PlainError(`A set may have at most ${MOST_OBJECTS} objects.`);
  const seen = new Map<string, Manifest>();
  return manifests
    .map((manifest) => {
      const { apiVersion, kind, name } = manifest;
      if (!/^[^/%]{1,253}$/.test(name) || /^\.\.?$/.test(name))
        throw new PlainError(`${placeOf(manifest)}: this ${kind} needs a valid metadata.name`);
      const member = {
        apiVersion,
        kind,
        namespace: manifest.namespace || namespace,
        name,
        json: bodyOf(manifest, owner),
      };
      const twin = seen.get(identityOf(member));
      if (twin) throw new PlainError(`${placeOf(manifest)}: ${nameOf(manifest)} is also at ${placeOf(twin)}`);
      seen.set(identityOf(member), manifest);
      return member;
    })
    .sort((a, b) => rankOf(a) - rankOf(b));
}

export function fieldsAt(object: Fields, key: string): Fields {
  const value = object[key];
  return isFields(value) ? value : {};
}

export function without(object: Fields, ...keys: string[]): Fields {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
}

/** What the server sets, and an exported object still carries. */
export const SERVER_FIELDS = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
];

function bodyOf(manifest: Manifest, owner: string): string {
  const { annotations = null } = fieldsAt(manifest.object, 'metadata');
  if (annotations !== null && !isFields(annotations))
    throw new PlainError(`${placeOf(manifest)}: metadata.annotations is not a map`);
  return goJson(annotated(declaredPart(manifest.object), SET_ANNOTATION, owner));
}

/** What a manifest asks for, without all that an exported object brings along. */
export function declaredPart(object: Fields): Fields {
  const metadata = without(fieldsAt(object, 'metadata'), 'namespace', 'managedFields', ...SERVER_FIELDS);
  const annotations = without(fieldsAt(metadata, 'annotations'), LAST_APPLIED);
  const body = { ...without(object, 'status'), metadata: { ...metadata, annotations } };
  return object.kind === 'Secret' && object.apiVersion === 'v1' ? withoutStringData(body) : body;
}

export function annotated(object: Fields, key: string, value: string): Fields {
  const metadata = fieldsAt(object, 'metadata');
  return { ...object, metadata: { ...metadata, annotations: { ...fieldsAt(metadata, 'annotations'), [key]: value } } };
}

/** Server-side apply never removes a key that came as `stringData`. Anything malformed is left for the server to name. */
function withoutStringData(secret: Fields): Fields {
  const entries = Object.entries(fieldsAt(secret, 'stringData'));
  const encoded = entries.flatMap(([key, text]): [string, string][] =>
    typeof text === 'string' ? [[key, Buffer.from(text).toString('base64')]] : [],
  );
  if (entries.length === 0 || encoded.length < entries.length) return secret;
  return { ...without(secret, 'stringData'), data: { ...fieldsAt(secret, 'data'), ...Object.fromEntries(encoded) } };
}
