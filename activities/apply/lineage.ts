import pMap from 'p-map';
import type { Census } from '../../kube/apply/census.js';
import type { OwnerReference, Resident } from '../../model/apply/resident.js';

/** Follows owner references, as the garbage collector will. */
export class Lineage {
  private readonly owners = new Map<string, Promise<Resident | undefined>>();

  constructor(private readonly census: Census) {}

  /** Those of `objects` that are left once all that `goes` has gone, and has taken its dependents along. */
  async survivors<T extends Resident>(objects: readonly T[], goes: (one: Resident) => boolean): Promise<T[]> {
    const survives = async (one: Resident, path: readonly string[]): Promise<boolean> => {
      if (one.isDeleted || goes(one)) return false;
      if (one.owners.length === 0 || path.includes(one.uid)) return true;
      for (const reference of one.owners) {
        const owner = await this.ownerOf(reference);
        if (owner && (owner.isOrphaning || (await survives(owner, [...path, one.uid])))) return true;
      }
      return false;
    };
    const verdicts = await pMap(objects, (one) => survives(one, []), { concurrency: 8 });
    return objects.filter((_, index) => verdicts[index]);
  }

  /** The object that a person would know this one by: a pod's Deployment, say. */
  async rootOf(one: Resident, path: readonly string[] = []): Promise<Resident> {
    const owner = one.owners[0] && !path.includes(one.uid) ? await this.ownerOf(one.owners[0]) : undefined;
    return owner ? this.rootOf(owner, [...path, one.uid]) : one;
  }

  private ownerOf(reference: OwnerReference): Promise<Resident | undefined> {
    const owner = this.owners.get(reference.uid) ?? this.read(reference);
    this.owners.set(reference.uid, owner);
    return owner;
  }

  /** An owner that cannot be read is taken to be there. */
  private async read(reference: OwnerReference): Promise<Resident | undefined> {
    const found = await this.census.find(reference);
    if (found !== 'unknown') return found?.uid === reference.uid ? found : undefined;
    return { ...reference, labels: {}, annotations: {}, owners: [], isDeleted: false, isOrphaning: false };
  }
}
