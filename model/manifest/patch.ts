import { isFields } from './objects.js';
import type { Value } from './scalars.js';

export type Path = readonly (string | number)[];

/** Changes to a value, by key or index: a string sets the entry, null removes it, and a patch goes deeper. */
export type Patch = Map<string | number, Patch | string | null>;

/** Makes the patch reach this path, and returns its part there. */
export function patchAt(patch: Patch, path: Path): Patch {
  return path.reduce((outer, step) => {
    const inner = outer.get(step);
    if (inner instanceof Map) return inner;
    const made: Patch = new Map();
    outer.set(step, made);
    return made;
  }, patch);
}

export function child(value: Value | undefined, step: string | number): Value | undefined {
  if (Array.isArray(value)) return typeof step === 'number' ? value[step] : undefined;
  return isFields(value) && Object.hasOwn(value, step) ? value[step] : undefined;
}

export function valueAt(value: Value | undefined, path: Path): Value | undefined {
  return path.reduce(child, value);
}

export function patched(value: Value | undefined, change: Patch | string): Value {
  if (typeof change === 'string') return change;
  if (Array.isArray(value))
    return value.map((item, index) => (change.has(index) ? patched(item, change.get(index) ?? '') : item));
  const entries = new Map(Object.entries(isFields(value) ? value : {}));
  for (const [key, inner] of change) {
    if (inner === null) entries.delete(String(key));
    else entries.set(String(key), patched(child(value, key), inner));
  }
  return Object.fromEntries(entries);
}
