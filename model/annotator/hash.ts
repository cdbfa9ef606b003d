import { createHash } from 'node:crypto';
import { goJson } from '../manifest/json.js';
import { isFields, type Fields, type Manifest } from '../manifest/objects.js';
import type { Value } from '../manifest/scalars.js';

const BOOKKEEPING = /^((internal|alpha|kustomize)\.)?config\.(kubernetes|k8s)\.io\//;
const SUBSTITUTES: Record<string, string> = { 0: 'g', 1: 'h', 3: 'k', a: 'm', e: 't' };

/** For a ConfigMap or Secret, the hash that kustomize would append to its name. */
export function hashOf({ kind, object }: Pick<Manifest, 'kind' | 'object'>): string {
  const hex = createHash('sha256')
    .update(goJson(essence(kind, object)))
    .digest('hex');
  return hex.slice(0, 10).replace(/[013ae]/g, (digit) => SUBSTITUTES[digit] ?? digit);
}

function essence(kind: string, object: Fields): Value {
  const data = object.data ?? '';
  const ifMap = (key: string): Fields => (isFields(object[key]) ? { [key]: object[key] } : {});
  if (kind === 'ConfigMap') return { kind, name: '', data, ...ifMap('binaryData') };
  if (kind === 'Secret') return { kind, name: '', data, type: object.type ?? '', ...ifMap('stringData') };
  return withoutHashes({ ...object, status: null }) ?? {};
}

/** Leaves out all that annotating adds, the maps made on the way included, so that an object can carry its own hash. */
function withoutHashes(value: Value, key = ''): Value | undefined {
  if (Array.isArray(value)) return value.map((item) => withoutHashes(item) ?? {});
  if (!isFields(value)) return value ?? undefined;
  const present = Object.entries(value).filter(([, inner]) => inner !== null);
  const kept = present.flatMap(([name, inner]): [string, Value][] => {
    const rest = BOOKKEEPING.test(name) || name.includes('/hash-') ? undefined : withoutHashes(inner, name);
    return rest === undefined ? [] : [[name, rest]];
  });
  const isHollow = kept.length === 0 && (present.length > 0 || /(annotations|labels|metadata)$/i.test(key));
  return isHollow ? undefined : Object.fromEntries(kept);
}
