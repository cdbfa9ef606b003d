import { builtInKind } from '../kube/kind-order.js';
import { isFields, type Fields } from '../manifest/objects.js';
import { child } from '../manifest/patch.js';
import type { Value } from '../manifest/scalars.js';
import type { Identity } from './result.js';
import { fieldsAt, SERVER_FIELDS, without } from './set.js';

/** The fields in which the server's dry run differs from the live object. */
export function changedFields(live: Fields, next: Fields): string[] {
  return [...differences(comparable(live), comparable(next), '')];
}

function comparable(object: Fields): Fields {
  const metadata = without(fieldsAt(object, 'metadata'), 'managedFields', ...SERVER_FIELDS);
  return { ...without(object, 'status'), metadata: { annotations: {}, labels: {}, ...metadata } };
}

function* differences(a: Value | undefined, b: Value | undefined, path: string): Generator<string> {
  if (isFields(a) && isFields(b)) {
    for (const key of new Set([...Object.keys(a), ...Object.keys(b)]))
      yield* differences(child(a, key), child(b, key), path ? `${path}.${key}` : key);
  } else if (Array.isArray(a) && Array.isArray(b) && a.length === b.length) {
    for (const [index, item] of a.entries()) yield* differences(item, b[index], `${path}[${index}]`);
  } else if (a !== b) {
    yield path;
  }
}

/** Whether a workload's controller answers this change with new pods. */
export function rollsPods(identity: Identity, next: Fields, fields: readonly string[]): boolean {
  const spec = fieldsAt(next, 'spec');
  const isHeld = spec.paused === true || fieldsAt(spec, 'updateStrategy').type === 'OnDelete';
  const rolls = /^(Deployment|StatefulSet|DaemonSet)$/.test(builtInKind(identity) ?? '');
  return rolls && !isHeld && fields.some((field) => field.startsWith('spec.template.'));
}
