import { z } from 'zod';
import { isRecord } from '../collections.js';
import { LAST_APPLIED, listOf } from '../kube/object.js';
import { parseExactly } from '../manifest/json.js';
import { isFields, type Fields } from '../manifest/objects.js';
import { child, valueAt } from '../manifest/patch.js';
import type { Value } from '../manifest/scalars.js';
import { declaredPart } from './set.js';

/** Not the restarts' manager, or each would remove the other's fields. */
export const FIELD_MANAGER = 'rollkeeper-apply';

const entriesSchema = listOf(
  z.object({
    manager: z.string().default(''),
    operation: z.string().default(''),
    fieldsV1: z.custom<Fields>(isRecord).default({}),
  }),
);
type Entry = z.output<typeof entriesSchema>[number];

/**
 * `ours` and `kubectl` applied the manifest before this one. A `peer` applies fields of its own and means to keep
 * them. A `writer` only happened to write them: `kubectl create`, `kubectl edit`, Helm, most controllers.
 */
type Role = 'ours' | 'kubectl' | 'peer' | 'writer';

function roleOf({ manager, operation }: Entry): Role {
  if (operation !== 'Apply' || manager === 'helm') return 'writer';
  return manager === FIELD_MANAGER ? 'ours' : manager === 'kubectl' ? 'kubectl' : 'peer';
}

/** What one manager holds at one place of an object, in the form of `fieldsV1`. */
interface Claim {
  role: Role;
  fields: Fields;
}

/** Who holds one place of a live object, by its `managedFields` and by kubectl's record of its last manifest. */
export class Ownership {
  private constructor(
    private readonly claims: Claim[],
    private readonly lastApplied: Value | undefined,
  ) {}

  static of(live: Fields): Ownership {
    const entries = entriesSchema.parse(valueAt(live, ['metadata', 'managedFields']));
    return new Ownership(
      entries.map((entry) => ({ role: roleOf(entry), fields: entry.fieldsV1 })),
      lastAppliedOf(live),
    );
  }

  field(name: string): Ownership {
    return this.descend((fields) => child(fields, `f:${name}`), child(this.lastApplied, name));
  }

  /** Of an entry of the live list at this place. */
  entry(live: Value): Ownership {
    const names = (step: string): boolean => /^[kv]:/.test(step) && this.isSameEntry(parseStep(step), live);
    return this.descend(
      (fields) => Object.entries(fields).find(([step]) => names(step))?.[1],
      Array.isArray(this.lastApplied) ? this.lastApplied.find((one) => this.isSameEntry(one, live)) : undefined,
    );
  }

  /** Whether an entry of a manifest's list stands for this entry of the live one. A manifest may leave a key to its default. */
  isSameEntry(declared: Value, live: Value): boolean {
    const key = this.steps.find((step) => step.startsWith('k:'));
    if (key === undefined) return declared === live;
    return Object.keys(parseStep(key) ?? {}).every(
      (name) => (child(declared, name) ?? (name === 'protocol' ? 'TCP' : child(live, name))) === child(live, name),
    );
  }

  get isHeld(): boolean {
    return this.claims.length > 0;
  }

  /** Whether the parts of this map or list have holders of their own. If not, it is written as a whole. */
  get isGranular(): boolean {
    return this.steps.length > 0;
  }

  /** Whether the manifest before this one had it. */
  get wasDeclared(): boolean {
    return (this.lastApplied ?? null) !== null || this.claims.some(({ role }) => role === 'ours' || role === 'kubectl');
  }

  /** Server-side apply removes nothing else. */
  get isOursAlone(): boolean {
    return this.isHeld && this.claims.every(({ role }) => role === 'ours');
  }

  get hasPeer(): boolean {
    return this.claims.some(({ role }) => role === 'peer');
  }

  get ours(): Fields | undefined {
    return this.claims.find(({ role }) => role === 'ours')?.fields;
  }

  private get steps(): string[] {
    return this.claims.flatMap(({ fields }) => Object.keys(fields)).filter((step) => step !== '.');
  }

  private descend(pick: (fields: Fields) => Value | undefined, lastApplied: Value | undefined): Ownership {
    const claims = this.claims.flatMap(({ role, fields }) => {
      const inner = pick(fields);
      return isFields(inner) ? [{ role, fields: inner }] : [];
    });
    return new Ownership(claims, lastApplied);
  }
}

/** `k:{"name":"app"}` names an entry by its key, and `v:"text"` by its value. */
function parseStep(step: string): Value {
  return JSON.parse(step.slice(2)) as Value;
}

/** Some operators copy the annotation to the objects that they make, where it describes something else. */
function lastAppliedOf(live: Fields): Fields | undefined {
  const text = valueAt(live, ['metadata', 'annotations', LAST_APPLIED]);
  if (typeof text !== 'string') return undefined;
  try {
    const manifest = parseExactly(text);
    return manifest.kind === live.kind ? declaredPart(manifest) : undefined;
  } catch {
    return undefined;
  }
}
