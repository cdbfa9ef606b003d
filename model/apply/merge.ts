/**
 * kubectl removes whatever its last manifest had and the new one lacks. Server-side apply removes such a field only
 * if nobody else ever wrote it, and so leaves it on every object that kubectl or Helm made. This is kubectl's rule.
 */
import { LAST_APPLIED } from '../kube/object.js';
import { isFields, type Fields } from '../manifest/objects.js';
import { child } from '../manifest/patch.js';
import type { Value } from '../manifest/scalars.js';
import { Ownership } from './ownership.js';

export interface Merged {
  /** The live object with the manifest applied, before the server's defaults. */
  object: Fields;
  /** Server-side apply would leave something that has to go. */
  needsPatch: boolean;
}

export function merge(live: Fields, manifest: Fields, isBuiltIn: boolean): Merged {
  const merger = new Merger(isBuiltIn);
  const object = merger.map(live, manifest, Ownership.of(live), '');
  return { object, needsPatch: merger.needsPatch };
}

/** Maps whose keys have nothing to do with one another, so that what others put there outlasts the manifest's part. */
const SHARED = /^(metadata|labels|annotations|data|binaryData)$/;

/** Each method takes the `name` of the field that it merges, and returns nothing for one that goes. */
class Merger {
  needsPatch = false;

  constructor(private readonly isBuiltIn: boolean) {}

  map(live: Fields, wanted: Fields, owners: Ownership, name: string): Fields {
    const entries = [...new Set([...Object.keys(live), ...Object.keys(wanted)])].flatMap((key): [string, Value][] => {
      const isOutdated = !Object.hasOwn(wanted, key) && this.isSuperseded(name, key, wanted);
      this.needsPatch ||= isOutdated;
      const value = isOutdated ? undefined : this.value(child(live, key), child(wanted, key), owners.field(key), key);
      return value === undefined ? [] : [[key, value]];
    });
    return Object.fromEntries(entries);
  }

  private value(
    live: Value | undefined,
    wanted: Value | undefined,
    owners: Ownership,
    name: string,
  ): Value | undefined {
    if (live === undefined) return wanted;
    if (wanted === undefined) return owners.wasDeclared ? this.drop(live, owners, name) : live;
    if (wanted === null && isFields(live) && Object.keys(live).length > 0) {
      this.needsPatch ||= !SHARED.test(name);
      // To a custom resource, null can be a value.
      return this.isBuiltIn || SHARED.test(name) ? this.drop(live, owners, name) : null;
    }
    if (isFields(live) && isFields(wanted) && (owners.isGranular || !owners.isHeld || SHARED.test(name)))
      return this.noteEmptied(live, this.map(live, wanted, owners, name));
    if (Array.isArray(live) && owners.isGranular && (wanted === null || Array.isArray(wanted)))
      return this.noteEmptied(live, this.list(live, wanted ?? [], owners, name));
    return wanted;
  }

  /** Server-side apply leaves null in the place of a map or list that it empties, which a custom resource refuses. */
  private noteEmptied<T extends Fields | Value[]>(live: T, merged: T): T {
    this.needsPatch ||= !this.isBuiltIn && Object.keys(live).length > 0 && Object.keys(merged).length === 0;
    return merged;
  }

  private drop(live: Value, owners: Ownership, name: string): Value | undefined {
    const rest = this.heldByOthers(live, owners, name);
    if (rest !== undefined) return Object.keys(rest).length > 0 ? rest : undefined;
    if (owners.hasPeer) return live;
    this.needsPatch ||= !owners.isOursAlone;
    return undefined;
  }

  /** What remains of a map or list without the last manifest's part, if its parts can stand alone. */
  private heldByOthers(live: Value, owners: Ownership, name: string): Fields | Value[] | undefined {
    if (Array.isArray(live)) return owners.isGranular ? this.list(live, [], owners, name) : undefined;
    const isDivisible = SHARED.test(name) || (owners.hasPeer && owners.isGranular);
    return isFields(live) && isDivisible ? this.map(live, {}, owners, name) : undefined;
  }

  /** The manifest's entries in its order. One that others added stays ahead of those that it was ahead of. */
  private list(live: Value[], wanted: Value[], owners: Ownership, name: string): Value[] {
    const unmatched = new Map(live.entries());
    const places = wanted.map((entry) => {
      const [place = -1] = [...unmatched].find(([, other]) => owners.isSameEntry(entry, other)) ?? [];
      unmatched.delete(place);
      return place;
    });
    const others = (before: number): (Value | undefined)[] =>
      [...unmatched]
        .filter(([place]) => place < before && unmatched.delete(place))
        .map(([, entry]) => this.value(entry, undefined, owners.entry(entry), name));
    const merged = wanted.flatMap((entry, index) => {
      const place = places[index] ?? -1;
      const match = live[place];
      return [...others(place), match === undefined ? entry : this.value(match, entry, owners.entry(match), name)];
    });
    return [...merged, ...others(Infinity)].filter((entry) => entry !== undefined);
  }

  /** Whether the manifest rules a field out by what it says, whoever set that field. */
  private isSuperseded(parent: string, key: string, wanted: Fields): boolean {
    if (parent === 'annotations') return key === LAST_APPLIED;
    if (!this.isBuiltIn) return false;
    if (parent === 'volumes') return Object.keys(wanted).length > 1;
    const isStrategy = parent === 'strategy' || parent === 'updateStrategy';
    return isStrategy && key === 'rollingUpdate' && (wanted.type ?? 'RollingUpdate') !== 'RollingUpdate';
  }
}
