/** What an undo writes. */
import { pick, toMerged } from 'es-toolkit/object';
import { attempt } from 'es-toolkit/util';
import { z } from 'zod';
import { sortedUnique } from '../collections.js';
import { LAST_APPLIED, stringsSchema, type Strings } from '../kube/object.js';
import { UNDO_MANAGER, UNDONE } from '../source/revisions.js';
import type { Body, Values } from './snapshot.js';

/** Own keys only: `constructor` is a legal key of a ConfigMap. */
export function valueAt(values: Strings, key: string): string | undefined {
  return Object.hasOwn(values, key) ? values[key] : undefined;
}

export function differingKeys(a: Values, b: Values): string[] {
  const keys = sortedUnique([a, b].flatMap(({ data, binaryData }) => [data, binaryData].flatMap(Object.keys)));
  const differs = (key: string, field: keyof Values): boolean => valueAt(a[field], key) !== valueAt(b[field], key);
  return keys.filter((key) => differs(key, 'data') || differs(key, 'binaryData'));
}

/** A merge patch that holds only for the version of the source that was read. */
export function restoringPatch(source: Body, snapshot: Values, keys: readonly string[], mark: string): object {
  const restored = (field: keyof Values): object => {
    const changed = keys.filter((key) => valueAt(source[field], key) !== valueAt(snapshot[field], key));
    const values = Object.fromEntries(changed.map((key) => [key, valueAt(snapshot[field], key) ?? null]));
    return changed.length > 0 ? { [field]: values } : {};
  };
  const { uid, resourceVersion } = source.metadata;
  return {
    metadata: { uid, resourceVersion, annotations: { [UNDONE]: mark, ...withKeysApplied(source, snapshot, keys) } },
    ...restored('data'),
    ...restored('binaryData'),
  };
}

const lastAppliedSchema = z.looseObject({ data: stringsSchema.nullish(), binaryData: stringsSchema.nullish() });

/**
 * A client-side apply removes only the keys that its annotation lists. So one that comes back is listed there, or the
 * next apply would leave it for good. Only its name counts, and a value could overfill the annotation.
 */
function withKeysApplied(source: Body, snapshot: Values, keys: readonly string[]): Strings {
  const applied = lastAppliedSchema.safeParse(
    attempt((): unknown => JSON.parse(source.metadata.annotations[LAST_APPLIED] ?? ''))[1],
  ).data;
  // It never removes what `stringData` wrote, and would take a `data` that its manifest lacks for a wish to empty it.
  if (!applied || 'stringData' in applied) return {};
  const listed = (['data', 'binaryData'] as const).flatMap((field) => {
    const returned = keys.filter((key) => Object.hasOwn(snapshot[field], key) && !Object.hasOwn(source[field], key));
    return returned.length > 0
      ? [{ [field]: { ...Object.fromEntries(returned.map((key) => [key, ''])), ...applied[field] } }]
      : [];
  });
  return listed.length > 0 ? { [LAST_APPLIED]: JSON.stringify(Object.assign(applied, ...listed)) } : {};
}

const managersSchema = z.array(
  z.looseObject({
    manager: z.string().default(''),
    time: z.string().default(''),
    fieldsV1: z.record(z.string(), z.unknown()).default({}),
  }),
);
const VALUES = ['f:data', 'f:binaryData'];

/**
 * A write takes its keys from their field managers, and the next server-side apply of a fix would fail on that.
 * This patch gives them back. The undo keeps its annotation, and with it the entry that dates the change.
 */
export function releasingPatch(before: Body, after: Body): object | undefined {
  const ours = managersSchema.parse(after.metadata.managedFields).find(({ manager }) => manager === UNDO_MANAGER);
  if (!ours || !VALUES.some((field) => field in ours.fieldsV1)) return undefined;
  const others = managersSchema.parse(before.metadata.managedFields).filter(({ manager }) => manager !== UNDO_MANAGER);
  const writers = others.filter(({ fieldsV1 }) => VALUES.some((field) => field in fieldsV1));
  // An edit that removed the only key has left its writer with no value.
  const candidates = writers.length > 0 ? writers : others;
  const last = candidates.find(({ time }) => candidates.every((other) => other.time <= time));
  const managedFields = [
    ...others.map((one) =>
      one === last ? { ...one, fieldsV1: toMerged(one.fieldsV1, pick(ours.fieldsV1, VALUES)) } : one,
    ),
    { ...ours, fieldsV1: { 'f:metadata': { 'f:annotations': { [`f:${UNDONE}`]: {} } } } },
  ];
  return { metadata: { resourceVersion: after.metadata.resourceVersion, managedFields } };
}
