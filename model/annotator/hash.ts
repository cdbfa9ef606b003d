import { createHash } from 'node:crypto';
import { writeGoJson } from '../manifest/json.js';
import { isFields, type Fields, type Manifest } from '../manifest/objects.js';
import type { Value } from '../manifest/scalars.js';

const BOOKKEEPING = /^((internal|alpha|kustomize)\.)?config\.(kubernetes|k8s)\.io\//;
const SUBSTITUTES: Record<string, string> = { 0: 'g', 1: 'h', 3: 'k', a: 'm', e: 't' };

/** For a ConfigMap or Secret, the hash that kustomize would append to its name. */
export function hashOf({ kind, object }: Pick<Manifest, 'kind' | 'object'>): string {
  const hash = createHash('sha256');
  writeGoJson(essence(kind, object), (chunk) => hash.update(chunk));
  const hex = hash.digest('hex');
  return hex.slice(0, 10).replace(/[013ae]/g, (digit) => SUBSTITUTES[digit] ?? digit);
}

function essence(kind: string, object: Fields): Value {
  const data = object.data ?? '';
  const ifMap = (key: string): Fields => (isFields(object[key]) ? { [key]: object[key] } : {});
  if (kind === 'ConfigMap') return { kind, name: '', data, ...ifMap('binaryData') };
  if (kind === 'Secret') return { kind, name: '', data, type: object.type ?? '', ...ifMap('stringData') };
  return withoutHashes({ ...object, status: null }) ?? {};
}

/**
 * Leaves out all that annotating adds, the maps made on the way included, so that an object can carry its own hash.
 * A part that loses nothing is not copied.
 */
function withoutHashes(value: Value, key = ''): Value | undefined {
  if (Array.isArray(value)) {
    const items = value.map((item) => withoutHashes(item) ?? {});
    return items.every((item, index) => item === value[index]) ? value : items;
  }
  if (!isFields(value)) return value ?? undefined;
  const names = Object.keys(value);
  const rests = names.map((name) =>
    BOOKKEEPING.test(name) || name.includes('/hash-') ? undefined : withoutHashes(value[name] ?? null, name),
  );
  const isHollow =
    rests.every((rest) => rest === undefined) &&
    (names.some((name) => value[name] !== null) || /(annotations|labels|metadata)$/i.test(key));
  if (isHollow) return undefined;
  if (names.every((name, index) => rests[index] === value[name])) return value;
  return Object.fromEntries(names.flatMap((name, index) => (rests[index] === undefined ? [] : [[name, rests[index]]])));
}
